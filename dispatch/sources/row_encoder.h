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
  bool Passes(const Pick& pick, const Shape& shape);
  // An element of SubscribeResponse.updates. Valid until the next call.
  std::string_view Encode(const Pick& pick, const Shape& shape, bool left_view = false);
  // The chunk in which streams that have yet to write this update hold it, for the next to share.
  std::weak_ptr<const Chunk>& SharedChunk(const Pick& pick, const Shape& shape, Purpose purpose);

 private:
  std::string_view Whole(const Pick& pick, Body body);

  market::Encoder encoder_;
  std::string padded_;
  std::string recent_;
  // From a row's id to its start and size in `recent_`.
  absl::flat_hash_map<std::pair<uint64_t, Body>, std::pair<uint32_t, uint32_t>> extents_;
  std::string rewritten_;
  std::string with_skipped_;
  // By the row's id, its count of skipped updates and the shape's id.
  absl::flat_hash_map<std::tuple<uint64_t, int64_t, uint64_t, Purpose>, std::weak_ptr<const Chunk>>
      shared_;
};

}  // namespace tickgate::dispatch
