#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "dispatch/lane.h"
#include "dispatch/replay.h"
#include "base/threads.h"
#include "kafka/client_config.h"

namespace tickgate::gateway {

// Feeds the sources that are behind: from the ring if it can, and otherwise from Kafka, where they
// take turns at a few readers and share a turn if they need much the same records. A source whose
// client is not reading holds nothing here, and one that waits is listed once. Thread-safe.
class ReplayPool {
 public:
  static constexpr int64_t kPrefetchBytes = int64_t{8} << 20;

  ReplayPool(kafka::ClientConfig config, int readers, dispatch::Resources& resources);
  ~ReplayPool();
  void Stop();

  // Takes over as the source's feeder.
  void Feed(std::shared_ptr<dispatch::LocalSource> source);
  // The same, but the caller does the first step. For a source that is at the head or near it.
  void FeedNow(std::shared_ptr<dispatch::LocalSource> source);

  struct Stats {
    int64_t readers = 0;
    int64_t busy = 0;
    int64_t waiting = 0;
  };
  Stats stats() const;

 private:
  struct Waiting {
    std::shared_ptr<dispatch::LocalSource> source;
    std::vector<dispatch::Hole> holes;
  };
  struct Worker {
    bool idle = true;
    const void* last_source = nullptr;  // Its reader has fetched ahead for this one.
    std::thread thread;
  };

  void Run(Worker& worker);
  // The turn that this worker should start, or the end.
  std::deque<Waiting>::iterator NextFor(const Worker& worker);
  bool OthersAreWaiting() const;

  const kafka::ClientConfig config_;
  dispatch::Resources& resources_;
  TaskQueue ring_tasks_{"tg-ring", 1};

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Waiting> waiting_;
  std::deque<Worker> workers_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace tickgate::gateway
