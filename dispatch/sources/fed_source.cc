#include "dispatch/sources/fed_source.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

constexpr size_t kLargeRows = 4'096;
constexpr int64_t kStepBytes = int64_t{192} << 10;
constexpr int64_t kAheadBytes = int64_t{768} << 10;
constexpr int64_t kBlockedNs = 50 * kMillisecond;

}  // namespace

void FedSource::Start() { Schedule(); }

void FedSource::SetSize(size_t rows) {
  if (rows > kLargeRows) large_ = true;
}

int64_t FedSource::ahead_bytes() const {
  return resources_.buffered_bytes.tight() ? kStreamBytes / 2 : kAheadBytes;
}

void FedSource::Schedule(int64_t delay_ns) {
  feeder().PostAt(feeder().NowNs() + delay_ns, [self = shared_from_this()] { self->Step(); });
}

void FedSource::Step() {
  MutexLock work(work_mutex_);
  if (done()) return;
  Made made = Make(std::min(kStepBytes, ahead_bytes()));
  if (made.last) Free();
  work.Unlock();
  if (made.blocked && resources_.buffered_bytes.spent()) resources_.starved = true;
  {
    const MutexLock lock(mutex_);
    if (done_) return;
    if (made.first) outbox_.Push(*made.first);
    outbox_.Push(made.chunks);
    if (made.last) outbox_.Push(*made.last);
    done_ = made.last.has_value();
    parked_ = !done_ && outbox_.bytes() >= ahead_bytes();
    if (!done_ && !parked_) Schedule(made.blocked ? kBlockedNs : 0);
  }
  // The thread of large jobs writes their responses too, and so spares the writers.
  if (!made.chunks.empty() || made.last) wake_(/*alone=*/true);
}

std::optional<Event> FedSource::Take(int64_t& room, std::vector<ChunkRef>& out) {
  const MutexLock lock(mutex_);
  std::optional<Event> event = outbox_.Take(room, out);
  if (parked_ && outbox_.bytes() <= ahead_bytes() / 2) {
    parked_ = false;
    Schedule();
  }
  return event;
}

void FedSource::Close() {
  const MutexLock lock(mutex_);
  outbox_.Clear();
  parked_ = false;
  if (std::exchange(done_, true)) return;
  feeder().Post([self = shared_from_this()] {
    const MutexLock work(self->work_mutex_);
    self->Free();
  });
}

bool FedSource::done() const {
  const MutexLock lock(mutex_);
  return done_;
}

int64_t FedSource::backlog_bytes() const {
  const MutexLock lock(mutex_);
  return outbox_.bytes();
}

}  // namespace tickgate::dispatch
