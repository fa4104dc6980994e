#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "dispatch/rows/cell.h"
#include "dispatch/shapes/shape.h"

namespace tickgate::dispatch {

// Encodes rows, and remembers the last few megabytes, because streams that tick together send the
// same rows one after another. One thread uses it.
class RowEncoder {
 public:
  // An element of SubscribeResponse.updates. Valid until the next call.
  std::string_view Encode(const Pick& pick, const Shape& shape);

 private:
  market::Encoder encoder_;
  std::string recent_;
  // From a row's id to its start and size in `recent_`.
  absl::flat_hash_map<std::pair<uint64_t, Shape>, std::pair<uint32_t, uint32_t>> extents_;
  std::string with_skipped_;
};

}  // namespace tickgate::dispatch
