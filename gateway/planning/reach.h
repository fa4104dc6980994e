// How far back `at` and `depth` look. It does not depend on what this gateway has at hand.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/time/time.h"
#include "market/topic.h"

namespace tickgate::gateway {

struct Reach {
  // Over a long weekend, and for bars as far again as they take: a market is open for about a fifth
  // of the time.
  static Reach For(const market::TopicSettings& settings, int depth) {
    return {.least = settings.look_back,
            .most = std::max(settings.look_back,
                             absl::Hours(7 * 24) + (6 * depth * settings.bar_interval)),
            .offsets = std::max<int64_t>(250'000, int64_t{10'000} * depth)};
  }

  absl::Duration least;
  absl::Duration most;
  int64_t offsets = 0;  // Beyond `least`, no further than this many in a partition.

  bool operator==(const Reach&) const = default;
};

}  // namespace tickgate::gateway
