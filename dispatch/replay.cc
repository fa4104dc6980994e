#include "dispatch/replay.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

// Unwanted records fill no batch, so their number bounds the time between flushes.
constexpr int64_t kRecordsPerFlush = 20'000;

}  // namespace

void Replay::Admit(std::shared_ptr<LocalSource> source, std::span<const Hole> holes) {
  auto subscriber = std::make_unique<Subscriber>(source->selection(), *source);
  for (const Hole& hole : holes) {
    const Track& track = source->tracks()[hole.track];
    subscriber->SetFrom(*track.partition, track.position.next_offset);
    const auto [at, is_new] =
        ranges_.try_emplace(track.partition, Range{track.position, hole.to, track.topic_id});
    Range& range = at->second;
    open_ranges_ += is_new ? 1 : 0;
    range.to = std::max(range.to, hole.to);
    if (track.position.next_offset < range.at.next_offset) range.at = track.position;
  }
  fanout_.Add(*subscriber);
  members_.push_back({std::move(source), std::move(subscriber), {holes.begin(), holes.end()}});
}

bool Replay::Overlaps(LocalSource& source, std::span<const Hole> holes) const {
  int64_t own = 0;
  int64_t added = 0;
  int64_t shared = 0;
  for (const Hole& hole : holes) {
    const Track& track = source.tracks()[hole.track];
    const int64_t from = track.position.next_offset;
    own += hole.to - from;
    const auto found = ranges_.find(track.partition);
    if (found == ranges_.end()) {
      added += hole.to - from;
      continue;
    }
    const Range& range = found->second;
    // Kafka checks the epoch of one position only.
    if (track.position.epoch != range.at.epoch || track.topic_id != range.topic_id) return false;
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

void Replay::Match(const Batch& batch) {
  encodings_.Reset(batch);
  fanout_.Deliver(batch, encodings_, encoder_, [](Subscriber& subscriber, Delivery& delivery) {
    subscriber.source().OfferBacklog(delivery);
  });
}

void Replay::Deliver(const Batch& batch) {
  Match(batch);
  for (const Batch::Span& span : batch.spans()) {
    if (const auto found = ranges_.find(span.partition); found != ranges_.end()) {
      MoveTo(found->second, span.end);
    }
  }
  LetGoOfFull();
}

bool Replay::OnRecord(const Partition& partition, const kafka::Record& record) {
  if (&partition != last_partition_) {
    last_partition_ = &partition;
    last_range_ = &ranges_.at(&partition);
  }
  if (builder_ == nullptr) {
    int64_t bytes = BatchBuilder::kDefaultBytes;
    for (const Member& member : members_)
      bytes = std::min(bytes, member.source->outbox_bytes() / 2);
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
    Match(*batch);
  }
  for (Member& member : members_) {
    UpdateTracks(member);
    int64_t left = 0;
    for (const Hole& hole : member.holes) {
      const int64_t at = member.source->tracks()[hole.track].position.next_offset;
      left += std::max<int64_t>(hole.to - at, 0);
    }
    member.source->OnScanned(scanned_, left, now_ns);
    member.source->Wake();
  }
  resources_.records_scanned += std::exchange(scanned_, 0);
  LetGoOfFull();
}

void Replay::OnUnreadable(const Partition& partition, const event::Ended& ended) {
  Range& range = ranges_.at(&partition);
  for (Member& member : members_) {
    for (const Hole& hole : member.holes) {
      const Track& track = member.source->tracks()[hole.track];
      if (track.partition == &partition && track.position.next_offset <= range.at.next_offset) {
        member.source->End(ended);
        member.source->Wake();
      }
    }
  }
  open_ranges_ = 0;
}

void Replay::UpdateTracks(Member& member) {
  for (const Hole& hole : member.holes) {
    Track& track = member.source->tracks()[hole.track];
    const kafka::Position at = ranges_.at(track.partition).at;
    if (at.next_offset > track.position.next_offset) track.position = at;
  }
}

void Replay::LetGoOfFull() {
  std::erase_if(members_, [&](Member& member) {
    // Once it has said no, another thread may be feeding it, so its tracks are put right first.
    if (member.source->HasRoomForMore()) return false;
    UpdateTracks(member);
    if (member.source->WantsMore()) return false;
    fanout_.Remove(*member.subscriber);
    return true;
  });
}

std::vector<std::shared_ptr<LocalSource>> Replay::Finish() {
  std::vector<std::shared_ptr<LocalSource>> sources;
  for (Member& member : members_) {
    UpdateTracks(member);
    sources.push_back(std::move(member.source));
  }
  members_.clear();
  return sources;
}

}  // namespace tickgate::dispatch
