#include "dispatch/lanes/lane.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace tickgate::dispatch {
namespace {

// Up to this many streams may be written to by the releasing thread, which saves them a hand-over.
constexpr size_t kFewStreams = 2;

constexpr std::string_view kLost = "this gateway no longer reads one of the partitions";

PartitionState StateOf(const OwnedPartition& owned) {
  return {&owned.partition, owned.topic_id,     owned.head,         owned.restore_end,
          owned.records,    owned.last_time_ns, owned.rows.count(), owned.rows.bytes(),
          owned.tenure,     owned.arrived_ns};
}

}  // namespace

void Lane::Own(std::vector<std::unique_ptr<OwnedPartition>> partitions) {
  const Hold hold(mutex_);
  for (auto& owned : partitions) {
    const uint32_t index = owned->partition.index;
    if (index >= owned_.size()) owned_.resize(index + 1);
    ring_.Start(owned->partition, owned->head.next_offset);
    owned->rows.Settle();
    owned->arrivals.Note(owned->restore_end, resources_.clock.WallNs());
    owned_[index] = std::move(owned);
  }
}

std::vector<std::unique_ptr<OwnedPartition>> Lane::Disown(
    std::span<const Partition* const> partitions) {
  const auto needs_one = [&](const Offsets& from) {
    return std::ranges::any_of(partitions,
                               [&](const Partition* one) { return from.contains(one); });
  };
  std::vector<std::unique_ptr<OwnedPartition>> lost;
  std::vector<std::shared_ptr<Subscriber>> ended;
  {
    const Hold hold(mutex_);
    const Chunks positions = HeadPositions();
    for (const auto& subscriber : joined_) {
      if (needs_one(*subscriber->from_)) ended.push_back(subscriber);
    }
    for (const auto& subscriber : ended) {
      subscriber->OnPositions(positions);
      subscriber->OnLost(std::string(kLost));
      Unlink(*subscriber);
    }
    std::erase_if(pins_.all, [&](const auto& pin) { return pin->broken = needs_one(*pin->from); });
    for (const Partition* partition : partitions) {
      if (Find(*partition) == nullptr) continue;
      unswept_.erase(Find(*partition));
      Find(*partition)->rows.Discharge();
      ring_.Stop(*partition);
      lost.push_back(std::move(owned_[partition->index]));
    }
  }
  for (const auto& subscriber : ended) subscriber->Wake(false);
  return lost;
}

void Lane::Release(const BatchRef& batch, Encodings& encodings, market::Encoder& encoder) {
  bool unswept = false;
  {
    const Hold hold(mutex_);
    for (uint32_t i = 0; i < batch->entries().size(); ++i) {
      const Batch::Entry& entry = batch->entries()[i];
      OwnedPartition& owned = *owned_[entry.partition->index];
      owned.epochs.Observe(entry.offset, entry.epoch);
      owned.times.Observe(entry.offset, entry.time_ns);
      const bool viewed = !rows_leave_.empty() && rows_leave_.contains(entry.partition->topic) &&
                          takers_.MayWant(batch->symbol(entry));
      writes_.push_back(owned.rows.Apply(batch->symbol(entry), batch->record(entry),
                                         batch->contract(i), encodings.ts_event(i), pins_, viewed));
    }
    for (const Batch::Span& span : batch->spans()) {
      OwnedPartition& owned = *owned_[span.partition->index];
      owned.head = span.end;
      owned.records += span.records;
      if (span.records > 0) owned.last_time_ns = span.last_time_ns;
      owned.rows.Settle();
      if (!owned.rows.swept()) unswept_.insert(&owned);
    }
    Deliver(*batch, encodings, encoder);
    ring_.Push(batch);
    ++pins_.now;
    unswept = SweepPage();
  }
  for (const auto& subscriber : to_wake_) subscriber->Wake(to_wake_.size() <= kFewStreams);
  to_wake_.clear();
  writes_.clear();
  while (unswept) {
    const Hold hold(mutex_);
    unswept = SweepPage();
  }
}

