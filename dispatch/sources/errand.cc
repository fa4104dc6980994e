#include "dispatch/sources/errand.h"

#include <algorithm>

namespace tickgate::dispatch {

void Errand::Continue(int64_t delay_ns) {
  steps_ = std::min(steps_ + 1, kStepsWhileSmall + 1);
  Executor& feeder = steps_ <= kStepsWhileSmall ? feeders_.small : feeders_.large;
  feeder.PostAt(feeder.NowNs() + delay_ns, [self = shared_from_this()] { self->Step(); });
}

void Errand::Prune() {
  std::erase_if(holes_, [this](const Hole& hole) { return !IsOpen(hole); });
}

void Errand::OnPassed(const Hole& hole, kafka::Position position, int64_t /*began_by_ns*/) {
  if (!IsOpen(hole) || position.next_offset <= at(hole).position.next_offset) return;
  positions_[hole.index].position = {std::min(position.next_offset, hole.to), position.epoch};
}

std::optional<event::Behind> Errand::Progress(int64_t records, int64_t now_ns) {
  scanned_ += records;
  if (reported_ns_ == 0) reported_ns_ = now_ns;
  if (now_ns - reported_ns_ < kSecond) return std::nullopt;
  int64_t left = 0;
  for (const StreamPosition& one : positions_) {
    left += std::max<int64_t>(one.stop - one.position.next_offset, 0);
  }
  if (left == 0) return std::nullopt;
  reported_ns_ = now_ns;
  return event::Behind{.records_done = scanned_, .records_left = left};
}

}  // namespace tickgate::dispatch
