#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace tickgate::dispatch {

// When a conflated stream may next send its rows: at once after a quiet spell, and otherwise an
// interval after the last time. Ticks drift onto a grid, where all streams of one interval meet and
// so send the same versions, each encoded once.
class Ticker {
 public:
  explicit Ticker(int64_t interval_ns) : interval_ns_(interval_ns) {}

  int64_t due_ns() const { return due_ns_; }
  void OnTick(int64_t now_ns) {
    if (interval_ns_ == 0) return;
    const int64_t drift_ns = std::min(interval_ns_ / 4, 250 * kMillisecond);
    // A tick that is served a little late does not put off the next.
    const int64_t earliest_ns = (now_ns - due_ns_ < drift_ns ? due_ns_ : now_ns) + interval_ns_;
    const int64_t on_grid_ns = (earliest_ns + interval_ns_ - 1) / interval_ns_ * interval_ns_;
    due_ns_ = std::min(on_grid_ns, earliest_ns + drift_ns);
  }
  // Rows have left by other means than a tick.
  void Restart(int64_t now_ns) { due_ns_ = now_ns + interval_ns_; }

 private:
  const int64_t interval_ns_;
  int64_t due_ns_ = 0;
};

}  // namespace tickgate::dispatch
