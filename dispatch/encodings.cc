#include "dispatch/encodings.h"

namespace tickgate::dispatch {

void Encodings::Reset(const Batch& batch) {
  batch_ = &batch;
  places_.clear();
  for (Shard& shard : shards_) {
    shard.entries.clear();
    shard.bytes.clear();
    if (shard.bytes.capacity() > 8 * BatchBuilder::kDefaultBytes) shard.bytes.shrink_to_fit();
  }
  for (const Batch::Entry& entry : batch.entries()) {
    const auto shard = static_cast<uint32_t>((uint64_t{entry.hash} * shards_.size()) >> 32);
    std::vector<uint32_t>& entries = shards_[shard].entries;
    entries.push_back(static_cast<uint32_t>(places_.size()));
    places_.push_back({shard, static_cast<uint32_t>(entries.size() - 1)});
  }
  for (Shard& shard : shards_) shard.slots.assign(shard.entries.size(), {});
}

market::Decoded Encodings::Encode(uint32_t i, Format format, market::Encoder& encoder) {
  Shard& shard = shards_[places_[i].shard];
  Slot& slot = shard.slots[places_[i].slot];
  const market::Schema& schema = batch_->entries()[i].partition->topic->schema;
  const size_t start = shard.bytes.size();
  market::Decoded decoded;
  if (format == Format::kTyped) {
    decoded = encoder.AppendTyped(schema, batch_->input(i), shard.bytes);
    slot.ts_event = decoded.ts_event;
  } else {
    decoded = market::Encoder::AppendRaw(schema, batch_->input(i), shard.bytes);
  }
  slot.updates[static_cast<size_t>(format)] = {static_cast<uint32_t>(start),
                                               static_cast<uint32_t>(shard.bytes.size() - start)};
  return decoded;
}

std::string_view Encodings::Get(uint32_t i, Format format, market::Encoder& encoder) {
  const Shard& shard = shards_[places_[i].shard];
  const Extent& extent = shard.slots[places_[i].slot].updates[static_cast<size_t>(format)];
  if (extent.size == 0) Encode(i, format, encoder);
  return {shard.bytes.data() + extent.start, extent.size};
}

}  // namespace tickgate::dispatch