Times Lane::TimesOf(const Batch& batch) {
  Times times{.polled_ns = batch.polled_ns(), .ready_ns = resources_.clock.WallNs()};
  for (const Batch::Span& span : batch.spans()) {
    OwnedPartition& owned = *owned_[span.partition->index];
    if (span.records == 0) continue;
    owned.arrived_ns = std::max(owned.arrived_ns, std::min(span.last_time_ns, times.ready_ns));
    if (span.first_offset < owned.restore_end) continue;
    const int64_t age_ns =
        owned.arrivals.AgeNs(span.first_offset, span.first_time_ns, times.ready_ns);
    owned.arrived_ns = std::max(owned.arrived_ns, times.ready_ns - age_ns);
    if (age_ns > resources_.max_lag_ns) SetLate(owned, true, to_wake_);
    if (!owned.late) times.late_by_ns = std::max(times.late_by_ns, age_ns);
  }
  return times;
}

// Only this ends lateness, so that partitions which catch up in turn do so in one announcement.
void Lane::NoteEnd(const Partition& partition, int64_t committed_end, int64_t end,
                   int64_t wall_ns) {
  Subscribers to_wake;
  {
    const Hold hold(mutex_);
    OwnedPartition* owned = Find(partition);
    if (owned == nullptr) return;
    owned->arrivals.Note(end, wall_ns);
    const int64_t head = owned->head.next_offset;
    const int64_t age_ns = owned->arrivals.AgeNs(head, owned->last_time_ns, wall_ns);
    if (head >= committed_end || age_ns < resources_.max_lag_ns / 2)
      SetLate(*owned, false, to_wake);
  }
  for (const auto& subscriber : to_wake) subscriber->Wake(false);
}

void Lane::SetLate(OwnedPartition& owned, bool late, Subscribers& to_wake) {
  if (std::exchange(owned.late, late) == late) return;
  for (const auto& subscriber : joined_) {
    if (!subscriber->from_->contains(&owned.partition)) continue;
    subscriber->late_partitions_ += late ? 1 : -1;
    if (subscriber->late_partitions_ != (late ? 1 : 0)) continue;
    subscriber->OnLate(late);
    to_wake.push_back(subscriber);
  }
}

void Lane::Deliver(const Batch& batch, Encodings& encodings, market::Encoder& encoder) {
  const Times times = TimesOf(batch);
  if (joined_.empty()) return;
  const Moment now = pins_.now;
  const auto before = [&](uint32_t i, std::string& out) {
    if (writes_[i].before == nullptr) return;
    const Partition& partition = *batch.entries()[i].partition;
    AppendUpdate(Body::kTyped, *partition.topic, writes_[i].before->input(partition, padded_),
                 encoder, out);
  };
  Delivery delivery(batch, encodings, encoder, resources_.buffered_bytes, times, std::ref(before));
  std::vector<Subscriber*> slow;
  const auto receive = [&](Matcher& matcher, Entries entries) {
    auto& subscriber = static_cast<Subscriber&>(matcher);
    bool wake = false;
    if (subscriber.watches_since_ <= now) {
      wake = subscriber.NoteChanges(delivery, entries, writes_);
    } else {
      const Subscriber::Verdict verdict = subscriber.OnLive(delivery, entries);
      if (verdict == Subscriber::Verdict::kWakeAndWatch &&
          std::exchange(subscriber.watches_since_, now + 1) == Subscriber::kNever) {
        slow.push_back(&subscriber);
      }
      wake = verdict != Subscriber::Verdict::kQueued;
    }
    if (wake) to_wake_.push_back(subscriber.shared_from_this());
  };
  if (!takers_.empty()) takers_.Match(batch, AllEntries(batch), {now, writes_}, receive);
  delivery.ForEachInView([&](uint32_t i) { writes_[i].cell->in_view = true; });
  for (Subscriber* subscriber : slow) subscriber->OnWatching();
  if (watchers_.empty()) return;
  news_.clear();
  for (uint32_t i = 0; i < writes_.size(); ++i) {
    if (writes_[i].written_before < newest_watch_) news_.push_back(i);
  }
  if (!news_.empty()) watchers_.Match(batch, news_, {now, writes_}, receive);
}

bool Lane::SweepPage() {
  if (unswept_.empty()) return false;
  OwnedPartition* owned = *unswept_.begin();
  owned->rows.Sweep(pins_);
  owned->rows.Settle();
  if (owned->rows.swept()) unswept_.erase(owned);
  return true;
}

