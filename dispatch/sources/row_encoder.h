#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "dispatch/rows/split_keys.h"
#include "dispatch/shapes/chunk.h"
#include "dispatch/shapes/shape.h"

namespace tickgate::dispatch {

// Encodes rows, and remembers the last few megabytes, because streams that tick together send the
// same rows one after another. One thread uses it.
class RowEncoder {
 public:
  // An element of SubscribeResponse.updates. Valid until the next call.
  std::string_view Encode(const Pick& pick, const Shape& shape);
  // The chunk in which streams that have yet to write this update hold it, for the next to share.
  std::weak_ptr<const Chunk>& SharedChunk(const Pick& pick, const Shape& shape, Purpose purpose);

 private:
  market::Encoder encoder_;
  std::string padded_;
  std::string recent_;
  // From a row's id to its start and size in `recent_`.
  absl::flat_hash_map<std::pair<uint64_t, Shape>, std::pair<uint32_t, uint32_t>> extents_;
  std::string with_skipped_;
  // By the row's id and its count of skipped updates.
  absl::flat_hash_map<std::tuple<uint64_t, int64_t, Shape, Purpose>, std::weak_ptr<const Chunk>>
      shared_;
};

}  // namespace tickgate::dispatch
