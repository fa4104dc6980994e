// Why keys are not where Murmur2 puts them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/feed/doctor/sample.h"

namespace tickgate::cli::doctor {

struct Misplacement {
  enum class Cause : uint8_t { kCrc32, kResized, kOther };

  Cause cause = Cause::kOther;
  int32_t former_partitions = 0;  // For kResized.
  std::vector<std::string> keys;  // Those on more than one partition come first.
};

// The simplest causes that together explain every misplaced key. Empty if there is none.
std::vector<Misplacement> ExplainPlacements(const Placements& keys, int32_t partitions);

}  // namespace tickgate::cli::doctor
