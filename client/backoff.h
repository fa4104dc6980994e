#pragma once

#include <functional>

#include "absl/time/time.h"

namespace tickgate::client {

// The pauses of one outage, which begins with the first failure.
class Backoff {
 public:
  Backoff() = default;
  explicit Backoff(absl::Duration longest_pause) : longest_pause_(longest_pause) {}

  // Notes a failure, and returns how long the outage has lasted.
  absl::Duration Failed();
  // False as soon as `stop`, which may be empty, returns true.
  bool Pause(const std::function<bool()>& stop);

 private:
  absl::Duration longest_pause_ = absl::Seconds(3);
  absl::Time since_ = absl::InfiniteFuture();
  absl::Duration pause_ = absl::Milliseconds(200);
};

}  // namespace tickgate::client
