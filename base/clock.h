// Time as plain nanoseconds, for code that is handed the time instead of asking for it.
#pragma once

#include <chrono>
#include <cstdint>

namespace tickgate {

inline constexpr int64_t kMillisecond = 1'000'000;
inline constexpr int64_t kSecond = 1'000 * kMillisecond;

inline int64_t MonotonicNs() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// For code whose tests must not sleep.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual int64_t NowNs() const { return MonotonicNs(); }
  // Since the epoch, as Kafka's record times are.
  virtual int64_t WallNs() const {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  }
};

}  // namespace tickgate
