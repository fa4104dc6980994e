#pragma once

#include <optional>

#include "absl/time/time.h"

namespace tickgate::cli {

// Says when to show each update of a replay, so that Kafka time passes at `speed` times the real.
class ReplayPacer {
 public:
  explicit ReplayPacer(double speed) : speed_(speed) {}

  // `sent` is the gateway's clock when it sent the update. The first update is due `now`, and sets
  // the schedule. One that steps back is due already, and so is one that was stamped in the future,
  // which a gateway sends out of turn.
  absl::Time Due(absl::Time kafka_time, absl::Time sent, absl::Time now) {
    if (kafka_time <= absl::UnixEpoch() || kafka_time > sent + absl::Seconds(1)) return now;
    if (!first_) first_ = First{kafka_time, now};
    return first_->shown + (kafka_time - first_->kafka_time) / speed_;
  }

 private:
  struct First {
    absl::Time kafka_time;
    absl::Time shown;
  };

  const double speed_;
  std::optional<First> first_;
};

}  // namespace tickgate::cli
