#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/clock.h"
#include "base/mutex.h"

namespace tickgate::dispatch {

// A mutex that a thread cannot take again past one that waits, so that work done in pages really
// lets others in between them. It measures its holds.
class ABSL_LOCKABLE FairMutex {
 public:
  class ABSL_SCOPED_LOCKABLE Hold {
   public:
    explicit Hold(FairMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
      mutex_.Lock();
    }
    ~Hold() ABSL_UNLOCK_FUNCTION() { mutex_.Unlock(); }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

   private:
    FairMutex& mutex_;
  };

  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}
  // Of the last 30 to 60 seconds.
  int64_t longest_hold_ns() ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) {
    Age(locked_ns_);
    return std::max(longest_ns_[0], longest_ns_[1]);
  }

 private:
  static constexpr int64_t kWindowNs = 30 * kSecond;

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    turnstile_.Lock();
    mutex_.Lock();
    turnstile_.Unlock();
    locked_ns_ = MonotonicNs();
  }
  void Unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    const int64_t now_ns = MonotonicNs();
    Age(now_ns);
    longest_ns_[0] = std::max(longest_ns_[0], now_ns - locked_ns_);
    mutex_.Unlock();
  }
  void Age(int64_t now_ns) {
    const int64_t window = now_ns / kWindowNs;
    if (window == window_) return;
    longest_ns_ = {0, window == window_ + 1 ? longest_ns_[0] : 0};
    window_ = window;
  }

  Mutex turnstile_;
  Mutex mutex_;  // Guards the rest.
  int64_t locked_ns_ = 0;
  int64_t window_ = 0;
  std::array<int64_t, 2> longest_ns_{};  // In this window, and in the one before.
};

}  // namespace tickgate::dispatch
