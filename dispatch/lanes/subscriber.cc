#include "dispatch/lanes/subscriber.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {

void Matcher::SetFrom(Offsets from) {
  topics_.clear();
  for (const auto& [partition, offset] : from) topics_.push_back(partition->topic);
  std::ranges::sort(topics_);
  topics_.erase(std::ranges::unique(topics_).begin(), topics_.end());
  topics_.shrink_to_fit();
  from_ = std::make_shared<const Offsets>(std::move(from));
}

Sifted Subscriber::SiftLive(Delivery& delivery, Entries entries) {
  if (doubt_until_.empty()) return delivery.Sift(selection().shape, entries);
  bool in_doubt = false;
  for (const Batch::Span& span : delivery.batch().spans()) {
    const auto until = doubt_until_.find(span.partition);
    if (until == doubt_until_.end()) continue;
    in_doubt |= span.first_offset < until->second;
    if (span.end.next_offset >= until->second) doubt_until_.erase(until);
  }
  RowsInView any(/*has_none=*/false, held_bytes_);
  return delivery.Sift(selection().shape, entries, in_doubt ? &any : nullptr);
}

bool Subscriber::NoteChanges(Delivery& delivery, Entries entries, std::span<const Write> writes) {
  const bool had_none = changes_.empty();
  const bool filters = selection().shape.filters();
  const Sifted sifted = SiftLive(delivery, entries);
  for (size_t n = 0; n < sifted.entries.size(); ++n) {
    const Write& write = writes[sifted.entries[n]];
    if (filters ? !noted_.insert(write.cell).second : write.written_before >= watches_since_) {
      continue;
    }
    const Batch::Entry& entry = delivery.batch().entries()[sifted.entries[n]];
    // A stream that comes from a faster gateway has had this record, and perhaps the next few.
    const bool ahead = entry.offset < from_->at(entry.partition);
    changes_.push_back({entry.partition, Ref<Cell>(write.cell),
                        ahead ? Change::kUncounted : write.writes_before,
                        sifted.move(n) != Move::kEnters});
  }
  changes_charge_.Set(static_cast<int64_t>((changes_.size() * sizeof(Change)) +
                                           (noted_.size() * 2 * sizeof(Cell*))));
  return had_none && !changes_.empty();
}

}  // namespace tickgate::dispatch
