#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "dispatch/sources/feeders.h"
#include "dispatch/streams/outbox.h"

namespace tickgate::dispatch {

// A source whose updates are made on the feeders' threads, a little ahead of the client, so that a
// writer only ever writes.
class FedSource : public virtual Source, public std::enable_shared_from_this<FedSource> {
 public:
  // Once, when there is something to make.
  void Start();

  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) final;
  void Close() final;
  int64_t backlog_bytes() const final;
  // It has been closed, or has made its last.
  bool done() const;

 protected:
  struct Made {
    Chunks chunks;
    std::optional<Event> last;
    bool blocked = false;  // For want of memory. It is asked again a little later.
    std::optional<Event> first;
  };

  FedSource(const Feeders& feeders, Resources& resources, Waker wake)
      : resources_(resources), feeders_(feeders), wake_(std::move(wake)) {}

  // A short step, which makes about `bytes` of updates or none.
  virtual Made Make(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_) = 0;
  virtual void Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_) = 0;
  // Says how many rows it has to deal with, as far as it knows yet.
  void SetSize(size_t rows);
  bool large() const { return large_; }

  Resources& resources_;
  mutable Mutex work_mutex_;  // Held for a step, so a writer never asks for it.

 private:
  Executor& feeder() const { return large_ ? feeders_.large : feeders_.small; }
  int64_t ahead_bytes() const;
  void Schedule(int64_t delay_ns = 0);
  void Step();

  const Feeders& feeders_;
  const Waker wake_;
  std::atomic<bool> large_ = false;

  mutable Mutex mutex_;
  Outbox outbox_ ABSL_GUARDED_BY(mutex_);
  bool parked_ ABSL_GUARDED_BY(mutex_) = false;
  bool done_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tickgate::dispatch
