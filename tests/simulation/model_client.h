// A client that checks what it is sent against a ModelLog.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/model_log.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::simulation {

// Keeps a cursor as a real client does, from the bytes of the responses alone. Not thread-safe.
class ModelClient {
 public:
  static constexpr int64_t kConflateNs = 20'000'000;

  // It wants something at random.
  ModelClient(const ModelLog& log, Random& random);

  // The request for its next call. `shift` moves each resumed position, to see the checks fail.
  std::string Connect(int64_t shift = 0);
  void Read(const std::string& bytes);
  // Fails if the response calls a record live that was in the log before `oldest_ns`.
  void CheckAge(const std::string& bytes, int64_t oldest_ns);
  // Something has happened after which `skipped` may be too low.
  void Disturb() { counts_exactly_ = false; }

  const v1::SubscribeRequest& request() const { return request_; }
  bool caught_up() const { return subscribed_ && !behind_ && !starts_.empty(); }
  // Whether the cursor has reached the end of every selected partition.
  bool at_end() const;
  // Whether it has had the last record that it wants before these ends, by partition, or a later.
  bool HasSeen(const std::vector<int64_t>& ends) const;
  // Once nothing more will come: the first way in which the stream broke a promise, or nothing. A
  // row cannot be relied on to leave a view on the partitions in which rows were `evicted`.
  std::string Check(const std::set<std::string>& evicted = {}) const;

 private:
  struct Got {
    int64_t offset;
    int64_t skipped;
    bool left_view;
  };
  using Table = std::map<std::pair<std::string, std::string>, std::vector<int64_t>>;  // To offsets.

  bool Selects(const ModelRecord& record) const;
  bool Wants(const ModelRecord& record) const;  // And it is in the window.
  bool Passes(const ModelRecord& record) const;
  bool rows_leave() const { return request_.snapshot() && !request_.where().empty(); }
  bool conflates() const {
    return request_.has_conflate_interval() || request_.on_slow() == v1::ON_SLOW_CONFLATE;
  }
  static std::vector<Got> Of(const std::map<std::string, std::vector<Got>>& all,
                             const ModelPartition& partition, bool with_left_view);
  void OnUpdate(const v1::Update& update, v1::Phase phase);
  std::string CheckPartition(const ModelPartition& partition) const;
  std::string CheckView(const ModelPartition& partition) const;
  std::string CheckOrder() const;
  void Fail(const std::string& what);

  const ModelLog& log_;
  v1::SubscribeRequest request_;
  std::vector<const ModelPartition*> partitions_;
  bool from_beginning_ = false;
  bool subscribed_ = false;
  bool behind_ = false;
  bool fell_behind_ = false;
  bool rows_evicted_ = false;
  bool counts_exactly_ = true;

  v1::Cursor cursor_;
  std::map<std::string, int64_t> starts_;  // By "topic/partition", like the next two.
  std::map<std::string, std::vector<Got>> snapshot_;
  std::map<std::string, std::vector<Got>> updates_;
  // Of a replay: where the log ended when it was asked for, and its updates from before there.
  std::map<std::string, int64_t> ends_;
  std::vector<const ModelRecord*> replayed_;
  std::string failure_;
};

}  // namespace tickgate::simulation
