#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "dispatch/lanes/lane.h"

namespace tickgate::dispatch {

// Told of each bad record, on any shard's thread.
using FaultReporter = std::function<void(const Partition&, int64_t offset, market::Faults)>;

// A batch on its way through the shards. Reused.
struct Job {
  explicit Job(uint32_t shards) : encodings(shards) {}

  void Start(std::shared_ptr<Batch> polled, const Interest& wanted);
  // A shard's part: finds contracts, encodes with the wanted bodies, and counts bad records. Shards
  // may work at the same time.
  void Work(uint32_t shard, market::Encoder& encoder, const FaultReporter& report);

  std::shared_ptr<Batch> batch;
  const Interest* interest = nullptr;
  Encodings encodings;
  struct Check {
    bool all = false;  // Every record is decoded, to find its faults.
  };
  std::vector<Check> checks;  // By the index of a partition of the batch.
  uint32_t shards_left = 0;
};

// A lane's worker threads. They finish batches in any order, and release them in the order given.
// One thread submits; any may read the statistics.
class Shards {
 public:
  static constexpr size_t kMaxBatches = 8;

  struct Options {
    uint32_t count = 1;
    FaultReporter report;
    std::function<void()> after_release;  // With no lock held.
    std::function<void(uint32_t shard)> on_thread_start;
  };
  struct ShardStats {
    int64_t records = 0;
    int64_t busy_ns = 0;
    int64_t queued_batches = 0;
  };
  struct Stats {
    std::vector<ShardStats> shards;
    int64_t queued_batches = 0;
    int64_t release_ns = 0;
  };

  Shards(Lane& lane, Options options);
  ~Shards();

  // Waits while kMaxBatches are unreleased.
  void Submit(std::shared_ptr<Batch> batch);
  // Waits until all have been released.
  void Drain();
  Stats stats() const;

 private:
  struct Worker {
    std::deque<Job*> queue;  // Under `mutex_`.
    CondVar has_work;
    std::atomic<int64_t> records = 0;
    std::atomic<int64_t> busy_ns = 0;
    std::thread thread;
  };

  void Run(uint32_t shard);
  // Returns the time at which it ended.
  int64_t Work(uint32_t shard, Job& job, market::Encoder& encoder, int64_t start_ns);
  void Release(Job& job, market::Encoder& encoder, int64_t start_ns);

  Lane& lane_;
  const Options options_;
  market::Encoder encoder_;  // The submitter's.
  std::atomic<int64_t> release_ns_ = 0;

  mutable Mutex mutex_;
  CondVar released_;
  std::deque<std::unique_ptr<Job>> jobs_ ABSL_GUARDED_BY(mutex_);  // In poll order.
  std::vector<std::unique_ptr<Job>> spare_ ABSL_GUARDED_BY(mutex_);
  bool releasing_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::deque<Worker> workers_;
};

}  // namespace tickgate::dispatch
