#include "dispatch/lanes/time_index.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

constexpr size_t kMaxStretches = 256;

void Extend(TimeIndex::Reach& reach, const TimeIndex::Reach& other) {
  reach.any = std::max(reach.any, other.any);
  reach.misplaced = std::max(reach.misplaced, other.misplaced);
}

}  // namespace

void TimeIndex::Seek(int64_t time_ns) {
  while (stretches_.size() >= kMaxStretches) Coarsen();
  const auto number = [this](const Stretch& one) { return one.first_ns >> shift_; };
  const auto at = std::ranges::lower_bound(stretches_, time_ns >> shift_, {}, number);
  last_ = at - stretches_.begin();
  if (at == stretches_.end() || number(*at) != time_ns >> shift_) stretches_.insert(at, {time_ns});
}

void TimeIndex::Coarsen() {
  ++shift_;
  for (const Stretch& one : std::exchange(stretches_, {})) {
    if (stretches_.empty() || stretches_.back().first_ns >> shift_ != one.first_ns >> shift_) {
      stretches_.push_back(one);
    } else {
      Extend(stretches_.back().reach, one.reach);
      stretches_.back().first_offset = std::min(stretches_.back().first_offset, one.first_offset);
    }
  }
}

int64_t TimeIndex::LatestUpTo(int64_t offset) const {
  const auto last =
      std::ranges::find_if(stretches_.rbegin(), stretches_.rend(),
                           [&](const Stretch& one) { return one.first_offset <= offset; });
  return last == stretches_.rend() ? 0 : last->first_ns | ((int64_t{1} << shift_) - 1);
}

TimeIndex::Reach TimeIndex::Find(int64_t start_ns, int64_t end_ns) const {
  Reach reach;
  for (const Stretch& one : stretches_) {
    if (one.first_ns < end_ns && one.first_ns >> shift_ >= start_ns >> shift_) {
      Extend(reach, one.reach);
    }
  }
  return reach;
}

}  // namespace tickgate::dispatch
