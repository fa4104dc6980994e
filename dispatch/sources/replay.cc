#include "dispatch/sources/replay.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

// Unwanted records fill no batch, so their number bounds the time between flushes.
constexpr int64_t kRecordsPerFlush = 20'000;

}  // namespace

void Replay::Admit(std::shared_ptr<CatchUp> member) {
  for (const Hole& hole : member->holes()) {
    const StreamPosition& from = member->positions()[hole.index];
    const auto [at, is_new] =
        ranges_.try_emplace(from.partition, Range{from.position, hole.to, from.topic_id});
    Range& range = at->second;
    open_ranges_ += is_new ? 1 : 0;
    range.to = std::max(range.to, hole.to);
    if (from.position.next_offset < range.at.next_offset) range.at = from.position;
  }
  member->source().SetFrom(StartsOf(member->holes(), member->positions()));
  fanout_.Add(member->source());
  members_.push_back(std::move(member));
}

bool Replay::Overlaps(CatchUp& other) const {
  int64_t own = 0;
  int64_t added = 0;
  int64_t shared = 0;
  for (const Hole& hole : other.holes()) {
    const StreamPosition& start = other.positions()[hole.index];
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
  if (builder_ == nullptr) {
    int64_t bytes =
        resources_.buffered_bytes.tight() ? kStreamBytes / 4 : BatchBuilder::kDefaultBytes;
    for (const auto& member : members_)
      bytes = std::min(bytes, member->source().outbox_bytes() / 2);
    builder_ = std::make_unique<BatchBuilder>(bytes);
  }
  MoveTo(*last_range_, {record.offset + 1, record.epoch});
  const bool keyed_by_symbol = !partition.topic->has_contracts();
  if (fanout_.MayWant(keyed_by_symbol
                          ? record.key
                          : market::RouteByKey(market::Kind::kOption, record.key).symbol)) {
    builder_->Add(partition, record);
  }
  return ++scanned_ < kRecordsPerFlush && !builder_->full() && !done();
}

void Replay::OnEnd(const Partition& partition, int64_t next_offset) {
  Range& range = ranges_.at(&partition);
  MoveTo(range, {next_offset, range.at.epoch});
}

void Replay::Flush(int64_t now_ns) {
  if (builder_ != nullptr && !builder_->empty()) {
    const std::shared_ptr<Batch> batch = builder_->Finish(now_ns);
    for (uint32_t i = 0; i < batch->entries().size(); ++i) batch->FindContract(i, encoder_);
    encodings_.Reset(*batch);
    Delivery delivery(*batch, encodings_, encoder_, resources_.buffered_bytes,
                      {.ready_ns = resources_.clock.WallNs()});
    fanout_.Match(*batch, AllEntries(*batch), {}, [&](Subscriber& subscriber, Entries entries) {
      subscriber.OnBacklog(delivery, entries);
    });
  }
  std::erase_if(members_, [&](const std::shared_ptr<CatchUp>& member) {
    for (const Hole& hole : member->holes()) {
      StreamPosition& own = member->positions()[hole.index];
      const kafka::Position at = ranges_.at(own.partition).at;
      if (at.next_offset > own.position.next_offset) own.position = at;
    }
    member->OnScanned(scanned_, now_ns);
    member->source().Wake(false);
    if (member->source().has_room()) return false;
    fanout_.Remove(member->source());
    member->Continue();
    return true;
  });
  resources_.records_scanned += std::exchange(scanned_, 0);
}

void Replay::OnUnreadable(const Partition& partition, const event::Ended& ended) {
  const Range& range = ranges_.at(&partition);
  for (const auto& member : members_) {
    for (const Hole& hole : member->holes()) {
      const StreamPosition& own = member->positions()[hole.index];
      if (own.partition == &partition && own.position.next_offset <= range.at.next_offset) {
        member->source().End(ended);
        member->source().Wake(false);
      }
    }
  }
  open_ranges_ = 0;
}

void Replay::Finish(const std::optional<event::Ended>& failure) {
  for (const auto& member : std::exchange(members_, {})) {
    if (!failure) {
      member->Continue();
      continue;
    }
    member->source().End(*failure);
    member->source().Wake(false);
  }
}

}  // namespace tickgate::dispatch
