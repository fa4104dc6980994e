#include "dispatch/streams/cursor.h"

#include <algorithm>

#include "base/wire.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

StreamPosition Cursor::Get(const Partition& partition) const {
  const auto found = entries_.find(&partition);
  if (found == entries_.end()) return {.partition = &partition};
  const Entry& entry = found->second;
  return {&partition, topic_ids_[entry.topic_id], {entry.next_offset, entry.epoch}};
}

void Cursor::Set(const StreamPosition& position) {
  auto id = std::ranges::find(topic_ids_, position.topic_id);
  if (id == topic_ids_.end()) id = topic_ids_.insert(id, position.topic_id);
  Entry& entry = entries_[position.partition];
  entry.next_offset = position.position.next_offset;
  entry.epoch = position.position.epoch;
  entry.topic_id = static_cast<uint32_t>(id - topic_ids_.begin());
  MarkChanged(position.partition, entry);
}

void Cursor::Advance(const PartitionPosition& to) {
  Entry& entry = entries_.at(to.partition);
  if (to.position.next_offset <= entry.next_offset) return;
  entry.next_offset = to.position.next_offset;
  entry.epoch = to.position.epoch;
  MarkChanged(to.partition, entry);
}

void Cursor::MarkChanged(const Partition* partition, Entry& entry) {
  if (entry.changed || entry.next_offset == StreamPosition::kAtHead) return;
  entry.changed = true;
  changed_.push_back(partition);
}

void Cursor::MarkAllChanged() {
  for (auto& [partition, entry] : entries_) MarkChanged(partition, entry);
}

bool Cursor::has_unsent() const {
  return std::ranges::any_of(changed_,
                             [&](const Partition* one) { return !entries_.at(one).sent; });
}

// Without message objects, as a busy stream sends dozens of positions with every response.
void Cursor::AppendChanges(std::string& out) {
  for (const Partition* partition : changed_) {
    Entry& entry = entries_.at(partition);
    if (!entry.sent) ++sent_;
    entry.changed = false;
    entry.sent = true;
    const std::string& topic_id = topic_ids_[entry.topic_id];
    const size_t start = out.size();
    out.resize(start + partition->key.size() + topic_id.size() + (6 * Wire::kMaxFieldBytes));
    Wire wire(out.data() + start);
    char* const pair = wire.Begin(v1::Cursor::kPositionsFieldNumber);
    wire.Bytes(1, partition->key);
    char* const value = wire.Begin(2);
    wire.Int(v1::Position::kNextOffsetFieldNumber, entry.next_offset);
    if (entry.epoch >= 0) wire.Int(v1::Position::kLeaderEpochFieldNumber, entry.epoch);
    wire.Bytes(v1::Position::kTopicIdFieldNumber, topic_id);
    wire.End(value);
    wire.End(pair);
    out.resize(wire.at() - out.data());
  }
  changed_.clear();
}

}  // namespace tickgate::dispatch
