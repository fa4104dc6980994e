#include "dispatch/sources/lane_source.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

// When memory is tight, a client that has taken nothing for this long gives up its backlog first.
constexpr int64_t kStalledNs = 250 * kMillisecond;
// A lane that was this late may send more at once than a sound client can take.
constexpr int64_t kBurstNs = 2 * kSecond;

// Copies past this are sent without waiting for a tick, or a replay could never get through them.
int64_t MaxCopiedBytes(const Resources& resources) {
  return std::min(resources.held_bytes.limit() / 16, int64_t{32} << 20);
}

}  // namespace

LaneSource::LaneSource(Lane& lane, const Feeders& feeders, Resources& resources, Options options)
    : Subscriber(options.selection, options.conflate, resources.held_bytes),
      lane_(lane),
      feeders_(feeders),
      resources_(resources),
      options_(std::move(options)),
      rows_in_view_(options_.rows_in_view != nullptr
                        ? options_.rows_in_view
                        : std::make_shared<RowsInView>(false, resources.held_bytes)),
      copies_(resources.held_bytes) {}

std::optional<Event> LaneSource::Take(int64_t& room, std::vector<ChunkRef>& out) {
  const MutexLock lock(mutex_);
  waiting_since_ns_ = 0;
  if (first_take_ns_ == kForeverNs) first_take_ns_ = resources_.clock.NowNs();
  if (slow_ && !ended_ && outbox_.empty() && out.empty()) {
    slow_ = false;
    selection().rows_serve() ? QueueChanges() : QueueCopies();
    if (!late_) outbox_.Push(event::Live{});
  }
  std::optional<Event> event = outbox_.Take(room, out);
  excused_ &= !outbox_.empty();
  if (resume_ && HasRoom() && outbox_.bytes() <= options_.outbox_bytes / 4) {
    std::exchange(resume_, nullptr)();
  }
  return event;
}

void LaneSource::Close() {
  {
    const MutexLock lock(mutex_);
    ended_ = true;
    QueueCopies();  // So that a feeder frees them.
    outbox_.Clear();
    after_rows_.clear();
    resume_ = nullptr;
  }
  lane_.Leave(*this);
}

int64_t LaneSource::backlog_bytes() const {
  const MutexLock lock(mutex_);
  int64_t bytes = outbox_.bytes() + copies_.bytes() + changes_bytes() + read_ahead_.amount();
  for (const auto& rows : outbox_.rows()) bytes += rows->backlog_bytes();
  return bytes;
}

int64_t LaneSource::held_bytes() const {
  MutexLock lock(mutex_);
  int64_t bytes = copies_.bytes() + rows_in_view_->bytes();
  const std::vector<std::shared_ptr<Source>> queued = outbox_.rows();
  lock.Unlock();
  if (changes_bytes() > 0) bytes += lane_.HeldBy(*this);
  for (const auto& rows : queued) bytes += rows->held_bytes();
  return bytes;
}

bool LaneSource::drained() const {
  const MutexLock lock(mutex_);
  return outbox_.empty() && !slow_;
}

bool LaneSource::holds_rows() const {
  const MutexLock lock(mutex_);
  return !ended_ && outbox_.rows().empty() &&
         (!copies_.empty() || changes_bytes() > 0 || owes_live_);
}

void LaneSource::Tick() {
  MutexLock lock(mutex_);
  if (ended_ || !outbox_.rows().empty()) return;
  changes_bytes() > 0 ? QueueChanges() : QueueCopies();
  if (!std::exchange(owes_live_, false)) return;
  outbox_.Push(event::Live{});
  lock.Unlock();
  Wake(false);
}

bool LaneSource::overflowed() const {
  const MutexLock lock(mutex_);
  return overflowed_;
}

bool LaneSource::ended() const {
  const MutexLock lock(mutex_);
  return ended_;
}

