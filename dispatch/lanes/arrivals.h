#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>

#include "base/clock.h"

namespace tickgate::dispatch {

// When a partition's records reached Kafka. Their own times cannot say, as a feed may be back-dated
// and a producer's clock wrong; but a record was not there while the log still ended before it.
// Times are on the wall clock. Not thread-safe.
class Arrivals {
 public:
  // The log had nothing from `end_offset` on at this time.
  void Note(int64_t end_offset, int64_t wall_ns) {
    while (!marks_.empty() && marks_.back().end_offset >= end_offset) marks_.pop_back();
    if (marks_.size() == kMaxMarks) marks_.erase(marks_.begin() + 1);
    marks_.push_back({end_offset, wall_ns});
  }

  // The longest that the record may have been in the log. Offsets must not decrease between calls.
  int64_t AgeNs(int64_t offset, int64_t time_ns, int64_t wall_ns) {
    while (marks_.size() > 1 && marks_[1].end_offset <= offset) marks_.pop_front();
    const bool marked = !marks_.empty() && marks_[0].end_offset <= offset;
    // A time after the record was known to be in the log is from a fast clock.
    const size_t after = marked ? 1 : 0;
    const bool is_wrong =
        time_ns > (after < marks_.size() ? marks_[after].wall_ns : wall_ns) + kSecond;
    const int64_t earliest_ns = std::max(marked ? marks_[0].wall_ns : 0, is_wrong ? 0 : time_ns);
    return std::max<int64_t>(wall_ns - earliest_ns, 0);
  }

 private:
  static constexpr size_t kMaxMarks = 256;

  struct Mark {
    int64_t end_offset;
    int64_t wall_ns;
  };
  std::deque<Mark> marks_;
};

}  // namespace tickgate::dispatch
