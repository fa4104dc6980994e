#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "dispatch/batch.h"
#include "dispatch/encodings.h"
#include "dispatch/lane.h"

namespace tickgate::dispatch {

// Told of each bad record, on any shard's thread.
using FaultReporter = std::function<void(const Partition&, int64_t offset, market::Faults)>;

// A shard's part of a batch: finds contracts, encodes what is wanted, and counts bad records.
void WorkOnShard(uint32_t shard, Batch& batch, Encodings& encodings, const Interest& interest,
                 market::Encoder& encoder, const FaultReporter& report);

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
  struct Job {
    explicit Job(uint32_t shards) : encodings(shards) {}
    std::shared_ptr<Batch> batch;
    Encodings encodings;
    uint32_t shards_left = 0;
  };
  struct Worker {
    std::deque<Job*> queue;
    std::condition_variable has_work;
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

  mutable std::mutex mutex_;
  std::condition_variable released_;
  std::deque<std::unique_ptr<Job>> jobs_;  // In poll order.
  std::vector<std::unique_ptr<Job>> spare_;
  std::deque<Worker> workers_;
  bool releasing_ = false;
  bool stopping_ = false;
};

}  // namespace tickgate::dispatch
