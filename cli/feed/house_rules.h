// How the feed's topics are sized.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tickgate::cli {

constexpr int32_t PartitionsFor(double records_per_second) {
  if (records_per_second < 1'000) return 10;
  if (records_per_second <= 10'000) return 20;
  if (records_per_second <= 100'000) return 50;
  return 100;
}

constexpr int32_t ReplicationFor(int brokers) { return std::clamp(brokers, 1, 3); }

}  // namespace tickgate::cli
