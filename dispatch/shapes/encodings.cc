#include "dispatch/shapes/encodings.h"

namespace tickgate::dispatch {

void Encodings::Reset(const Batch& batch) {
  batch_ = &batch;
  size_ = static_cast<uint32_t>(batch.entries().size());
  run_ = static_cast<uint32_t>((size_ + shards_.size() - 1) / shards_.size());
  slots_.assign(size_, {});
  for (Shard& shard : shards_) {
    shard.bytes.clear();
    if (shard.bytes.capacity() > 8 * BatchBuilder::kDefaultBytes) shard.bytes.shrink_to_fit();
  }
}

market::Decoded Encodings::Encode(uint32_t i, Body body, market::Encoder& encoder) {
  std::string& bytes = shards_[i / run_].bytes;
  const size_t start = bytes.size();
  const market::Decoded decoded =
      AppendUpdate(body, *batch_->entries()[i].partition->topic, batch_->input(i), encoder, bytes);
  if (decoded.ts_event != 0) slots_[i].ts_event = decoded.ts_event;
  slots_[i].updates[static_cast<size_t>(body)] = {static_cast<uint32_t>(start),
                                                  static_cast<uint32_t>(bytes.size() - start)};
  return decoded;
}

std::string_view Encodings::Get(uint32_t i, Body body, market::Encoder& encoder) {
  const Extent& extent = slots_[i].updates[static_cast<size_t>(body)];
  if (extent.size == 0) Encode(i, body, encoder);
  return {shards_[i / run_].bytes.data() + extent.start, extent.size};
}

}  // namespace tickgate::dispatch
