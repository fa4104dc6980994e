#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <thread>

#include "base/mutex.h"
#include "dispatch/sources/errand.h"
#include "dispatch/sources/replay.h"
#include "gateway/history/obstacles.h"
#include "gateway/history/replay_reader.h"
#include "gateway/ingest/topology.h"

namespace tickgate::gateway {

// Fills the holes that only Kafka can, for the errands of sources that are behind. They take turns
// at a few readers, and share a turn if they need much the same records. A source whose client is
// not reading holds nothing here. Turns at which Kafka is slow to answer get at most half of the
// readers, and a partition that it denies is tried only now and then. Thread-safe.
class ReplayPool {
 public:
  static constexpr int64_t kPrefetchBytes = int64_t{8} << 20;

  ReplayPool(ReaderFactory make_reader, int readers, dispatch::Resources& resources,
             dispatch::Sightings& sightings);
  ~ReplayPool();
  void Stop();

  // See Feeders::past.
  void Add(std::shared_ptr<dispatch::Errand> errand);

  struct Stats {
    int64_t readers = 0;
    int64_t busy = 0;
    int64_t waiting = 0;
  };
  Stats stats() const;

 private:
  using Waiting = std::deque<std::shared_ptr<dispatch::Errand>>;
  // What Kafka is expected to do for a source.
  enum class Pace : uint8_t { kQuick, kSlow, kDenied };
  struct Worker {
    bool idle = true;
    Pace pace = Pace::kQuick;           // Of its turn.
    const void* last_source = nullptr;  // Its reader has fetched ahead for this one.
    std::thread thread;
  };

  void Run(Worker& worker);
  // The turn that this worker should start, or the end.
  Waiting::iterator NextFor(const Worker& worker) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Moves `first` and those that can share its turn from the queue to the replay.
  void Gather(const Waiting::iterator& first, Pace pace, dispatch::Replay& replay)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status TakeTurn(Pace pace, dispatch::Replay& replay, ReplayReader& reader);
  bool ShouldYield(Pace pace, int64_t took_ns, bool has_moved, int64_t silent_ns) const;

  Pace PaceOf(dispatch::Errand& source) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool AnyWaits(Pace pace) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayStartSlowTurn() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const ReaderFactory make_reader_;
  dispatch::Resources& resources_;
  dispatch::Sightings& sightings_;

  mutable Mutex mutex_;
  CondVar changed_;
  Waiting waiting_ ABSL_GUARDED_BY(mutex_);
  Obstacles obstacles_ ABSL_GUARDED_BY(mutex_);
  std::deque<Worker> workers_;  // All but their threads are under `mutex_`.
  std::atomic<bool> stopping_ = false;
};

}  // namespace tickgate::gateway
