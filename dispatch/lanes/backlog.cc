#include "dispatch/lanes/backlog.h"

#include <algorithm>
#include <bitset>
#include <optional>

namespace tickgate::dispatch {
namespace {

using HashMask = std::bitset<4'096>;

// Rules out most records of other symbols without comparing names. Many streams of a few symbols
// catch up at once after an outage, and each passes over the whole ring.
HashMask MaskOf(const SymbolSet& set) {
  HashMask mask;
  if (!set.prefixes().empty() || set.symbols().size() > mask.size() / 8) return mask.set();
  for (const std::string& symbol : set.symbols()) mask.set(HashSymbol(symbol) % mask.size());
  return mask;
}

}  // namespace

std::optional<int64_t> SkipAbsent(const OwnedPartition& owned, const SymbolSet& symbols,
                                  kafka::Position& position, int64_t limit) {
  const auto extent = owned.rows.MayOccur(symbols, position.next_offset, limit);
  if (const int64_t from = extent ? std::min(extent->from, limit) : limit;
      from > position.next_offset) {
    position = from == owned.head.next_offset ? owned.head
                                              : kafka::Position{from, owned.epochs.Before(from)};
  }
  return position.next_offset < limit ? std::optional(std::min(extent->to, limit)) : std::nullopt;
}

Backlog Survey(const Subscriber& subscriber, std::span<StreamPosition> positions,
               absl::FunctionRef<const OwnedPartition*(const Partition&)> find, const Ring& ring) {
  const SymbolSet& symbols = subscriber.selection().symbols;
  Backlog backlog;
  bool in_ring = true;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Partition& partition = *positions[i].partition;
    kafka::Position& position = positions[i].position;
    const OwnedPartition* owned = find(partition);
    // One that is being restored was lost and gained again meanwhile, and is not live.
    if (owned == nullptr || owned->topic_id != positions[i].topic_id || owned->restoring()) {
      return {.next = Backlog::kLost, .where = {&partition}};
    }
    if (const auto divergence = owned->epochs.Divergence(position)) {
      return {.next = Backlog::kTruncated, .where = {&partition, *divergence}};
    }
    const int64_t at = position.next_offset;
    if (subscriber.always_watches() && at >= owned->rows.complete_from()) continue;
    const int64_t head = owned->head.next_offset;
    // Looking for the symbols must not cost more than reading the records would.
    const bool is_short = ring.Reaches(partition, at) && head - at < std::ssize(symbols.symbols());
    int64_t to = is_short ? head : SkipAbsent(*owned, symbols, position, head).value_or(0);
    if (subscriber.always_watches()) to = std::min(to, owned->rows.complete_from());
    if (position.next_offset >= to) continue;
    in_ring &= ring.Reaches(partition, position.next_offset);
    backlog.holes.push_back({i, to});
  }
  if (!backlog.holes.empty()) backlog.next = in_ring ? Backlog::kRing : Backlog::kElsewhere;
  return backlog;
}

bool DeliverReading(const Backlog& backlog, Subscriber& subscriber,
                    std::span<StreamPosition> positions, market::Encoder& encoder,
                    Resources& resources) {
  const Selection& selection = subscriber.selection();
  absl::flat_hash_map<const Partition*, kafka::Position*> at;
  for (const Hole& hole : backlog.holes) {
    at[positions[hole.index].partition] = &positions[hole.index].position;
  }
  const HashMask mask = MaskOf(selection.symbols);
  Encodings encodings;
  std::vector<uint32_t> entries;
  Offsets from;
  for (const auto& [batch, partitions] : backlog.reading.pieces) {
    from.clear();
    for (const Partition* partition : partitions) from[partition] = at.at(partition)->next_offset;
    entries.clear();
    for (uint32_t i = 0; i < batch->entries().size(); ++i) {
      const Batch::Entry& entry = batch->entries()[i];
      if (!mask[entry.hash % mask.size()]) continue;
      const auto found = from.find(entry.partition);
      if (found != from.end() && entry.offset >= found->second &&
          selection.InWindow(entry.time_ns) && selection.symbols.Contains(batch->symbol(entry)) &&
          selection.WantsRow(batch->symbol(entry), batch->contract(i))) {
        entries.push_back(i);
      }
    }
    for (const Batch::Span& span : batch->spans()) {
      if (from.contains(span.partition)) *at.at(span.partition) = span.end;
    }
    if (entries.empty()) continue;
    encodings.Reset(*batch);
    Delivery delivery(*batch, encodings, encoder, resources.buffered_bytes,
                      {.ready_ns = resources.clock.WallNs()});
    if (!subscriber.OnBacklog(delivery, entries)) return false;
  }
  return true;
}

Offsets StartsOf(std::span<const Hole> holes, std::span<const StreamPosition> positions) {
  Offsets starts;
  for (const Hole& hole : holes) {
    starts[positions[hole.index].partition] = positions[hole.index].position.next_offset;
  }
  return starts;
}

}  // namespace tickgate::dispatch
