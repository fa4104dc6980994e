// A stand-in for Kafka, and a client that checks what it is sent against it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "dispatch/catalog.h"
#include "dispatch/lane.h"
#include "dispatch/local_cover.h"
#include "dispatch/stream.h"

namespace tickgate::dispatch {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}
  int Below(size_t bound) { return static_cast<int>(engine_() % bound); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  template <typename List>
  auto& Pick(List& list) {
    return list[Below(list.size())];
  }

 private:
  std::mt19937_64 engine_;
};

struct ModelRecord {
  kafka::Record view() const { return {offset, time_ns, 0, tombstone, key, value}; }

  int64_t offset = 0;
  int64_t time_ns = 0;
  bool tombstone = false;
  std::string key;
  std::string value;
  std::string symbol;
  std::string contract;
  bool call = false;
};

// Two tick topics and an option topic, on three lanes. Offsets have holes.
class ModelLog {
 public:
  static constexpr uint32_t kLanes = 3;

  ModelLog();
  void AppendRandom(Random& random);

  const Partitions& partitions() const { return partitions_; }
  const std::vector<ModelRecord>& records(const Partition& of) const { return records_[of.index]; }
  // The first at this offset or later, or null.
  const ModelRecord* From(const Partition& partition, int64_t offset) const;
  int64_t end(const Partition& partition) const { return ends_[partition.index]; }
  int64_t now_ns() const { return now_ns_; }

 private:
  Catalog catalog_{kLanes - 1, 100};
  Partitions partitions_;
  std::vector<std::vector<ModelRecord>> records_;
  std::vector<int64_t> ends_;
  int64_t now_ns_ = 1'000;
};

struct ModelRequest {
  static ModelRequest MakeRandom(const ModelLog& log, Random& random);

  Partitions partitions;
  std::vector<std::string> symbols;
  std::vector<std::string> prefixes;
  bool calls_only = false;
  bool snapshot = false;
  bool snapshot_in_parts = false;
  bool from_beginning = false;
  int64_t start_ns = Selection::kNoStart;
  int64_t end_ns = Selection::kNoEnd;
  bool raw = false;
  int64_t conflate_ns = 0;
  bool conflate_when_slow = false;
  bool disconnect_when_slow = false;
  int64_t outbox_bytes = 0;
  int64_t response_bytes = 0;
};

// Keeps a cursor as a real client does, from the bytes of the responses alone.
class ModelClient {
 public:
  ModelClient(const ModelLog& log, ModelRequest request, Resources& resources);

  // Drops the stream, with whatever it had not yet sent, and opens another from the cursor.
  void Connect();
  Stream& stream() { return *stream_; }
  // What a planner does. `shift` moves each resumed position, to see the checks fail.
  std::vector<std::shared_ptr<LocalSource>> Plan(std::span<Lane* const> lanes,
                                                 LocalSource::Options options, int64_t shift = 0);
  bool covered() const { return covered_; }
  void Read(const Response& response);
  bool caught_up() const { return subscribed_ && !behind_; }
  // Whether the cursor has reached the end of every selected partition.
  bool at_end() const;
  const ModelRequest& request() const { return request_; }

  // Once nothing more will come: the first way in which the stream broke a promise, or nothing.
  std::string Check() const;

 private:
  struct Got {
    int64_t offset;
    int64_t skipped;
  };
  using Table = std::map<std::pair<std::string, std::string>, int64_t>;  // To the offset.

  bool Wants(const ModelRecord& record) const;
  void OnUpdate(const v1::Update& update, v1::Phase phase);
  std::string CheckPartition(const Partition& partition) const;
  void Fail(const std::string& what);

  const ModelLog& log_;
  const ModelRequest request_;
  Resources& resources_;
  std::shared_ptr<const Selection> selection_;
  std::map<const Partition*, int64_t> stops_;
  std::unique_ptr<Stream> stream_;
  bool covered_ = false;
  bool snapshot_due_ = false;
  bool subscribed_ = false;
  bool behind_ = false;

  v1::Cursor cursor_;
  std::map<std::string, int64_t> starts_;  // By "topic/partition", like the next two.
  std::map<std::string, std::vector<Got>> snapshot_;
  std::map<std::string, std::vector<Got>> updates_;
  std::string failure_;
};

// The lanes of a gateway that owns every partition from its beginning.
struct ModelLanes {
  ModelLanes(const ModelLog& log, Resources& resources, int64_t ring_bytes);
  void Own(const Partition& partition, int64_t restore_end);

  Resources& resources;
  std::vector<std::unique_ptr<Lane>> owned;
  std::vector<Lane*> all;
};

std::unique_ptr<Resources> MakeResources(int64_t buffered_bytes);

}  // namespace tickgate::dispatch
