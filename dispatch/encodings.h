#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/batch.h"
#include "dispatch/selection.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

// The updates of one batch, each encoded at most once per format. A symbol belongs to one shard,
// and shards may encode at the same time. Reused from batch to batch.
class Encodings {
 public:
  explicit Encodings(uint32_t shards = 1) : shards_(shards) {}

  // `batch` must outlive the calls below.
  void Reset(const Batch& batch);

  // The batch's entries that belong to the shard.
  const std::vector<uint32_t>& entries(uint32_t shard) const { return shards_[shard].entries; }
  market::Decoded Encode(uint32_t i, Format format, market::Encoder& encoder);

  // Once no shard is encoding. Encodes the update if none did. Valid until the next call.
  std::string_view Get(uint32_t i, Format format, market::Encoder& encoder);
  // Zero unless the entry was decoded and has one.
  int64_t ts_event(uint32_t i) const {
    return shards_[places_[i].shard].slots[places_[i].slot].ts_event;
  }

 private:
  struct Extent {
    uint32_t start = 0;
    uint32_t size = 0;
  };
  struct Slot {
    std::array<Extent, kFormatCount> updates;
    int64_t ts_event = 0;
  };
  struct alignas(64) Shard {  // A cache line of its own.
    std::vector<uint32_t> entries;
    std::vector<Slot> slots;
    std::string bytes;
  };
  struct Place {
    uint32_t shard;
    uint32_t slot;
  };

  const Batch* batch_ = nullptr;
  std::vector<Shard> shards_;
  std::vector<Place> places_;  // By entry.
};

}  // namespace tickgate::dispatch
