#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/batches/batch.h"
#include "dispatch/shapes/shape.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

// The updates of one batch, each encoded at most once per body. Each shard has an equal run of
// its entries, so even one symbol's burst is divided, and shards may encode at the same time.
// Reused from batch to batch.
class Encodings {
 public:
  explicit Encodings(uint32_t shards = 1) : shards_(shards) {}

  // `batch` must outlive the calls below.
  void Reset(const Batch& batch);

  // The batch's entries that belong to the shard.
  auto entries(uint32_t shard) const {
    return std::views::iota(std::min(shard * run_, size_), std::min((shard + 1) * run_, size_));
  }
  market::Decoded Encode(uint32_t i, Body body, market::Encoder& encoder);

  // For the entry's shard, or once none is encoding. Encodes the update if none did. Valid until
  // the next call.
  std::string_view Get(uint32_t i, Body body, market::Encoder& encoder);
  // Zero unless the entry was decoded and has one.
  int64_t ts_event(uint32_t i) const { return slots_[i].ts_event; }

 private:
  struct Extent {
    uint32_t start = 0;
    uint32_t size = 0;
  };
  struct Slot {
    int64_t ts_event = 0;
    std::array<Extent, kBodies.size()> updates;
  };
  struct alignas(64) Shard {  // A cache line of its own.
    std::string bytes;
  };

  const Batch* batch_ = nullptr;
  uint32_t size_ = 0;
  uint32_t run_ = 0;
  std::vector<Shard> shards_;
  std::vector<Slot> slots_;  // By entry.
};

}  // namespace tickgate::dispatch
