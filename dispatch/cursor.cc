#include "dispatch/cursor.h"

#include <algorithm>

#include "dispatch/wire.h"

namespace tickgate::dispatch {
namespace {

size_t BytesFieldSize(size_t size) { return 1 + wire::VarintSize(size) + size; }

char* WriteHeader(int field, size_t size, char* out) {
  *out++ = static_cast<char>(wire::BytesTag(field));
  return wire::WriteVarint(size, out);
}

char* WriteNumber(int field, uint64_t value, char* out) {
  *out++ = static_cast<char>(wire::VarintTag(field));
  return wire::WriteVarint(value, out);
}

// One entry of Cursor.positions. By hand, as a busy stream sends dozens with every response.
void AppendPosition(std::string_view key, kafka::Position position, std::string_view topic_id,
                    std::string& out) {
  const bool has_epoch = position.epoch >= 0;
  const size_t value_size = 1 + wire::VarintSize(position.next_offset) +
                            (has_epoch ? 1 + wire::VarintSize(position.epoch) : 0) +
                            BytesFieldSize(topic_id.size());
  const size_t entry_size = BytesFieldSize(key.size()) + BytesFieldSize(value_size);
  const size_t start = out.size();
  out.resize(start + BytesFieldSize(entry_size));

  char* at = WriteHeader(1, entry_size, out.data() + start);
  at = std::ranges::copy(key, WriteHeader(1, key.size(), at)).out;
  at = WriteNumber(1, position.next_offset, WriteHeader(2, value_size, at));
  if (has_epoch) at = WriteNumber(2, position.epoch, at);
  std::ranges::copy(topic_id, WriteHeader(3, topic_id.size(), at));
}

}  // namespace

Track Cursor::Get(const Partition& partition) const {
  if (partition.index >= places_.size() || places_[partition.index].partition == nullptr) {
    return {.partition = &partition};
  }
  const Place& place = places_[partition.index];
  return {&partition, topic_ids_[place.topic_id], {place.next_offset, place.epoch}};
}

void Cursor::Set(const Track& track) {
  auto id = std::ranges::find(topic_ids_, track.topic_id);
  if (id == topic_ids_.end()) id = topic_ids_.insert(id, track.topic_id);
  if (track.partition->index >= places_.size()) places_.resize(track.partition->index + 1);
  Place& place = places_[track.partition->index];
  place.partition = track.partition;
  place.next_offset = track.position.next_offset;
  place.epoch = track.position.epoch;
  place.topic_id = static_cast<uint32_t>(id - topic_ids_.begin());
  MarkChanged(place);
}

void Cursor::Apply(const Advance& advance) {
  Place& place = places_[advance.partition->index];
  if (advance.position.next_offset <= place.next_offset) return;
  place.next_offset = advance.position.next_offset;
  place.epoch = advance.position.epoch;
  MarkChanged(place);
}

void Cursor::MarkChanged(Place& place) {
  if (place.changed || place.next_offset == Track::kAtHead) return;
  place.changed = true;
  changed_.push_back(place.partition->index);
}

void Cursor::MarkAllChanged() {
  for (Place& place : places_) MarkChanged(place);
}

void Cursor::AppendChanges(std::string& out) {
  for (const uint32_t index : changed_) {
    Place& place = places_[index];
    place.changed = false;
    AppendPosition(place.partition->key, {place.next_offset, place.epoch},
                   topic_ids_[place.topic_id], out);
  }
  changed_.clear();
}

}  // namespace tickgate::dispatch
