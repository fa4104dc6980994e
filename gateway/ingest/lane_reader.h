#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "dispatch/lanes/lane.h"
#include "dispatch/lanes/shards.h"
#include "gateway/ingest/topology.h"
#include "kafka/reader.h"

namespace tickgate::gateway {

// The thread that reads one lane's partitions from Kafka and hands batches to its shards. Each lane
// has its own connections, so that a burst on one cannot queue ahead of another.
class LaneReader final : private kafka::Reader::Sink {
 public:
  static constexpr int64_t kPrefetchBytes = int64_t{16} << 20;

  struct Setup {
    uint32_t index = 0;
    uint32_t shards = 1;
    bool bulk = false;
    // How long to let a batch grow. Zero unless writes are being held back anyway.
    std::function<int64_t()> linger_ns;
    // Both are called on the lane's threads.
    std::function<void()> after_release;
    // The partition cannot be read on from where it is, and is silent until it is gained again.
    std::function<void(const dispatch::Partition&)> on_unreadable;
  };

  static absl::StatusOr<std::unique_ptr<LaneReader>> Start(const ReaderFactory& make_reader,
                                                           dispatch::Lane& lane, Setup setup);
  ~LaneReader() override;

  // Returns once the lane has lost `lost` and then gained `gained`.
  absl::Status Change(const dispatch::Partitions& lost,
                      std::vector<std::unique_ptr<dispatch::OwnedPartition>> gained);
  // Starts fetching the partition afresh from where it is, if it is owned.
  void Refetch(const dispatch::Partition& partition);
  dispatch::Shards::Stats stats() const { return shards_.stats(); }

 private:
  struct Reading {
    const dispatch::Partition* partition = nullptr;
    kafka::Position at;
  };

  LaneReader(dispatch::Lane& lane, Setup setup);
  void Run();
  // Calls `change` with the thread held back and every batch released.
  absl::Status BetweenBatches(absl::FunctionRef<absl::Status()> change);

  bool OnRecord(uint32_t tag, const kafka::Record& record) override;
  void OnEnd(uint32_t tag, int64_t next_offset) override;
  void OnOutOfRange(uint32_t tag) override;
  void OnTruncated(uint32_t tag, int64_t end_offset) override;

  dispatch::Lane& lane_;
  const Setup setup_;
  dispatch::Shards shards_;

  // The thread holds `reading_mutex_` but for when BetweenBatches, which holds `turn_mutex_`, asks
  // for it.
  Mutex turn_mutex_;
  Mutex reading_mutex_;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> stopping_ = false;
  std::unique_ptr<kafka::Reader> reader_;
  std::vector<Reading> readings_;  // By partition index, which is the tag.
  dispatch::BatchBuilder builder_;
  int64_t polled_ns_ = 0;
  std::thread thread_;
};

}  // namespace tickgate::gateway
