#include "dispatch/lanes/backlog.h"

#include <algorithm>
#include <optional>

namespace tickgate::dispatch {

Backlog Survey(const Subscriber& subscriber, std::span<StreamPosition> positions,
               absl::FunctionRef<const OwnedPartition*(const Partition&)> find, const Ring& ring) {
  const Selection& selection = subscriber.selection();
  Backlog backlog;
  bool in_ring = !selection.bounded();
  for (size_t i = 0; i < positions.size(); ++i) {
    const Partition& partition = *positions[i].partition;
    kafka::Position& position = positions[i].position;
    const OwnedPartition* owned = find(partition);
    if (owned != nullptr && owned->topic_id != positions[i].topic_id) owned = nullptr;
    // One that is being restored was lost and gained again meanwhile, and is not live.
    if ((owned == nullptr || owned->restoring()) && !selection.bounded()) {
      return {.next = Backlog::kLost, .where = {&partition}};
    }
    int64_t to = positions[i].stop;
    if (owned != nullptr) {
      if (const auto divergence = owned->epochs.Divergence(position)) {
        return {.next = Backlog::kTruncated, .where = {&partition, *divergence}};
      }
      const int64_t at = position.next_offset;
      if (subscriber.always_watches() && at >= owned->rows.complete_from()) continue;
      const int64_t head = std::min(owned->head.next_offset, selection.bounded() ? to : INT64_MAX);
      // Looking for the symbols must not cost more than reading the records would.
      const bool is_short = at < head && !selection.bounded() && ring.Reaches(partition, at) &&
                            head - at < std::ssize(selection.symbols.symbols());
      const auto extent = is_short ? PartitionRows::Extent{at, head}
                                   : owned->rows.MayOccur(selection.symbols, at, head);
      if (const int64_t from = extent ? extent->from : head; from > at) {
        position = {from, owned->epochs.Before(from)};
        if (from == owned->head.next_offset) position = owned->head;
      }
      if (extent) {
        to = std::min(extent->to, head);
        if (subscriber.always_watches()) to = std::min(to, owned->rows.complete_from());
        in_ring &= ring.Reaches(partition, position.next_offset);
      } else if (!selection.bounded()) {
        continue;
      }
    }
    if (position.next_offset < to) backlog.holes.push_back({i, to});
  }
  if (!backlog.holes.empty()) backlog.next = in_ring ? Backlog::kRing : Backlog::kKafka;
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
  Encodings encodings;
  std::vector<uint32_t> entries;
  Offsets from;
  for (const auto& [batch, partitions] : backlog.reading.pieces) {
    from.clear();
    for (const Partition* partition : partitions) from[partition] = at.at(partition)->next_offset;
    entries.clear();
    for (uint32_t i = 0; i < batch->entries().size(); ++i) {
      const Batch::Entry& entry = batch->entries()[i];
      const auto found = from.find(entry.partition);
      if (found != from.end() && entry.offset >= found->second &&
          selection.InWindow(entry.time_ns) && selection.PassesOptions(batch->contract(i)) &&
          selection.symbols.Contains(batch->symbol(entry))) {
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