void LaneSource::QueueRows(RowSource::Setup setup) {
  setup.purpose = Purpose::kConflation;
  setup.shape = selection().shape;
  setup.by_time = selection().has_window();
  outbox_.PushRows(RowSource::Start(std::move(setup), feeders_, resources_, options_.wake));
  outbox_.Push(std::exchange(after_rows_, {}));
}

void LaneSource::QueueCopies() {
  if (!copies_.empty()) QueueRows({.copies = copies_.Take()});
}

void LaneSource::QueueChanges() { QueueRows({.lane = &lane_, .subscriber = weak_from_this()}); }

void LaneSource::Copy(const Batch& batch, Sifted sifted) {
  copies_.Add(batch, sifted);
  if (options_.conflate && copies_.bytes() > MaxCopiedBytes(resources_) && outbox_.rows().empty()) {
    QueueCopies();
  }
}

void LaneSource::Queue(const Chunks& updates) {
  if (resources_.MayKeep(WeightOf(updates))) return outbox_.Push(updates);
  ended_ = true;
  outbox_.Push(Starved());
}

bool LaneSource::OnBacklog(Delivery& delivery, Entries entries) {
  const Sifted sifted = delivery.Sift(selection().shape, entries, rows_in_view_.get());
  // Encoded first, so that the stream's writer does not wait for it.
  const Chunks* updates = options_.conflate ? nullptr : &delivery.Pack(selection().shape, sifted);
  const MutexLock lock(mutex_);
  if (ended_) return false;
  for (size_t n = 0; n < sifted.entries.size() && !told_old_; ++n) {
    const int64_t time_ns = delivery.batch().entries()[sifted.entries[n]].time_ns;
    const auto late = LateIfOld(time_ns, delivery.times().ready_ns, resources_);
    if (late) outbox_.Push(*late);
    told_old_ = late.has_value();
  }
  updates != nullptr ? Queue(*updates) : Copy(delivery.batch(), sifted);
  return HasRoom();
}

void LaneSource::OnJoined(std::optional<RowScan> rows, const Chunks& positions) {
  rows_in_view_->Forget();
  const MutexLock lock(mutex_);
  QueueCopies();
  if (rows) {
    RowSource::Setup setup{.missed = true};
    setup.scans.push_back({&lane_, *std::move(rows)});
    QueueRows(std::move(setup));
  }
  outbox_.Push(positions);
  if (!late_) outbox_.Push(event::Live{});
  // It may have been closed just now, and then nobody else will drop the scan.
  if (ended_) outbox_.Clear();
}

bool LaneSource::Overflows(int64_t now_ns) const {
  if (outbox_.bytes() > options_.outbox_bytes) return true;
  const int64_t next_ns = outbox_.next_polled_ns();
  const int64_t waited_ns =
      now_ns - std::max(next_ns != 0 ? next_ns : waiting_since_ns_, first_take_ns_);
  if (!excused_ && waited_ns > options_.max_delay_ns) return true;
  if (outbox_.bytes() <= kStreamBytes) return false;
  const Budget& budget = resources_.buffered_bytes;
  return budget.spent() || (budget.tight() && now_ns - waiting_since_ns_ > kStalledNs);
}