std::shared_ptr<Pin> Lane::MakePin(std::shared_ptr<const Selection> selection,
                                   std::shared_ptr<const Offsets> from) {
  const std::shared_ptr<Pin>& pin = pins_.all.emplace_back(std::make_shared<Pin>());
  pin->selection = std::move(selection);
  pin->from = std::move(from);
  pin->moment = pins_.now;
  return pin;
}

absl::StatusOr<Lane::Opening> Lane::Open(std::span<StreamPosition> positions,
                                         const std::shared_ptr<Subscriber>& subscriber,
                                         std::shared_ptr<const Selection> snapshot) {
  const Hold hold(mutex_);
  for (const StreamPosition& one : positions) {
    const OwnedPartition* owned = Find(*one.partition);
    if (owned == nullptr || owned->topic_id != one.topic_id || owned->restoring()) {
      return absl::UnavailableError(one.partition->key + " is being restored");
    }
  }
  Opening opening;
  auto all = std::make_shared<Offsets>();
  for (StreamPosition& one : positions) {
    const OwnedPartition& owned = *Find(*one.partition);
    one.position = owned.head;
    if (snapshot != nullptr) (*all)[one.partition] = 0;
    opening.complete_since_ns = std::max(opening.complete_since_ns, owned.complete_since_ns);
    opening.rows_evicted |= owned.rows.evicted();
  }
  if (snapshot != nullptr) opening.snapshot.emplace(MakePin(std::move(snapshot), std::move(all)));
  if (subscriber != nullptr) Join(subscriber, positions);
  return opening;
}

Backlog Lane::Approach(const std::shared_ptr<Subscriber>& subscriber,
                       std::span<StreamPosition> positions, market::Encoder& encoder) {
  const Hold hold(mutex_);
  const auto find = [&](const Partition& partition) {
    mutex_.AssumeHeld();
    return Find(partition);
  };
  Backlog backlog = Survey(*subscriber, positions, find, ring_);
  if (backlog.next == Backlog::kRing) {
    const Offsets starts = StartsOf(backlog.holes, positions);
    // The last stretch is delivered under the lock, or a busy lane could never be caught.
    backlog.reading = ring_.Read(starts, resources_.page_rows);
    if (!backlog.reading.reaches_head) {
      backlog.reading = ring_.Read(starts, 4 * int64_t{resources_.page_rows});
      return backlog;
    }
    if (!DeliverReading(backlog, *subscriber, positions, encoder, resources_)) {
      return {.next = Backlog::kRing};
    }
    backlog = {};
  }
  if (backlog.next == Backlog::kNothing) Join(subscriber, positions);
  return backlog;
}

std::optional<Lane::Sight> Lane::Look(const SymbolSet& symbols, StreamPosition at, int64_t to) {
  const Hold hold(mutex_);
  const OwnedPartition* owned = Find(*at.partition);
  if (owned == nullptr || owned->topic_id != at.topic_id) return std::nullopt;
  Sight sight{
      .tenure = owned->tenure, .head = owned->head.next_offset, .from = at.position, .to = to};
  sight.began_by_ns = owned->times.LatestUpTo(at.position.next_offset);
  if (const auto divergence = owned->epochs.Divergence(at.position)) {
    sight.diverges = true;
    sight.from = *divergence;
    return sight;
  }
  if (const auto end = SkipAbsent(*owned, symbols, sight.from, std::min(to, sight.head))) {
    sight.to = std::min(*end, ring_.start(*at.partition));
    if (sight.from.next_offset >= sight.to) {
      sight.to = *end;
      sight.ring =
          ring_.Read({{at.partition, sight.from.next_offset}}, 4 * int64_t{resources_.page_rows});
    }
  }
  return sight;
}

Ring::Reading Lane::ReadRing(absl::flat_hash_map<const Partition*, Follower>& followers) {
  const Hold hold(mutex_);
  Offsets offsets;
  for (auto& [partition, follower] : followers) {
    const OwnedPartition* owned = Find(*partition);
    if (owned == nullptr || owned->tenure != follower.tenure) continue;
    offsets[partition] = follower.offset = std::max(follower.offset, ring_.start(*partition));
  }
  return ring_.Read(offsets, 16 * int64_t{resources_.page_rows});
}

