#include "dispatch/local_source.h"

#include <algorithm>
#include <utility>

#include "dispatch/lane.h"

namespace tickgate::dispatch {
namespace {

// When memory is tight, a client that has taken nothing for this long gives up its backlog first.
constexpr int64_t kStalledNs = 250 * kMillisecond;

}  // namespace

LocalSource::LocalSource(Lane& lane, Resources& resources, Options options,
                         std::vector<Track> tracks)
    : lane_(lane),
      resources_(resources),
      options_(std::move(options)),
      tracks_(std::move(tracks)),
      conflator_(resources) {}

std::optional<Event> LocalSource::Take(int64_t& room, std::vector<ChunkRef>& out) {
  std::unique_lock lock(mutex_);
  waiting_since_ns_ = 0;
  if (slow_ && outbox_.empty() && out.empty()) {
    slow_ = false;
    FlushRows();
    if (!ended_) outbox_.Push(event::Live{});
  }
  std::optional<Event> event = outbox_.Take(room, out);
  CallIfHungry(lock);
  return event;
}

void LocalSource::Close() {
  {
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    outbox_.Clear();
    conflator_.Clear();
  }
  lane_.Leave(*this);
}

int64_t LocalSource::backlog_bytes() const {
  const std::scoped_lock lock(mutex_);
  return outbox_.bytes() + conflator_.bytes();
}

bool LocalSource::drained() const {
  const std::scoped_lock lock(mutex_);
  return outbox_.empty() && conflator_.empty();
}

bool LocalSource::holds_rows() const {
  const std::scoped_lock lock(mutex_);
  return options_.conflate && !conflator_.empty();
}

void LocalSource::Tick() {
  const std::scoped_lock lock(mutex_);
  FlushRows();
}

bool LocalSource::overflowed() const {
  const std::scoped_lock lock(mutex_);
  return overflowed_;
}

bool LocalSource::ended() const {
  const std::scoped_lock lock(mutex_);
  return ended_;
}

void LocalSource::OfferBacklog(Delivery& delivery) {
  // Encoded first, so that the stream's writer does not wait for it.
  if (!options_.conflate) delivery.Packed(resources_.buffered_bytes, 0);
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  if (options_.conflate) {
    conflator_.Add(delivery);
  } else {
    outbox_.Push(delivery.Packed(resources_.buffered_bytes, 0));
  }
}

bool LocalSource::Overflows(int64_t bytes, int64_t now_ns) const {
  if (bytes > options_.outbox_bytes) return true;
  if (bytes <= kGuaranteedBytes) return false;
  const Budget& budget = resources_.buffered_bytes;
  return budget.spent() || (budget.tight() && now_ns - waiting_since_ns_ > kStalledNs);
}

bool LocalSource::OfferLive(Delivery& delivery) {
  const int64_t now_ns = delivery.batch().polled_ns();
  const std::scoped_lock lock(mutex_);
  if (ended_) return false;
  if (waiting_since_ns_ == 0) waiting_since_ns_ = now_ns;

  const bool conflating = options_.conflate || slow_;
  if (Overflows(conflating ? conflator_.bytes() : outbox_.bytes(), now_ns) ||
      (slow_ && resources_.buffered_bytes.spent())) {
    ++resources_.overflows;
    if (conflating || !options_.conflate_when_slow) {
      ended_ = overflowed_ = true;
      outbox_.Clear();
      conflator_.Clear();
      after_rows_.clear();
      outbox_.Push(event::Ended{.reason = event::Ended::kOverflow});
      return true;
    }
    slow_ = true;
    outbox_.Push(event::Conflating{});
  }
  if (options_.conflate || slow_) {
    const bool first = conflator_.empty();
    conflator_.Add(delivery);
    return first;
  }
  const bool first = outbox_.empty();
  outbox_.Push(delivery.Packed(resources_.buffered_bytes, now_ns));
  // Bare positions wait for the next response without waking anyone, so they do not count.
  return first || waiting_since_ns_ == now_ns;
}

void LocalSource::OfferPositions(const Chunks& positions) {
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  if (!conflator_.empty()) {
    for (const ChunkRef& chunk : positions) {
      for (const Advance& advance : chunk->contents().advances) conflator_.Defer(advance);
    }
  } else if (outbox_.bytes() < std::min(kGuaranteedBytes, options_.outbox_bytes / 2)) {
    outbox_.Push(positions);  // A backlog is not added to: a later refresh says the same.
  }
}

void LocalSource::OfferOwnPositions() {
  ChunkPacker packer(resources_.buffered_bytes, 0, 0);
  for (const Track& track : tracks_) packer.Add(Advance{track.partition, track.position});
  OfferPositions(std::move(packer).Finish());
}

void LocalSource::OnScanned(int64_t records, int64_t left, int64_t now_ns) {
  scanned_ += records;
  if (reported_ns_ == 0) reported_ns_ = now_ns;
  if (now_ns - reported_ns_ < kSecond || left == 0) return;
  reported_ns_ = now_ns;
  OfferOwnPositions();
  const std::scoped_lock lock(mutex_);
  // Events weigh nothing, so they are kept from piling up behind a client that does not read.
  if (!ended_ && (outbox_.bytes() > 0 || outbox_.empty())) {
    outbox_.Push(event::Behind{.records_done = scanned_, .records_left = left});
  }
}

void LocalSource::OnLive() {
  const std::scoped_lock lock(mutex_);
  if (!ended_) Queue(event::Live{});
}

void LocalSource::End(event::Ended ended) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(ended_, true)) Queue(std::move(ended));
}

void LocalSource::Queue(Event event) {
  if (conflator_.empty()) {
    outbox_.Push(std::move(event));
  } else {
    after_rows_.push_back(std::move(event));
  }
}

void LocalSource::FlushRows() {
  outbox_.Push(conflator_.Flush());
  for (Event& event : after_rows_) outbox_.Push(std::move(event));
  after_rows_.clear();
}

// Half the outbox, so that live updates have room once it has joined the lane.
bool LocalSource::HasRoom() const {
  int64_t limit = options_.outbox_bytes / 2;
  if (resources_.buffered_bytes.tight()) limit = std::min(limit, kGuaranteedBytes);
  return outbox_.bytes() + conflator_.bytes() < limit;
}

bool LocalSource::HasRoomForMore() const {
  const std::scoped_lock lock(mutex_);
  return !ended_ && HasRoom();
}

bool LocalSource::WantsMore() {
  const std::scoped_lock lock(mutex_);
  if (ended_) return false;
  parked_ = !HasRoom();
  return !parked_;
}

void LocalSource::CallIfHungry(std::unique_lock<std::mutex>& lock) {
  if (!parked_ || ended_ || !HasRoom() || outbox_.bytes() > options_.outbox_bytes / 4) return;
  parked_ = false;
  lock.unlock();
  options_.on_hungry(shared_from_this());
}

}  // namespace tickgate::dispatch
