// How many threads a gateway runs, and how much memory its limits add up to.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "gateway/config/options.h"

namespace tickgate::gateway {

struct Sizing {
  static Sizing For(const Options& options);

  uint32_t tick_lanes = 1;
  uint32_t shards = 1;  // Per lane.
  int writers = 1;
};

// For the log: the sum and its parts.
std::string DescribeMemoryBudget(const Options& options, const Sizing& sizing);

}  // namespace tickgate::gateway
