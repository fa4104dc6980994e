#include "client/backoff.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/time/clock.h"

namespace tickgate::client {
namespace {

constexpr absl::Duration kStep = absl::Milliseconds(100);

}  // namespace

absl::Duration Backoff::Failed() {
  const absl::Time now = absl::Now();
  since_ = std::min(since_, now);
  return now - since_;
}

bool Backoff::Pause(const std::function<bool()>& stop) {
  // Jitter spreads out the clients of a gateway that has died.
  absl::Duration left = pause_ * absl::Uniform(absl::BitGen(), 0.5, 1.0);
  pause_ = std::min(pause_ * 2, longest_pause_);
  for (; !(stop && stop()); left -= kStep) {
    if (left <= absl::ZeroDuration()) return true;
    absl::SleepFor(std::min(left, kStep));
  }
  return false;
}

}  // namespace tickgate::client
