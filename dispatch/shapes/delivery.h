#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "dispatch/batches/batch.h"
#include "dispatch/shapes/chunk.h"
#include "dispatch/shapes/encodings.h"

namespace tickgate::dispatch {

// Indexes into a batch's entries, in order.
using Entries = absl::Span<const uint32_t>;

// One batch on its way to streams. Those that take the same entries in the same shape get the same
// chunks, and a large update is one chunk whatever else they take. One thread uses it.
class Delivery {
 public:
  Delivery(const Batch& batch, Encodings& encodings, market::Encoder& encoder, Budget& budget,
           Times times)
      : batch_(batch), encodings_(encodings), encoder_(encoder), budget_(budget), times_(times) {}

  const Batch& batch() const { return batch_; }
  const Times& times() const { return times_; }
  // `entries` must stay as it is until the last call. The result is valid until the next.
  const Chunks& Pack(const Shape& shape, Entries entries);

 private:
  const Batch& batch_;
  Encodings& encodings_;
  market::Encoder& encoder_;
  Budget& budget_;
  const Times times_;
  absl::flat_hash_map<std::pair<size_t, Entries>, Chunks> packed_;    // By shape and entries.
  absl::flat_hash_map<std::pair<size_t, uint32_t>, ChunkRef> large_;  // By shape and entry.
};

}  // namespace tickgate::dispatch