Subscriber::Verdict LaneSource::OnLive(Delivery& delivery, Entries entries) {
  const Sifted sifted = SiftLive(delivery, entries);
  if (sifted.entries.empty()) return Verdict::kQueued;
  const int64_t now_ns = delivery.batch().polled_ns();
  const MutexLock lock(mutex_);
  if (ended_) return Verdict::kQueued;
  if (waiting_since_ns_ == 0) waiting_since_ns_ = now_ns;
  if (options_.conflate || slow_) {  // Rows cannot serve it, or it would be watching.
    const bool first = copies_.empty();
    Copy(delivery.batch(), sifted);
    return first ? Verdict::kWake : Verdict::kQueued;
  }
  const bool unasked = options_.after_past && first_take_ns_ == kForeverNs;
  excused_ |= late_ || unasked || delivery.times().late_by_ns > kBurstNs;
  const bool overflows = Overflows(now_ns);
  if (overflows && (!options_.conflate_when_slow || unasked)) {
    ++resources_.overflows;
    ended_ = true;
    overflowed_ = !excused_;
    outbox_.Clear();
    outbox_.Push(event::Ended{excused_ ? event::Ended::kSwamped : event::Ended::kOverflow});
    return Verdict::kWake;
  }
  // Bare positions wait for the next response without waking anyone, so they do not count.
  const bool first = outbox_.empty() || waiting_since_ns_ == now_ns;
  // One that turns out to be slow still takes this batch whole, and is conflated from the next.
  Queue(delivery.Pack(selection().shape, sifted));
  if (!overflows || ended_) return first || ended_ ? Verdict::kWake : Verdict::kQueued;
  if (selection().rows_serve()) return Verdict::kWakeAndWatch;
  BeginSlowSpell();
  return Verdict::kWake;
}

void LaneSource::OnWatching() {
  const MutexLock lock(mutex_);
  if (!ended_) BeginSlowSpell();
}

void LaneSource::OnLate(bool late) {
  const MutexLock lock(mutex_);
  late_ = late;
  owes_live_ = !late && options_.conflate && (!copies_.empty() || changes_bytes() > 0);
  if (ended_) return;
  if (late) {
    outbox_.PushLate(event::Late{
        "the gateway is reading records more than --max-lag after they reached Kafka; they come "
        "late, with nothing lost"});
  } else if (!slow_ && !owes_live_) {
    outbox_.Push(event::Live{});
  }
}

void LaneSource::BeginSlowSpell() {
  ++resources_.overflows;
  slow_ = true;
  outbox_.Push(event::Conflating{});
}

void LaneSource::OnPositions(const Chunks& positions) {
  const MutexLock lock(mutex_);
  if (ended_) return;
  after_rows_.clear();
  if (!copies_.empty() || changes_bytes() > 0) {
    after_rows_ = positions;
  } else if (outbox_.bytes() < std::min(kStreamBytes, options_.outbox_bytes / 2)) {
    outbox_.Push(positions);  // A backlog is not added to: a later refresh says the same.
  }
}

void LaneSource::OnProgress(event::Behind progress) {
  const MutexLock lock(mutex_);
  // Events weigh nothing, so they are kept from piling up behind a client that does not read.
  if (!ended_ && (outbox_.bytes() > 0 || outbox_.empty())) outbox_.Push(progress);
}

void LaneSource::OnDisorder(event::OutOfOrder disorder) {
  const MutexLock lock(mutex_);
  if (!ended_) outbox_.Push(disorder);
}

void LaneSource::End(event::Ended ended, const Chunks& positions) {
  const MutexLock lock(mutex_);
  if (std::exchange(ended_, true)) return;
  QueueCopies();
  outbox_.Push(positions);
  outbox_.Push(std::move(ended));
}

// Half the outbox, so that live updates have room once it has joined the lane.
bool LaneSource::HasRoom() const {
  if (options_.rows_in_view != nullptr && first_take_ns_ == kForeverNs) return false;
  int64_t limit = options_.outbox_bytes / 2;
  if (resources_.buffered_bytes.tight()) limit = std::min(limit, kStreamBytes / 2);
  return !ended_ && outbox_.bytes() < limit &&
         (outbox_.rows().empty() || copies_.bytes() <= MaxCopiedBytes(resources_));
}

bool LaneSource::has_room() const {
  const MutexLock lock(mutex_);
  return HasRoom();
}

bool LaneSource::Park(std::function<void()> resume) {
  const MutexLock lock(mutex_);
  if (HasRoom()) return false;
  if (!ended_) resume_ = std::move(resume);
  return true;
}

}  // namespace tickgate::dispatch
