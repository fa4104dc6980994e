#include "dispatch/shapes/encodings.h"

namespace tickgate::dispatch {

void Encodings::Reset(const Batch& batch) {
  batch_ = &batch;
  slots_.clear();
  for (Shard& shard : shards_) {
    shard.entries.clear();
    shard.bytes.clear();
    if (shard.bytes.capacity() > 8 * BatchBuilder::kDefaultBytes) shard.bytes.shrink_to_fit();
  }
  for (const Batch::Entry& entry : batch.entries()) {
    const auto shard = static_cast<uint32_t>((uint64_t{entry.hash} * shards_.size()) >> 32);
    std::vector<uint32_t>& entries = shards_[shard].entries;
    entries.push_back(static_cast<uint32_t>(slots_.size()));
    slots_.push_back({shard, static_cast<uint32_t>(entries.size() - 1)});
  }
  for (Shard& shard : shards_) {
    shard.ts_events.assign(shard.entries.size(), 0);
    shard.updates.assign(kBodies.size() * shard.entries.size(), {});
  }
}

market::Decoded Encodings::Encode(uint32_t i, Body body, market::Encoder& encoder) {
  Shard& shard = shards_[slots_[i].shard];
  const size_t start = shard.bytes.size();
  const market::Decoded decoded = AppendUpdate(body, *batch_->entries()[i].partition->topic,
                                               batch_->input(i), encoder, shard.bytes);
  if (decoded.ts_event != 0) shard.ts_events[slots_[i].at] = decoded.ts_event;
  ExtentOf(i, body) = {static_cast<uint32_t>(start),
                       static_cast<uint32_t>(shard.bytes.size() - start)};
  return decoded;
}

std::string_view Encodings::Get(uint32_t i, Body body, market::Encoder& encoder) {
  const Extent& extent = ExtentOf(i, body);
  if (extent.size == 0) Encode(i, body, encoder);
  return {shards_[slots_[i].shard].bytes.data() + extent.start, extent.size};
}

}  // namespace tickgate::dispatch
