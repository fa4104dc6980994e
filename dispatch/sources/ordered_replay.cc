#include "dispatch/sources/ordered_replay.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include "dispatch/lanes/fanout.h"

namespace tickgate::dispatch {
namespace {

// A record that is stamped this far ahead has a wrong time, and waits for no other.
constexpr int64_t kFutureNs = kSecond;
// After reading for this long, it merges what it can.
constexpr int64_t kReadingNs = 50 * kMillisecond;
constexpr int kBatchesPerStep = 4;

}  // namespace

OrderedReplay::OrderedReplay(std::shared_ptr<LaneSource> source,
                             std::vector<StreamPosition> positions, int64_t stops_wall_ns,
                             int64_t max_bytes, const Feeders& feeders, Resources& resources)
    : Errand(source->options().selection, std::move(positions), feeders, resources),
      source_(std::move(source)),
      max_bytes_(max_bytes),
      tracks_(positions_.size()),
      hold_from_ns_(selection().bounded() ? kForeverNs : stops_wall_ns - (resources.seam_ns / 2)) {
  std::ranges::sort(positions_, {}, [](const StreamPosition& one) {
    return std::tie(one.partition->topic->name(), one.partition->number);
  });
  for (size_t i = 0; i < positions_.size(); ++i) indexes_[positions_[i].partition] = i;
}

void OrderedReplay::Step() {
  if (source_->Park([self = shared_from_this()] { self->Continue(); })) return;
  Outcome outcome = Merge();
  for (int n = 1; n < kBatchesPerStep && outcome == Outcome::kMore && source_->has_room(); ++n) {
    outcome = Merge();
  }
  if (outcome == Outcome::kNearsTheEnd &&
      resources_.clock.WallNs() - began_ns_ < resources_.seam_ns) {
    hold_from_ns_ = kForeverNs;
    outcome = Outcome::kMore;
  }
  if (outcome == Outcome::kNeedsRecords) OpenHoles();
  source_->read_ahead().Set(bytes_);
  if (outcome == Outcome::kDone || outcome == Outcome::kNearsTheEnd) {
    source_->End({.reason = selection().bounded() ? event::Ended::kComplete : event::Ended::kMerged,
                  .began_ns = outcome == Outcome::kDone ? began_ns_ : 0},
                 Positions());
  }
  source_->Wake(false);
  if (outcome == Outcome::kMore) Continue();
  if (outcome == Outcome::kNeedsRecords) ReadHoles();
}

OrderedReplay::Outcome OrderedReplay::Merge() {
  thread_local BatchBuilder builder;
  thread_local Encodings encodings;
  thread_local market::Encoder encoder;
  const int64_t wall_ns = resources_.clock.WallNs();
  using Head = std::pair<int64_t, size_t>;
  std::vector<Head> heads;
  const auto add_head = [&](size_t i) {
    const Track& track = tracks_[i];
    if (track.queue.empty() && !track.next_time_ns) return;
    const int64_t time_ns =
        track.queue.empty() ? *track.next_time_ns : track.queue.front().record.time_ns;
    heads.emplace_back(
        time_ns > wall_ns + kFutureNs ? std::numeric_limits<int64_t>::min() : time_ns, i);
    std::ranges::push_heap(heads, std::greater());
  };
  due_.reset();
  for (size_t i = 0; i < tracks_.size(); ++i) {
    if (!IsKnown(i)) return Outcome::kNeedsRecords;
    add_head(i);
  }

  int64_t room = resources_.buffered_bytes.tight() ? kStreamBytes / 4 : BatchBuilder::kDefaultBytes;
  room = std::min(room, source_->options().outbox_bytes / 2);
  std::vector<std::pair<uint32_t, market::Contract>> contracts;
  std::optional<event::OutOfOrder> disorder;
  Outcome outcome = Outcome::kMore;
  for (uint32_t count = 0; outcome == Outcome::kMore && (room > 0 || count == 0); ++count) {
    if (heads.empty() || heads.front().first >= hold_from_ns_) {
      outcome = heads.empty() ? Outcome::kDone : Outcome::kNearsTheEnd;
      break;
    }
    const size_t i = heads.front().second;
    Track& track = tracks_[i];
    if (track.queue.empty()) {
      due_ = i;
      outcome = Outcome::kNeedsRecords;
      break;
    }
    const RecordQueue::Item item = track.queue.front();
    const kafka::Record& record = item.record;
    if (track.latest_ns - record.time_ns > resources_.time_skew_ns &&
        !std::exchange(track.told_disorder, true)) {
      disorder = {positions_[i].partition, record.offset, track.latest_ns - record.time_ns};
      break;
    }
    track.latest_ns = std::max(track.latest_ns, record.time_ns);
    builder.Add(*positions_[i].partition, record);
    if (item.contract) contracts.emplace_back(count, *item.contract);
    const auto size =
        static_cast<int64_t>(record.key.size() + record.value.size() + sizeof(Batch::Entry));
    room -= size;
    track.merged_bytes += size;
    bytes_ -= track.queue.bytes();
    track.queue.Pop(item);
    bytes_ += track.queue.bytes();
    std::ranges::pop_heap(heads, std::greater());
    heads.pop_back();
    add_head(i);
    if (!IsKnown(i)) outcome = Outcome::kNeedsRecords;
  }

  if (!builder.empty()) {
    const std::shared_ptr<Batch> batch = builder.Finish(0);
    for (const auto& [i, contract] : contracts) batch->SetContract(i, contract);
    encodings.Reset(*batch);
    Delivery delivery(*batch, encodings, encoder, resources_.buffered_bytes, {.ready_ns = wall_ns});
    source_->OnBacklog(delivery, AllEntries(*batch));
  }
  if (disorder) source_->OnDisorder(*disorder);
  return outcome;
}

// A third of the budget is shared out evenly, and half by use. The rest is for pages that overhang.
void OrderedReplay::ShareOut() {
  budget_ = resources_.buffered_bytes.tight() ? std::min(max_bytes_, kStreamBytes) : max_bytes_;
  int64_t count = 0;
  int64_t merged = 0;
  for (size_t i = 0; i < tracks_.size(); ++i) {
    if (!HasUnread(i) && tracks_[i].queue.empty()) continue;
    ++count;
    merged += tracks_[i].merged_bytes + 1;
  }
  const int64_t even = budget_ / 3 / count;
  page_bytes_ = std::min(even / 2, kStreamBytes);
  for (Track& track : tracks_) {
    track.share = 1 + even + (budget_ / 2 * std::min(track.merged_bytes + 1, merged) / merged);
    if (merged > budget_) track.merged_bytes /= 2;
  }
}

void OrderedReplay::OpenHoles() {
  ShareOut();
  const auto is_hungry = [&](size_t i) {
    return HasUnread(i) && tracks_[i].queue.bytes() <= tracks_[i].share / 2;
  };
  int64_t wanted = 0;
  for (size_t i = 0; i < tracks_.size(); ++i) {
    if (is_hungry(i)) wanted += tracks_[i].share - tracks_[i].queue.bytes();
  }
  // One that was busy and has then jumped ahead in time gives back what it has read.
  for (size_t i = 0; i < tracks_.size() && bytes_ + wanted > budget_; ++i) {
    Track& track = tracks_[i];
    bytes_ -= track.queue.bytes();
    while (track.queue.bytes() > track.share + page_bytes_) {
      const std::optional<kafka::Position> first = track.queue.DropPage();
      if (!first) break;
      positions_[i].position = *first;
      track.next_time_ns.reset();
    }
    bytes_ += track.queue.bytes();
  }
  holes_.clear();
  for (size_t i = 0; i < tracks_.size(); ++i) {
    const bool may_fit = !tracks_[i].next_time_ns || due_ == i || bytes_ + wanted <= budget_;
    if (!is_hungry(i) || !may_fit) continue;
    holes_.push_back({i, positions_[i].stop});
    tracks_[i].next_time_ns.reset();
  }
  reading_since_ns_ = 0;
}

void OrderedReplay::OnRecords(Delivery& delivery, Entries entries) {
  const Batch& batch = delivery.batch();
  // Many replays may have been given their budgets while there was room for one.
  if (resources_.buffered_bytes.tight()) budget_ = std::min(budget_, kStreamBytes);
  Hole* hole = nullptr;
  for (const uint32_t n : entries) {
    const Batch::Entry& entry = batch.entries()[n];
    if (hole == nullptr || at(*hole).partition != entry.partition) {
      hole = &*std::ranges::lower_bound(holes_, indexes_.at(entry.partition), {}, &Hole::index);
    }
    if (entry.offset >= hole->to) continue;
    Track& track = tracks_[hole->index];
    kafka::Position& position = positions_[hole->index].position;
    const kafka::Record record = batch.record(entry);
    const int64_t growth = track.queue.Growth(record, page_bytes_);
    const bool is_due = due_ == hole->index && track.queue.empty();
    if (growth > 0 && !is_due &&
        (bytes_ + growth > budget_ || track.queue.bytes() >= track.share)) {
      position = {entry.offset, entry.epoch};
      hole->to = entry.offset;
      track.next_time_ns = entry.time_ns;
      continue;
    }
    bytes_ -= track.queue.bytes();
    track.queue.Push(record, batch.contract(n), page_bytes_);
    bytes_ += track.queue.bytes();
    position = {entry.offset + 1, entry.epoch};
  }
  selected_ += std::ssize(entries);
  source_->read_ahead().Set(bytes_);
}

bool OrderedReplay::OnScanned(int64_t records, int64_t now_ns) {
  scanned_ += records;
  if (const auto progress = Progress(records, now_ns)) {
    source_->OnPositions(Positions());
    source_->OnProgress(*progress);
    source_->Wake(false);
  }
  if (reading_since_ns_ == 0) reading_since_ns_ = now_ns;
  if (ended()) return false;
  if (now_ns - reading_since_ns_ < kReadingNs || bytes_ == 0) return true;
  return std::ranges::any_of(holes_, [this](const Hole& hole) { return !IsKnown(hole.index); });
}

void OrderedReplay::Fail(event::Ended ended) {
  source_->End(std::move(ended), Positions());
  source_->Wake(false);
}

int64_t OrderedReplay::Appetite(const Hole& hole) const {
  const Track& track = tracks_[hole.index];
  return std::max<int64_t>(track.share - track.queue.bytes(), 1);
}

bool OrderedReplay::nibbles() const {
  const bool dense = selection().symbols.all() || selected_ > scanned_ / 8;
  return dense && tracks_.size() > 1 && budget_ < std::ssize(tracks_) * (int64_t{2} << 20);
}

Chunks OrderedReplay::Positions() const {
  ChunkPacker packer(resources_.buffered_bytes, {}, 0);
  for (size_t i = 0; i < tracks_.size(); ++i) {
    kafka::Position position = positions_[i].position;
    if (!tracks_[i].queue.empty()) {
      const kafka::Record next = tracks_[i].queue.front().record;
      position = {next.offset, next.epoch};
    }
    packer.Add(PartitionPosition{positions_[i].partition, position});
  }
  return std::move(packer).Finish();
}

}  // namespace tickgate::dispatch
