#include "dispatch/shapes/encodings.h"

#include <algorithm>

namespace tickgate::dispatch {

void Encodings::Reset(const Batch& batch) {
  batch_ = &batch;
  shapes_.clear();
  slots_.clear();
  for (Shard& shard : shards_) {
    shard.entries.clear();
    shard.updates.clear();
    shard.bytes.clear();
    if (shard.bytes.capacity() > 8 * BatchBuilder::kDefaultBytes) shard.bytes.shrink_to_fit();
  }
  for (const Batch::Entry& entry : batch.entries()) {
    const auto shard = static_cast<uint32_t>((uint64_t{entry.hash} * shards_.size()) >> 32);
    std::vector<uint32_t>& entries = shards_[shard].entries;
    entries.push_back(static_cast<uint32_t>(slots_.size()));
    slots_.push_back({shard, static_cast<uint32_t>(entries.size() - 1)});
  }
  for (Shard& shard : shards_) shard.ts_events.assign(shard.entries.size(), 0);
}

size_t Encodings::NumberOf(const Shape& shape) {
  const size_t number = std::ranges::find(shapes_, shape) - shapes_.begin();
  if (number < shapes_.size()) return number;
  shapes_.push_back(shape);
  for (Shard& shard : shards_) shard.updates.resize(shapes_.size() * shard.entries.size());
  return number;
}

market::Decoded Encodings::Encode(uint32_t i, size_t shape, market::Encoder& encoder) {
  Shard& shard = shards_[slots_[i].shard];
  const size_t start = shard.bytes.size();
  const market::Decoded decoded = shapes_[shape].Append(*batch_->entries()[i].partition->topic,
                                                        batch_->input(i), encoder, shard.bytes);
  if (decoded.ts_event != 0) shard.ts_events[slots_[i].at] = decoded.ts_event;
  ExtentOf(i, shape) = {static_cast<uint32_t>(start),
                        static_cast<uint32_t>(shard.bytes.size() - start)};
  return decoded;
}

std::string_view Encodings::Get(uint32_t i, size_t shape, market::Encoder& encoder) {
  const Extent& extent = ExtentOf(i, shape);
  if (extent.size == 0) Encode(i, shape, encoder);
  return {shards_[slots_[i].shard].bytes.data() + extent.start, extent.size};
}

}  // namespace tickgate::dispatch
