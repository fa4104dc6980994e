#include "dispatch/conflator.h"

#include <algorithm>
#include <tuple>

#include "dispatch/wire.h"

namespace tickgate::dispatch {
namespace {

std::string WithSkipped(std::string_view element, int64_t skipped) {
  std::string update(wire::ConsumeBytesField(wire::kUpdatesField, element).value_or(""));
  wire::AppendVarintField(wire::kSkippedField, skipped, update);
  std::string out;
  wire::AppendBytesField(wire::kUpdatesField, update, out);
  return out;
}

}  // namespace

void Conflator::Add(Delivery& delivery) {
  const Batch& batch = delivery.batch();
  int64_t growth = 0;
  int64_t skipped = 0;
  for (const uint32_t i : delivery.entries()) {
    const Batch::Entry& entry = batch.entries()[i];
    const Topic& topic = *entry.partition->topic;
    const market::Contract* contract = batch.contract(i);
    // A root's tombstone stands for many rows, so only another one may replace it.
    const bool clears_root = topic.has_contracts() && contract == nullptr && entry.tombstone;
    key_.assign(1, clears_root ? 'x' : 'r');
    wire::AppendVarint(topic.index, key_);
    wire::AppendBytesField(1, batch.symbol(entry), key_);
    if (contract != nullptr) key_.append(contract->symbol());

    const auto [at, is_new] = rows_.try_emplace(key_);
    Held& held = at->second;
    if (is_new) {
      growth += static_cast<int64_t>(sizeof(*at) + key_.size());
    } else {
      ++held.skipped;
      ++skipped;
      const Partition& other = *held.advance.partition;
      if (&other != entry.partition &&
          std::tie(held.time_ns, other.number) > std::tie(entry.time_ns, entry.partition->number)) {
        continue;
      }
    }
    growth -= static_cast<int64_t>(held.update.capacity());
    held.update = delivery.Update(i);
    growth += static_cast<int64_t>(held.update.capacity());
    held.advance = {entry.partition, {entry.offset + 1, entry.epoch}};
    held.time_ns = entry.time_ns;
    held.arrival = ++arrivals_;
  }
  bytes_ += growth;
  resources_.buffered_bytes.Add(growth);
  resources_.updates_conflated += skipped;
}

void Conflator::Defer(const Advance& advance) { deferred_[advance.partition] = advance.position; }

Chunks Conflator::Flush() {
  std::vector<const Held*> order;
  order.reserve(rows_.size());
  for (const auto& [key, held] : rows_) order.push_back(&held);
  std::ranges::sort(order, {}, &Held::arrival);

  ChunkPacker packer(resources_.buffered_bytes, 0, order.size());
  for (const Held* held : order) {
    packer.Add(held->skipped == 0 ? held->update : WithSkipped(held->update, held->skipped));
    packer.Add(held->advance);
  }
  Chunks chunks = std::move(packer).Finish();

  // Apart, because a deferred position may be older than a row's and must not replace it.
  ChunkPacker positions(resources_.buffered_bytes, 0, 0);
  for (const auto& [partition, position] : deferred_) positions.Add(Advance{partition, position});
  for (ChunkRef& chunk : std::move(positions).Finish()) chunks.push_back(std::move(chunk));
  Clear();
  return chunks;
}

void Conflator::Clear() {
  rows_.clear();
  deferred_.clear();
  resources_.buffered_bytes.Add(-std::exchange(bytes_, 0));
}

}  // namespace tickgate::dispatch
