#include "dispatch/shapes/delivery.h"

namespace tickgate::dispatch {
namespace {

constexpr size_t kLargeUpdateBytes = size_t{4} << 10;

}  // namespace

const Chunks& Delivery::Pack(const Shape& shape, Entries entries) {
  const size_t number = encodings_.NumberOf(shape);
  const auto [packed, is_new] = packed_.try_emplace({number, entries});
  if (!is_new) return packed->second;

  ChunkPacker packer(budget_, times_, entries.size());
  for (const uint32_t i : entries) {
    const Batch::Entry& entry = batch_.entries()[i];
    const PartitionPosition position{entry.partition, {entry.offset + 1, entry.epoch}};
    const std::string_view update = encodings_.Get(i, number, encoder_);
    if (update.size() < kLargeUpdateBytes) {
      packer.Add(update);
      packer.Add(position);
      continue;
    }
    ChunkRef& large = large_[{number, i}];
    if (large == nullptr) {
      large = std::make_shared<Chunk>(Chunk::Contents{std::string(update), 1, {position}, times_},
                                      budget_);
    }
    packer.Add(large);
  }
  return packed->second = std::move(packer).Finish();
}

}  // namespace tickgate::dispatch
