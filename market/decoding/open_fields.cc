#include "market/decoding/open_fields.h"

#include <bit>

#include "absl/hash/hash.h"
#include "market/decoding/json_reader.h"

namespace tickgate::market {
namespace {

constexpr int kFieldsField = 14;
constexpr int kEntryKey = 1;
constexpr int kEntryValue = 2;
// Of Value.
constexpr int kIntValue = 1;
constexpr int kDoubleValue = 2;
constexpr int kStringValue = 3;
constexpr int kBoolValue = 4;
constexpr int kJsonValue = 5;

Wire WriteEntry(Wire wire, const Member& member) {
  char* const entry = wire.Begin(kFieldsField);
  wire.Bytes(kEntryKey, member.name);
  char* const value = wire.Begin(kEntryValue);
  switch (member.type) {
    case Member::Type::kInteger:
      wire.Int(kIntValue, member.integer);
      break;
    case Member::Type::kReal:
      wire.Double(kDoubleValue, member.real);
      break;
    case Member::Type::kString:
      wire.Bytes(kStringValue, member.text);
      break;
    case Member::Type::kBool:
      wire.Int(kBoolValue, member.text == "true" ? 1 : 0);
      break;
    case Member::Type::kHugeNumber:
    case Member::Type::kNested:
      wire.Bytes(kJsonValue, member.text);
      break;
  }
  wire.End(value);
  wire.End(entry);
  return wire;
}

}  // namespace

Wire OpenFieldWriter::Write(Wire wire, std::span<Member> members, Problems& problems) {
  if (members.size() == 1 && !members[0].taken) return WriteEntry(wire, members[0]);
  entries_.clear();
  for (const Member& member : members) {
    if (member.taken) continue;
    entries_.push_back({.member = &member, .last = static_cast<uint32_t>(entries_.size())});
  }
  if (entries_.size() > 1) LinkRepeats();
  for (const Entry& entry : entries_) {
    if (entry.last == kNone) continue;
    wire = entry.next == kNone ? WriteEntry(wire, *entry.member)
                               : WriteRepeated(wire, entry, problems);
  }
  return wire;
}

void OpenFieldWriter::LinkRepeats() {
  buckets_.assign(std::bit_ceil(4 * entries_.size()), kNone);
  const size_t mask = buckets_.size() - 1;
  for (uint32_t index = 0; index < entries_.size(); ++index) {
    Entry& entry = entries_[index];
    size_t at = absl::HashOf(entry.member->name) & mask;
    while (buckets_[at] != kNone && entries_[buckets_[at]].member->name != entry.member->name) {
      at = (at + 1) & mask;
    }
    if (buckets_[at] == kNone) {
      buckets_[at] = index;
      continue;
    }
    Entry& first = entries_[buckets_[at]];
    entry.last = kNone;
    if (first.member->SameValue(*entry.member)) continue;
    entries_[first.last].next = index;
    first.last = index;
  }
}

Wire OpenFieldWriter::WriteRepeated(Wire wire, const Entry& first, Problems& problems) {
  const Member& head = *first.member;
  problems.AddMember(head.name, kRepeated);
  std::string array;
  for (const Entry* entry = &first;; entry = &entries_[entry->next]) {
    array += array.empty() ? '[' : ',';
    if (entry->member->type == Member::Type::kString) {
      AppendJsonString(entry->member->text, array);
    } else {
      array += entry->member->text;
    }
    if (entry->next == kNone) break;
  }
  array += ']';
  return WriteEntry(wire, {.name = head.name, .text = array, .type = Member::Type::kNested});
}

}  // namespace tickgate::market
