// How a stream turns what its sources have into the next response.
#include <algorithm>
#include <utility>

#include "dispatch/notices.h"
#include "dispatch/stream.h"
#include "dispatch/wire.h"

namespace tickgate::dispatch {
namespace {

constexpr int64_t kTightResponseBytes = int64_t{64} << 10;
constexpr int64_t kBytesPerPosition = 320;  // With the longest topic name.

// On a grid, so that the writer wakes once for the heartbeats of many streams.
int64_t HeartbeatAfter(int64_t sent_ns) {
  constexpr int64_t kGridNs = 50 * kMillisecond;
  return (sent_ns + Stream::kHeartbeatNs + kGridNs - 1) / kGridNs * kGridNs;
}

}  // namespace

Stream::Step Stream::Next(int64_t now_ns, int64_t wall_ns) {
  const std::scoped_lock lock(mutex_);
  Step step;
  if (!behind_ && uncovered_ == 0 && !trouble_told_) as_of_ns_ = wall_ns;
  while (true) {
    Proceed(now_ns);
    if (!controls_.empty() && stage_ != Stage::kOpening) {
      step.response = ControlResponse();
      break;
    }
    if (stage_ == Stage::kEnding) {
      step.finish = final_status_;
      return step;
    }
    Response response{.phase = phase()};
    const bool took = Gather(response.chunks, now_ns, step);
    const bool merged = merger_ != nullptr && !response.chunks.empty();
    if (merged) Merge(response.chunks);
    if (response.chunks.empty() && !merged && (took || Tick(now_ns))) continue;

    if (response.chunks.empty() &&
        (stage_ == Stage::kOpening || now_ns < sent_ns_ + kHeartbeatNs)) {
      step.wake_at_ns = HeartbeatAfter(stage_ == Stage::kOpening ? now_ns : sent_ns_);
      if (HoldsRows()) step.wake_at_ns = std::min(step.wake_at_ns, next_tick_ns_);
      if (merged) step.wake_at_ns = now_ns;  // Other streams get their turn in between.
      return step;
    }
    wire::AppendVarintField(v1::SubscribeResponse::kPhaseFieldNumber, response.phase,
                            response.tail);
    AppendCursor(response.tail, /*whole=*/false);
    step.response = std::move(response);
    Proceed(now_ns);
    if (stage_ == Stage::kStreaming && controls_.empty() &&
        std::ranges::all_of(slots_, [](const Slot& slot) { return slot.source->drained(); })) {
      step.wake_at_ns = HeartbeatAfter(now_ns);
    }
    break;
  }
  sent_ns_ = now_ns;
  return step;
}

v1::Phase Stream::phase() const {
  if (options_.snapshot && !cursor_sent_) return v1::PHASE_SNAPSHOT;
  return replaying_ ? v1::PHASE_REPLAY : v1::PHASE_LIVE;
}

bool Stream::TakesFrom(const Slot& slot) const {
  if (stage_ == Stage::kOpening) return !slot.opened;
  return stage_ == Stage::kStreaming || slot.snapshot;
}

// It stops at the first event, so that a response has one phase and notices keep their place.
bool Stream::Gather(std::vector<ChunkRef>& chunks, int64_t now_ns, Step& step) {
  int64_t room = options_.response_bytes;
  if (resources_.buffered_bytes.tight()) room = std::min(room, kTightResponseBytes);
  room -= static_cast<int64_t>(cursor_.changes()) * kBytesPerPosition;
  bool took = false;
  ++turn_;
  for (size_t n = 0; n < slots_.size(); ++n) {
    Slot& slot = slots_[(turn_ + n) % slots_.size()];
    if (!TakesFrom(slot)) continue;
    const size_t before = chunks.size();
    const std::optional<Event> event = slot.source->Take(room, chunks);
    for (size_t i = before; i < chunks.size(); ++i) {
      if (slot.snapshot && merger_ == nullptr) snapshot_rows_ += chunks[i]->contents().updates;
      for (const Advance& advance : chunks[i]->contents().advances) {
        const uint32_t index = advance.partition->index;
        if (index < cover_.size() && cover_[index] == slot.id) cursor_.Apply(advance);
      }
    }
    took |= chunks.size() > before || event.has_value();
    if (event) {
      OnEvent(slot, *event, now_ns, step);
      std::erase_if(slots_, [](const Slot& one) { return one.source == nullptr; });
      break;
    }
  }
  std::erase_if(chunks, [](const ChunkRef& chunk) { return chunk->contents().updates == 0; });
  return took;
}

void Stream::Merge(std::vector<ChunkRef>& chunks) {
  for (const ChunkRef& chunk : std::exchange(chunks, {})) {
    if (merger_->Add(chunk->contents().bytes)) continue;
    EndLocked(absl::UnavailableError("unfinished snapshots hold all the memory that they may"));
    return;
  }
}

void Stream::OnEvent(Slot& slot, const Event& event, int64_t now_ns, Step& step) {
  if (std::holds_alternative<event::Opened>(event)) {
    slot.opened = true;
  } else if (std::holds_alternative<event::Live>(event)) {
    slot.live = true;
    slot.progress.records_left = 0;
  } else if (std::holds_alternative<event::Conflating>(event)) {
    slot.live = false;
    if (!std::exchange(behind_, true)) {
      Tell(MakeNotice(v1::NOTICE_KIND_BEHIND,
                      "the client reads too slowly; sending only the latest update of each row"));
    }
  } else if (const auto* end = std::get_if<event::SnapshotEnd>(&event)) {
    slot.snapshot = false;
    snapshot_end_.rows_evicted |= end->rows_evicted;
    snapshot_end_.complete_since_ns =
        std::max(snapshot_end_.complete_since_ns, end->complete_since_ns);
    if (slot.partitions.empty()) Drop(slot, kComplete);
  } else if (const auto* progress = std::get_if<event::Behind>(&event)) {
    slot.live = false;
    slot.progress = *progress;
    replaying_ = true;
    if (std::exchange(behind_, true) && now_ns < next_progress_ns_) return;
    next_progress_ns_ = now_ns + kHeartbeatNs;
    event::Behind total;
    for (const Slot& one : slots_) {
      total.records_done += one.progress.records_done;
      total.records_left += one.progress.records_left;
    }
    Tell(ProgressNotice(total));
  } else if (const auto* trouble = std::get_if<event::Trouble>(&event)) {
    slot.trouble = trouble->reason;
  } else {
    OnEnded(slot, std::get<event::Ended>(event), step);
  }
}

void Stream::OnEnded(Slot& slot, const event::Ended& ended, Step& step) {
  if (slot.snapshot && stage_ == Stage::kSnapshot) {
    EndLocked(absl::UnavailableError("the snapshot was cut short (" + ended.detail +
                                     "); ask for it again"));
    return;
  }
  Drop(slot, ended.reason == event::Ended::kComplete ? kComplete : kUncovered);
  step.wants_plan |= ended.reason != event::Ended::kComplete;
  switch (ended.reason) {
    case event::Ended::kComplete:
      break;
    case event::Ended::kOverflow:
      if (options_.disconnect_when_slow) {
        EndLocked(absl::ResourceExhaustedError(
            "the client reads too slowly and its outbox is full; read faster, or resume from the "
            "cursor with on_slow set to catch up or to conflate"));
        break;
      }
      replaying_ = true;
      if (!std::exchange(behind_, true)) Tell(ProgressNotice({}));
      break;
    case event::Ended::kTruncated: {
      Track track = cursor_.Get(*ended.truncated.partition);
      if (ended.truncated.position.next_offset < track.position.next_offset) {
        const v1::Notice notice =
            GapNotice(*track.partition, v1::GAP_REASON_TRUNCATED,
                      ended.truncated.position.next_offset, track.position.next_offset);
        track.position = ended.truncated.position;
        Tell(notice, track);
      }
      break;
    }
    case event::Ended::kLost:
      last_failure_ = ended.detail;
      step.wants_check = true;
      break;
  }
}

// Goes to the next stage, or out of being behind, once every source has.
void Stream::Proceed(int64_t now_ns) {
  const bool covered = selected_ && uncovered_ == 0;
  if (stage_ == Stage::kOpening) {
    if (!covered || !std::ranges::all_of(slots_, &Slot::opened)) return;
    stage_ = options_.snapshot ? Stage::kSnapshot : Stage::kStreaming;
    sent_ns_ = now_ns;
    if (!options_.snapshot_only) {
      Tell(SubscribedNotice(topics_));
      controls_.back().whole_cursor = !options_.snapshot;
      std::rotate(controls_.begin(), controls_.end() - 1, controls_.end());
    }
  }
  if (stage_ == Stage::kEnding) return;
  TellTrouble();
  if (stage_ == Stage::kSnapshot) {
    if (std::ranges::any_of(slots_, &Slot::snapshot)) return;
    if (merger_ != nullptr) {
      slots_.push_back({.id = next_id_++,
                        .source = std::exchange(merger_, nullptr),
                        .snapshot = true,
                        .live = true});
      return;
    }
    stage_ = Stage::kStreaming;
    next_tick_ns_ = now_ns + options_.conflate_ns;
    Tell(SnapshotEndNotice(snapshot_end_, snapshot_rows_));
    controls_.back().whole_cursor = true;
    if (options_.snapshot_only) EndLocked(absl::OkStatus());
  }
  if (stage_ != Stage::kStreaming || !covered) return;
  if (options_.bounded) {
    if (!slots_.empty()) return;
    controls_.emplace_back();  // For the last positions.
    EndLocked(absl::OkStatus());
  } else if (behind_ && controls_.empty() && std::ranges::all_of(slots_, &Slot::live)) {
    behind_ = replaying_ = false;
    Tell(MakeNotice(v1::NOTICE_KIND_CAUGHT_UP, "caught up; updates are live"));
  }
}

void Stream::TellTrouble() {
  const std::string* reason = nullptr;
  for (const Slot& slot : slots_) {
    if (!slot.trouble.empty()) reason = &slot.trouble;
  }
  for (const std::string& trouble : troubles_) {
    if (!trouble.empty()) reason = &trouble;
  }
  if (trouble_told_ == (reason != nullptr)) return;
  trouble_told_ = reason != nullptr;
  Tell(trouble_told_ ? MakeNotice(v1::NOTICE_KIND_SOURCE_DOWN, *reason)
                     : MakeNotice(v1::NOTICE_KIND_SOURCE_UP,
                                  "the source is back; the stream goes on where it stopped"));
}

bool Stream::HoldsRows() const {
  return options_.conflate_ns > 0 && stage_ == Stage::kStreaming &&
         std::ranges::any_of(slots_, [](const Slot& slot) { return slot.source->holds_rows(); });
}

bool Stream::Tick(int64_t now_ns) {
  if (now_ns < next_tick_ns_ || !HoldsRows()) return false;
  next_tick_ns_ = now_ns + options_.conflate_ns;
  for (const Slot& slot : slots_) slot.source->Tick();
  return true;
}

Response Stream::ControlResponse() {
  Control control = std::move(controls_.front());
  controls_.pop_front();
  // Not before now, or a client that was cut off would resume past a gap that it was never told of.
  if (control.gap) cursor_.Set(*control.gap);
  Response response{.tail = std::move(control.notices), .phase = phase()};
  wire::AppendVarintField(v1::SubscribeResponse::kPhaseFieldNumber, response.phase, response.tail);
  AppendCursor(response.tail, control.whole_cursor);
  return response;
}

void Stream::AppendCursor(std::string& tail, bool whole) {
  if (!whole && !cursor_sent_) return;
  cursor_sent_ = true;
  scratch_.clear();
  if (whole) {
    cursor_.MarkAllChanged();
    wire::AppendVarintField(v1::Cursor::kAllTopicsFieldNumber, options_.all_topics ? 1 : 0,
                            scratch_);
  }
  cursor_.AppendChanges(scratch_);
  if (as_of_ns_ > 0) wire::AppendVarintField(v1::Cursor::kAsOfNsFieldNumber, as_of_ns_, scratch_);
  wire::AppendBytesField(v1::SubscribeResponse::kCursorFieldNumber, scratch_, tail);
  if (whole) scratch_ = std::string();
}

}  // namespace tickgate::dispatch
