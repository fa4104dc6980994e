// A stand-in for Kafka.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include "kafka/admin.h"

namespace tickgate::simulation {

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

inline constexpr std::array<const char*, 7> kSymbols = {"A",    "AA",  "AAPL", "AMD",
                                                        "MSFT", "SPX", "SPXW"};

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
  int size = 0;             // Absent from the payload if it is zero.
  int64_t appended_ns = 0;  // By the gateways' clock. Its own time is far earlier.
};

struct ModelPartition {
  // The first at this offset or later, or null.
  const ModelRecord* From(int64_t offset) const;

  kafka::TopicPartition name;
  std::string key;
  std::deque<ModelRecord> records;
  int64_t end = 0;
};

// Two tick topics and an option topic. Offsets have holes. Threads may share it while nothing is
// appended.
class ModelLog final : public kafka::Admin {
 public:
  static constexpr const char* kTopicId = "id";

  ModelLog();
  void AppendRandom(Random& random, int64_t wall_ns = 0);

  const std::vector<ModelPartition>& partitions() const { return partitions_; }
  const ModelPartition& Find(const kafka::TopicPartition& name) const;
  int64_t now_ns() const { return now_ns_; }

  using Asked = std::span<const kafka::TopicPartition>;
  using Offsets = absl::StatusOr<std::vector<int64_t>>;
  absl::StatusOr<kafka::ClusterInfo> Describe(const kafka::TopicQuery&, absl::Duration) override {
    return cluster_;
  }
  Offsets BeginOffsets(Asked asked, absl::Duration) override;
  Offsets EndOffsets(Asked asked, absl::Duration) override;
  Offsets OffsetsAt(Asked asked, absl::Time time, absl::Duration) override;
  Offsets HighWatermarks(Asked asked, absl::Duration) override { return EndOffsets(asked, {}); }

  absl::Status CreateTopic(const kafka::NewTopic&, absl::Duration) override { return Unused(); }
  absl::StatusOr<kafka::GroupInfo> DescribeGroup(const std::string&, absl::Duration) override {
    return Unused();
  }
  absl::StatusOr<std::vector<kafka::PartitionPosition>> Committed(const std::string&,
                                                                  absl::Duration) override {
    return Unused();
  }

 private:
  static absl::Status Unused() { return absl::InternalError("planning does not ask this"); }

  kafka::ClusterInfo cluster_{1,
                              {{"market_data.equity.tbbo", kTopicId, 3},
                               {"market_data.options.snaps_1s", kTopicId, 2},
                               {"signals.model.features", kTopicId, 1}}};
  std::vector<ModelPartition> partitions_;
  int64_t now_ns_ = 1'000;
};

}  // namespace tickgate::simulation