void Lane::Join(const std::shared_ptr<Subscriber>& subscriber,
                std::span<StreamPosition> positions) {
  // It is marked before it leaves, so it cannot be left behind here.
  if (subscriber->ended()) return;
  Offsets from;
  from.reserve(positions.size());
  bool behind = false;
  ChunkPacker heads(resources_.buffered_bytes, {}, 0);
  for (const StreamPosition& one : positions) {
    OwnedPartition& owned = *Find(*one.partition);
    const kafka::Position head = owned.head;
    from[one.partition] = one.position.next_offset;
    behind |= one.position.next_offset < head.next_offset;
    heads.Add(PartitionPosition{one.partition, head});
    if (owned.late) ++subscriber->late_partitions_;
    if (!subscriber->selection().shape.rows_leave()) continue;
    const int64_t first_live = std::max(head.next_offset, one.position.next_offset);
    owned.rows.NoteUntested(first_live);
    if (one.stop > first_live) subscriber->doubt_until_[one.partition] = one.stop;
  }
  if (subscriber->late_partitions_ > 0) subscriber->OnLate(true);
  subscriber->SetFrom(std::move(from));
  joined_.insert(subscriber);
  std::optional<RowScan> rows;
  (subscriber->skims() ? watchers_ : takers_).Add(*subscriber);
  if (!subscriber->skims()) CountTaker(*subscriber, 1);
  if (subscriber->always_watches()) {
    newest_watch_ = subscriber->watches_since_ = pins_.now;
    if (behind) rows.emplace(MakePin(subscriber->selection_, subscriber->from_));
    if (behind) rows->pin()->strays = true;
  }
  subscriber->OnJoined(std::move(rows), std::move(heads).Finish());
}

std::optional<RowScan> Lane::TakeChanges(Subscriber& subscriber) {
  const Hold hold(mutex_);
  if (!joined_.contains(&subscriber)) return std::nullopt;
  std::shared_ptr<Pin> pin = MakePin(subscriber.selection_, subscriber.from_);
  pin->strays = true;
  pin->since = std::exchange(subscriber.watches_since_, Subscriber::kNever);
  if (subscriber.always_watches()) newest_watch_ = subscriber.watches_since_ = pins_.now;
  subscriber.changes_charge_.Set(0);
  subscriber.noted_.clear();
  return RowScan(std::move(pin), std::exchange(subscriber.changes_, {}));
}

// The caller has a reference to the subscriber.
void Lane::Unlink(Subscriber& subscriber) {
  if (joined_.erase(&subscriber) == 0) return;
  if (subscriber.skims()) return watchers_.Remove(subscriber);
  takers_.Remove(subscriber);
  CountTaker(subscriber, -1);
}

void Lane::CountTaker(const Subscriber& subscriber, int delta) {
  interest_.Change(subscriber.selection(), subscriber.topics_, delta);
  if (!subscriber.selection().shape.rows_leave()) return;
  for (const Topic* topic : subscriber.topics_) {
    if ((rows_leave_[topic] += delta) == 0) rows_leave_.erase(topic);
  }
}

void Lane::Leave(Subscriber& subscriber) {
  const Hold hold(mutex_);
  Unlink(subscriber);
}

std::optional<Lane::Seen> Lane::FindWindow(const StreamPosition& position,
                                           const Selection& selection) {
  const Hold hold(mutex_);
  const OwnedPartition* owned = Find(*position.partition);
  if (owned == nullptr || owned->topic_id != position.topic_id) return std::nullopt;
  return Seen{owned->read_from, owned->head.next_offset,
              owned->times.Find(selection.start_ns, selection.end_ns), owned->times.step_back_ns(),
              owned->tenure};
}

int64_t Lane::HeldBy(const Changes& changes) {
  int64_t bytes = 0;
  for (size_t i = 0;;) {
    const Hold hold(mutex_);
    for (int steps = resources_.page_rows; steps > 0; --steps, ++i) {
      if (i >= changes.size()) return bytes;
      const Row& row = *changes[i].cell->row;
      bytes += int64_t{sizeof(Change)} + (row.retired() ? row.memory_bytes() : 0);
    }
  }
}

