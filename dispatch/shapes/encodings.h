#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/batches/batch.h"
#include "dispatch/shapes/shape.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

// The updates of one batch, each encoded at most once per body. A symbol belongs to one shard,
// and shards may encode at the same time. Reused from batch to batch.
class Encodings {
 public:
  explicit Encodings(uint32_t shards = 1) : shards_(shards) {}

  // `batch` must outlive the calls below.
  void Reset(const Batch& batch);

  // The batch's entries that belong to the shard.
  const std::vector<uint32_t>& entries(uint32_t shard) const { return shards_[shard].entries; }
  market::Decoded Encode(uint32_t i, Body body, market::Encoder& encoder);

  // For the entry's shard, or once none is encoding. Encodes the update if none did. Valid until
  // the next call.
  std::string_view Get(uint32_t i, Body body, market::Encoder& encoder);
  // Zero unless the entry was decoded and has one.
  int64_t ts_event(uint32_t i) const { return shards_[slots_[i].shard].ts_events[slots_[i].at]; }

 private:
  struct Extent {
    uint32_t start = 0;
    uint32_t size = 0;
  };
  struct alignas(64) Shard {  // A cache line of its own.
    std::vector<uint32_t> entries;
    std::vector<int64_t> ts_events;
    std::vector<Extent> updates;  // All entries with the first body, then with the next.
    std::string bytes;
  };
  struct Slot {
    uint32_t shard;
    uint32_t at;
  };

  Extent& ExtentOf(uint32_t i, Body body) {
    Shard& shard = shards_[slots_[i].shard];
    return shard.updates[(static_cast<size_t>(body) * shard.entries.size()) + slots_[i].at];
  }

  const Batch* batch_ = nullptr;
  std::vector<Shard> shards_;
  std::vector<Slot> slots_;  // By entry.
};

}  // namespace tickgate::dispatch
