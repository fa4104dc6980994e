#include "dispatch/sources/row_source.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "dispatch/sources/row_encoder.h"

namespace tickgate::dispatch {
namespace {

constexpr int64_t kLargeRowBytes = kStreamBytes / 2;  // Streams share its update.

}  // namespace

// Nothing but its own time tells a past record's age, and one in the future tells nothing.
std::optional<event::Late> LateIfOld(int64_t time_ns, int64_t wall_ns, const Resources& resources) {
  if (std::abs(wall_ns - time_ns) <= resources.max_lag_ns) return std::nullopt;
  return event::Late{"catching up after an interruption, with nothing lost"};
}

std::shared_ptr<RowSource> RowSource::Start(Setup setup, const Feeders& feeders,
                                            Resources& resources, Waker wake) {
  auto source = std::make_shared<RowSource>(std::move(setup), feeders, resources, std::move(wake));
  source->FedSource::Start();
  return source;
}

RowSource::RowSource(Setup setup, const Feeders& feeders, Resources& resources, Waker wake)
    : FedSource(feeders, resources, std::move(wake)),
      setup_(std::move(setup)),
      charge_(resources.held_bytes) {
  SetSize(setup_.copies.size());
}

void RowSource::Supply(std::variant<Picks, event::Ended> outcome) {
  {
    const MutexLock work(work_mutex_);
    if (std::exchange(collected_, true) || done()) return;
    if (auto* picks = std::get_if<Picks>(&outcome)) picks_ = std::move(*picks);
    if (auto* ended = std::get_if<event::Ended>(&outcome)) failure_ = std::move(*ended);
    SetSize(picks_.size());
    collecting_bytes_ = 0;
  }
  FedSource::Start();
}

FedSource::Made RowSource::Make(int64_t bytes) {
  if (failure_) return {.last = *failure_};
  for (auto& [name, pick] : std::exchange(setup_.copies, {})) picks_.push_back(std::move(pick));
  // Whoever holds the most is about to be ended, and this may be the one.
  if (!collected_ && large() && resources_.held_bytes.spent()) return {.blocked = true};
  const absl::StatusOr<bool> all = collected_ ? true : Collect();
  if (!all.ok()) return {.last = event::Ended{.detail = std::string(all.status().message())}};
  collected_ = *all;
  std::optional<event::Late> late;
  if (collected_ && std::exchange(setup_.missed, false)) {
    for (size_t i = 0; i < picks_.size() && !late; ++i) {
      late = LateIfOld(picks_[i].row->time_ns(), ready_ns_, resources_);
    }
  }
  Made made = collected_ ? Encode(bytes) : Made();
  if (late) made.first = *std::move(late);
  const size_t rows = picks_.size() + scanned_.size();
  SetSize(rows);
  charge_.Set(static_cast<int64_t>(rows * sizeof(Pick)));
  return made;
}

absl::StatusOr<bool> RowSource::Collect() {
  if (Lane* lane = std::exchange(setup_.lane, nullptr)) {
    const std::shared_ptr<Subscriber> subscriber = setup_.subscriber.lock();
    std::optional<RowScan> changes = subscriber ? lane->TakeChanges(*subscriber) : std::nullopt;
    if (!changes) return absl::UnavailableError("this gateway no longer reads the partitions");
    setup_.scans.push_back({lane, *std::move(changes)});
  }
  if (!setup_.scans.empty()) {
    auto& [lane, rows] = setup_.scans.back();
    const absl::StatusOr<bool> more = lane->Read(rows, scanned_);
    if (!more.ok()) return more.status();
    if (*more) return false;
    rows.Finish(scanned_);
    if (picks_.empty()) picks_.swap(scanned_);
    std::ranges::move(scanned_, std::back_inserter(picks_));
    scanned_.clear();
    setup_.scans.pop_back();
    if (!setup_.scans.empty()) return false;
  } else {
    PutInOrder(picks_);
  }
  KeepLatest(setup_.purpose, picks_, setup_.by_time);
  return true;
}

bool RowSource::WasInView(const Pick& pick, bool passes) {
  if (!setup_.shape.rows_leave()) return false;
  const Topic& topic = *pick.partition->topic;
  const std::string_view symbol = market::RouteByKey(topic.kind(), pick.row->record().key).symbol;
  if (setup_.rows_in_view != nullptr) {
    return setup_.rows_in_view->Exchange(topic, symbol, pick.row->contract(), passes);
  }
  return setup_.purpose == Purpose::kConflation && pick.was_in_view &&
         topic.IsRow(symbol, pick.row->contract());
}

FedSource::Made RowSource::Encode(int64_t bytes) {
  thread_local RowEncoder encoder;
  ChunkPacker packer(resources_.buffered_bytes, {.ready_ns = ready_ns_}, picks_.size());
  int64_t skipped = 0;
  bool blocked = false;
  for (int rows = resources_.page_rows; rows-- > 0 && bytes > 0 && !picks_.empty();
       picks_.pop_front()) {
    const Pick& pick = picks_.front();
    std::weak_ptr<const Chunk> unshared;
    const bool passes = encoder.Passes(pick, setup_.shape);
    const bool is_large = passes && pick.row->memory_bytes() > kLargeRowBytes;
    auto& shared = is_large ? encoder.SharedChunk(pick, setup_.shape, setup_.purpose) : unshared;
    ChunkRef chunk = shared.lock();
    blocked = passes && chunk == nullptr && !resources_.MayMake(pick.row->memory_bytes());
    if (blocked) break;
    if (!WasInView(pick, passes) && !passes) continue;
    const auto add_to = [&](ChunkPacker& to) {
      work_mutex_.AssumeHeld();
      const std::string_view update = encoder.Encode(pick, setup_.shape, !passes);
      to.Add(update);
      if (setup_.purpose == Purpose::kConflation) {
        to.Add(PartitionPosition{pick.partition, {pick.row->offset() + 1, pick.row->epoch()}});
      }
      return std::ssize(update);
    };
    if (is_large && chunk == nullptr) {
      ChunkPacker alone(resources_.buffered_bytes, {}, 1);
      add_to(alone);
      shared = chunk = std::move(alone).Finish().front();
    }
    bytes -= is_large ? chunk->weight() : add_to(packer);
    if (is_large) packer.Add(std::move(chunk));
    skipped += pick.skipped;
  }
  resources_.updates_conflated += skipped;
  return {std::move(packer).Finish(),
          picks_.empty() ? std::optional<Event>(setup_.end) : std::nullopt, blocked};
}

void RowSource::Free() {
  for (const auto& [lane, rows] : setup_.scans) lane->Drop(rows);
  setup_.scans.clear();
  setup_.copies.clear();
  setup_.rows_in_view = nullptr;
  picks_.clear();
  scanned_.clear();
  charge_.Set(0);
}

int64_t RowSource::held_bytes() const {
  const MutexLock work(work_mutex_);
  int64_t bytes = charge_.amount() + collecting_bytes_;
  for (const auto& [lane, rows] : setup_.scans) {
    bytes += rows.pin()->kept_bytes;
    if (const std::optional<Changes>& changes = rows.changes()) bytes += lane->HeldBy(*changes);
  }
  for (const Picks* picks : {&picks_, &scanned_}) {
    for (const Pick& pick : *picks) bytes += pick.row->retired() ? pick.row->memory_bytes() : 0;
  }
  return bytes;
}

}  // namespace tickgate::dispatch