Chunks Lane::HeadPositions() const {
  ChunkPacker packer(resources_.buffered_bytes, {}, 0);
  for (const auto& owned : owned_) {
    if (owned != nullptr) packer.Add(PartitionPosition{&owned->partition, owned->head});
  }
  return std::move(packer).Finish();
}

void Lane::PublishPositions() {
  const Hold hold(mutex_);
  const Chunks positions = HeadPositions();
  for (const auto& subscriber : joined_) subscriber->OnPositions(positions);
}

absl::StatusOr<bool> Lane::Read(RowScan& scan, Picks& out) {
  const Hold hold(mutex_);
  if (scan.pin()->broken) return absl::UnavailableError(kLost);
  const auto rows_of = [&](const Partition& partition) -> PartitionRows& {
    mutex_.AssumeHeld();
    return Find(partition)->rows;
  };
  if (SweepPage() || scan.ReadPage(rows_of, resources_.page_rows, out)) return true;
  std::erase(pins_.all, scan.pin());
  return false;
}

void Lane::Drop(const RowScan& scan) {
  const Hold hold(mutex_);
  std::erase(pins_.all, scan.pin());
}

std::optional<std::pair<PartitionImage, RowScan>> Lane::OpenImage(const Partition& partition) {
  const auto everything = std::make_shared<Selection>(Selection{.symbols = {{}, {""}}});
  const Hold hold(mutex_);
  OwnedPartition* owned = Find(partition);
  if (owned == nullptr) return std::nullopt;
  const int64_t removals = owned->rows.removals();
  const int64_t from = std::exchange(owned->imaged_offset, owned->head.next_offset);
  const bool whole = std::exchange(owned->imaged_removals, removals) != removals || from < 0;
  if (!whole && from == owned->head.next_offset) return std::nullopt;
  return std::pair(PartitionImage{.partition = {partition.topic->name(), partition.number},
                                  .topic_id = owned->topic_id,
                                  .position = owned->head,
                                  .complete_since_ns = owned->complete_since_ns,
                                  .evicted = owned->rows.evicted(),
                                  .whole = whole},
                   RowScan(MakePin(everything, std::make_shared<Offsets>(
                                                   Offsets{{&partition, whole ? 0 : from}}))));
}

void Lane::ForgetImages() {
  const Hold hold(mutex_);
  for (const auto& owned : owned_) {
    if (owned != nullptr) owned->imaged_offset = -1;
  }
}

void Lane::Evict(const Partition& partition) {
  const Hold hold(mutex_);
  if (!SweepPage() && Find(partition) != nullptr) Find(partition)->rows.Evict(pins_);
}

std::optional<int64_t> Lane::Expire(const Partition& partition, int64_t offset, int32_t today,
                                    int64_t quiet_since_ns) {
  const Hold hold(mutex_);
  if (Find(partition) == nullptr) return std::nullopt;
  return SweepPage() ? offset : Find(partition)->rows.Expire(offset, today, quiet_since_ns, pins_);
}

std::vector<SymbolSummary> Lane::Summarize(const Partition& partition,
                                           std::span<const std::string_view> symbols) {
  const Hold hold(mutex_);
  const OwnedPartition* owned = Find(partition);
  return owned != nullptr ? owned->rows.Summarize(symbols)
                          : std::vector<SymbolSummary>(symbols.size());
}

std::optional<PartitionState> Lane::StateOf(const Partition& partition) {
  const Hold hold(mutex_);
  if (Find(partition) == nullptr) return std::nullopt;
  return dispatch::StateOf(*Find(partition));
}

std::vector<PartitionState> Lane::States() {
  std::vector<PartitionState> states;
  const Hold hold(mutex_);
  for (const auto& owned : owned_) {
    if (owned != nullptr) states.push_back(dispatch::StateOf(*owned));
  }
  return states;
}

Lane::Stats Lane::stats() {
  const Hold hold(mutex_);
  return {ring_.bytes(), mutex_.longest_hold_ns()};
}

}  // namespace tickgate::dispatch
