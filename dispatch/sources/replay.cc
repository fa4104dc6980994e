#include "dispatch/sources/replay.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

// Unwanted records fill no batch, so their number bounds the time between flushes.
constexpr int64_t kRecordsPerFlush = 20'000;
constexpr int kFirstRecords = 32;

}  // namespace

void Replay::Admit(std::shared_ptr<Errand> member) {
  Offsets starts;
  for (const Hole& hole : member->holes()) {
    const StreamPosition& from = member->at(hole);
    const auto [at, is_new] =
        ranges_.try_emplace(from.partition, Range{from.position, hole.to, from.topic_id});
    Range& range = at->second;
    open_ranges_ += is_new ? 1 : 0;
    range.to = std::max(range.to, hole.to);
    if (from.position.next_offset < range.at.next_offset) range.at = from.position;
    range.scan.from = range.at.next_offset;
    starts[from.partition] = from.position.next_offset;
  }
  nibbles_ &= member->nibbles();
  notes_symbols_ |= member->selection().symbols.prefixes().empty();
  member->SetFrom(std::move(starts));
  fanout_.Add(*member);
  members_.push_back(std::move(member));
}

bool Replay::Overlaps(Errand& other) const {
  int64_t own = 0;
  int64_t added = 0;
  int64_t shared = 0;
  for (const Hole& hole : other.holes()) {
    const StreamPosition& start = other.at(hole);
    const int64_t from = start.position.next_offset;
    own += hole.to - from;
    const auto found = ranges_.find(start.partition);
    if (found == ranges_.end()) {
      added += hole.to - from;
      continue;
    }
    const Range& range = found->second;
    // Kafka checks the epoch of one position only.
    if (start.position.epoch != range.at.epoch || start.topic_id != range.topic_id) return false;
    const int64_t before = range.at.next_offset - from;
    added += std::max<int64_t>(before, 0) + std::max<int64_t>(hole.to - range.to, 0);
    shared += std::abs(before);
  }
  // Nobody should wait long for the pass to reach their position.
  constexpr int64_t kMaxWaitRecords = 500'000;
  return added <= own + kRecordsPerFlush && shared + added <= kMaxWaitRecords;
}

void Replay::MoveTo(Range& range, kafka::Position position) {
  if (position.next_offset <= range.at.next_offset) return;
  if (range.at.next_offset < range.to && position.next_offset >= range.to) --open_ranges_;
  range.at = position;
  has_moved_ = true;
}

bool Replay::OnRecord(const Partition& partition, const kafka::Record& record) {
  if (&partition != last_partition_) {
    last_partition_ = &partition;
    last_range_ = &ranges_.at(&partition);
  }
  Range& range = *last_range_;
  if (record.offset >= range.to) {
    const bool was_open = range.at.next_offset < range.to;
    MoveTo(range, {range.to, range.at.epoch});
    return !was_open;
  }
  if (builder_ == nullptr) {
    int64_t bytes =
        resources_.buffered_bytes.tight() ? kStreamBytes / 4 : BatchBuilder::kDefaultBytes;
    for (const auto& member : members_) {
      // A hole that has had enough is closed only at a flush.
      bytes = std::min(bytes, nibbles_ ? kStreamBytes / 2 : member->Appetite(member->holes()[0]));
    }
    builder_ = std::make_unique<BatchBuilder>(bytes);
  }
  MoveTo(range, {record.offset + 1, record.epoch});
  if (range.first_records < kFirstRecords) {
    ++range.first_records;
    range.began_by_ns = std::max(range.began_by_ns, record.time_ns);
  }
  const std::string_view symbol = partition.topic->has_contracts()
                                      ? market::RouteByKey(market::Kind::kOption, record.key).symbol
                                      : record.key;
  if (fanout_.MayWant(symbol)) builder_->Add(partition, record);
  if (notes_symbols_ && range.scan.symbols.insert(HashSymbol(symbol)).second) {
    notes_symbols_ = ++symbols_noted_ < Sightings::kMaxSymbols / 4;
  }
  return ++scanned_ < kRecordsPerFlush && !builder_->full() && range.at.next_offset < range.to;
}

void Replay::OnEnd(const Partition& partition, int64_t next_offset) {
  Range& range = ranges_.at(&partition);
  MoveTo(range, {std::min(next_offset, range.to), range.at.epoch});
}

void Replay::Flush(int64_t now_ns) {
  if (builder_ != nullptr && !builder_->empty()) {
    const std::shared_ptr<Batch> batch = builder_->Finish(now_ns);
    for (uint32_t i = 0; i < batch->entries().size(); ++i) batch->FindContract(i, encoder_);
    encodings_.Reset(*batch);
    Delivery delivery(*batch, encodings_, encoder_, resources_.buffered_bytes,
                      {.ready_ns = resources_.clock.WallNs()});
    fanout_.Match(*batch, AllEntries(*batch), {}, [&](Matcher& member, Entries entries) {
      static_cast<Errand&>(member).OnRecords(delivery, entries);
    });
  }
  resources_.records_scanned += scanned_;
  std::erase_if(members_, [&](const std::shared_ptr<Errand>& member) {
    bool wants_more = false;
    for (const Hole& hole : member->holes()) {
      const Range& range = ranges_.at(member->at(hole).partition);
      // Its time says nothing of an errand that began further on.
      const bool began_here = member->start(*member->at(hole).partition) == range.scan.from;
      member->OnPassed(hole, range.at,
                       began_here && range.first_records == kFirstRecords ? range.began_by_ns : 0);
      wants_more |= member->IsOpen(hole);
    }
    if (member->OnScanned(scanned_, now_ns) && wants_more) return false;
    fanout_.Remove(*member);
    leaving_.push_back(member);
    return true;
  });
  scanned_ = 0;
  if (members_.empty()) return;
  Narrow();
  for (const auto& member : std::exchange(leaving_, {})) member->Continue();
}

void Replay::Narrow() {
  for (auto& [partition, range] : ranges_) range.to = 0;
  for (const auto& member : members_) {
    for (const Hole& hole : member->holes()) {
      Range& range = ranges_.at(member->at(hole).partition);
      if (member->IsOpen(hole)) range.to = std::max(range.to, hole.to);
    }
  }
  open_ranges_ = std::ranges::count_if(
      ranges_, [](const auto& one) { return one.second.at.next_offset < one.second.to; });
}

void Replay::OnUnreadable(const Partition& partition, const event::Ended& ended) {
  const Range& range = ranges_.at(&partition);
  for (const auto& member : members_) {
    for (const Hole& hole : member->holes()) {
      const StreamPosition& own = member->at(hole);
      if (own.partition == &partition && own.position.next_offset <= range.at.next_offset) {
        member->Fail(ended);
      }
    }
  }
  open_ranges_ = 0;
  notes_symbols_ = false;
}

void Replay::Finish(const std::optional<event::Ended>& failure) {
  if (notes_symbols_) {
    for (auto& [partition, range] : ranges_) {
      range.scan.to = range.at.next_offset;
      range.scan.epoch = range.at.epoch;
      sightings_.Note(*partition, range.scan, generation_);
    }
  }
  for (const auto& member : std::exchange(leaving_, {})) member->Continue();
  for (const auto& member : std::exchange(members_, {})) {
    failure ? member->Fail(*failure) : member->Continue();
  }
}

}  // namespace tickgate::dispatch
