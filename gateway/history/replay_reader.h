#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "dispatch/sources/replay.h"
#include "gateway/history/history_client.h"

namespace tickgate::gateway {

// Reads replays from Kafka, outside the group. Between two it stays where it is and fetches ahead,
// so a client that takes its backlog in turns costs no more than one that takes it at once. One
// thread uses it.
class ReplayReader final : private kafka::Reader::Sink {
 public:
  ReplayReader(const ReaderFactory& make_reader, int64_t prefetch_bytes)
      : large_fetches_(make_reader, prefetch_bytes),
        small_fetches_(make_reader, prefetch_bytes, kNibbleBytes) {}

  // Until the replay is done but for what is `skipped` or denied, or `should_yield` says so.
  absl::Status Read(dispatch::Replay& replay, const dispatch::Partitions& skipped,
                    absl::FunctionRef<bool()> should_yield);
  // Frees what it has fetched ahead.
  void Rest();
  bool holds_partitions() const { return !assigned_.empty(); }
  const HistoryClient& client() const { return *client_; }

  // After a Read: the partitions that it was still reading, and those that the brokers denied it.
  dispatch::Partitions unfinished() const;
  const dispatch::Partitions& denied() const { return denied_; }

 private:
  struct Assigned {
    int64_t next_offset = 0;
    std::string topic_id;
  };
  struct Failure {
    const dispatch::Partition* partition;
    dispatch::event::Ended ended;
  };

  absl::Status Follow(const dispatch::Replay& replay, const dispatch::Partitions& skipped);
  void UnassignIf(absl::FunctionRef<bool(const dispatch::Partition&)> finished);

  bool OnRecord(uint32_t tag, const kafka::Record& record) override;
  void OnEnd(uint32_t tag, int64_t next_offset) override;
  void OnOutOfRange(uint32_t tag) override;
  void OnTruncated(uint32_t tag, int64_t end_offset) override;
  void OnDenied(uint32_t tag) override;

  static constexpr int64_t kNibbleBytes = int64_t{16} << 10;

  // How much a client asks of each partition is fixed when it is made. One is in use at a time.
  HistoryClient large_fetches_;
  HistoryClient small_fetches_;
  HistoryClient* client_ = &large_fetches_;
  absl::flat_hash_map<const dispatch::Partition*, Assigned> assigned_;
  dispatch::Partitions by_tag_;

  dispatch::Replay* replay_ = nullptr;
  bool flush_ = false;
  std::vector<Failure> failures_;
  dispatch::Partitions denied_;
};

}  // namespace tickgate::gateway
