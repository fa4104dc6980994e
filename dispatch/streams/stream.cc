#include "dispatch/streams/stream.h"

#include <algorithm>
#include <utility>

#include "dispatch/streams/notices.h"

namespace tickgate::dispatch {
namespace {

constexpr size_t kMaxWaiting = 30'000;      // A few gaps on every partition that there can be.
constexpr int64_t kBytesPerPosition = 320;  // With the longest topic name.

// On a grid, so that the writer wakes once for the heartbeats of many streams.
int64_t HeartbeatAfter(int64_t sent_ns) {
  constexpr int64_t kGridNs = 50 * kMillisecond;
  return (sent_ns + Stream::kHeartbeatNs + kGridNs - 1) / kGridNs * kGridNs;
}

}  // namespace

Stream::Stream(Options options, Resources& resources)
    : options_(std::move(options)),
      resources_(resources),
      responder_(options_.all_topics, options_.relayed, options_.as_of_ns, options_.applied),
      ticker_(options_.conflate_ns),
      order_(options_.in_time_order ? Order::kByTime : Order::kAny),
      behind_(options_.starts_behind),
      replaying_(options_.starts_behind) {}

void Stream::MergeSnapshotWith(std::shared_ptr<Merger> merger) {
  const MutexLock lock(mutex_);
  merger_ = std::move(merger);
}

std::vector<StreamPosition> Stream::Select(const Partitions& partitions,
                                           std::vector<std::string> topics) {
  const MutexLock lock(mutex_);
  if (stage_ == Stage::kEnding) return {};
  if (stage_ == Stage::kOpening) topics_ = std::move(topics);
  std::vector<StreamPosition> positions;
  for (const Partition* partition : coverage_.Select(partitions)) {
    positions.push_back(responder_.cursor().Get(*partition));
  }
  responder_.PassGaps(positions);
  return positions;
}

void Stream::Fix(const StreamPosition& position) {
  const MutexLock lock(mutex_);
  if (!responder_.cursor().Get(*position.partition).fixed()) responder_.cursor().Set(position);
}

StreamPosition Stream::PositionIn(const Partition& partition) const {
  const MutexLock lock(mutex_);
  return responder_.cursor().Get(partition);
}

void Stream::Gap(const StreamPosition& after, const v1::Notice& notice) {
  const MutexLock lock(mutex_);
  if (stage_ == Stage::kEnding) return;
  if (responder_.waiting() >= kMaxWaiting) {
    return EndLocked(
        absl::UnavailableError("too many gaps are waiting to be read; resume from the cursor"));
  }
  ++resources_.gaps;
  responder_.TellGap(notice, after);
}

void Stream::AnnouncePast(const std::string& why) {
  const MutexLock lock(mutex_);
  if (stage_ == Stage::kEnding || options_.snapshot_only) return;
  behind_ = replaying_ = true;
  responder_.Tell(MakeNotice(v1::NOTICE_KIND_BEHIND, why));
}

void Stream::SetTopicsAsOf(int64_t wall_ns) {
  const MutexLock lock(mutex_);
  topics_as_of_ns_ = wall_ns;
}

void Stream::Add(std::vector<Cover> covers) {
  const MutexLock lock(mutex_);
  starved_ = false;
  for (Cover& cover : covers) {
    Cursor& cursor = responder_.cursor();
    for (const StreamPosition& position : cover.positions) {
      if (!cursor.Get(*position.partition).fixed()) cursor.Set(position);
    }
    coverage_.Add(std::move(cover));
  }
  if (stage_ == Stage::kEnding) coverage_.DropAll();
}

void Stream::Retire(absl::FunctionRef<bool(const std::string&, const Partition&)> stale) {
  const MutexLock lock(mutex_);
  bool cuts_snapshot = false;
  for (Cover& cover : coverage_.covers()) {
    const auto is_stale = [&](const Partition* one) { return stale(cover.owner, *one); };
    if (std::ranges::none_of(cover.partitions, is_stale)) continue;
    cuts_snapshot |= cover.snapshot && stage_ == Stage::kSnapshot;
    coverage_.Drop(cover, /*completed=*/false);
  }
  coverage_.Prune();
  if (cuts_snapshot) {
    EndLocked(absl::UnavailableError("partitions moved during the snapshot; ask for it again"));
  }
}

bool Stream::SetTrouble(Trouble trouble, const std::string& reason) {
  const MutexLock lock(mutex_);
  return std::exchange(troubles_[trouble], reason).empty() != reason.empty();
}

void Stream::Notify(const std::vector<v1::Notice>& notices) {
  const MutexLock lock(mutex_);
  if (stage_ != Stage::kEnding) responder_.Tell(notices);
}

void Stream::NotifyUnknown(const std::vector<v1::Notice>& notices) {
  const MutexLock lock(mutex_);
  if (stage_ == Stage::kEnding) return;
  const bool reads_past =
      order_ == Order::kByTime || (options_.recalled && stage_ != Stage::kStreaming);
  reads_past ? unknown_.Add(notices) : responder_.Tell(notices);
}

void Stream::End(absl::Status status, std::optional<v1::Notice> notice) {
  const MutexLock lock(mutex_);
  if (stage_ == Stage::kEnding) return;
  const bool opened = stage_ != Stage::kOpening;
  EndLocked(std::move(status));
  if (notice && opened) responder_.Tell(*notice);
}

void Stream::EndLocked(absl::Status status) {
  if (!status.ok()) responder_.Clear();
  stage_ = Stage::kEnding;
  final_status_ = std::move(status);
  coverage_.DropAll();
  if (merger_ != nullptr) std::exchange(merger_, nullptr)->Close();
}

Stream::State Stream::state() const {
  const MutexLock lock(mutex_);
  State state{.phase = stage_ == Stage::kOpening ? v1::PHASE_UNSPECIFIED : phase(),
              .behind = behind_,
              .in_time_order = order_ == Order::kByTime,
              .has_source = !coverage_.covers().empty(),
              .starved = starved_,
              .ending = stage_ == Stage::kEnding,
              .too_slow = absl::IsResourceExhausted(final_status_),
              .failure = final_status_.code(),
              .last_failure = last_failure_};
  for (const Cover& cover : coverage_.covers()) {
    state.backlog_bytes += cover.source->backlog_bytes();
    if (!cover.source->overflowed()) continue;
    state.behind = true;
    state.too_slow = options_.disconnect_when_slow;
  }
  return state;
}

int64_t Stream::held_bytes() const {
  std::vector<std::shared_ptr<const Source>> sources;
  {
    const MutexLock lock(mutex_);
    for (const Cover& cover : coverage_.covers()) sources.push_back(cover.source);
    if (merger_ != nullptr) sources.push_back(merger_);
  }
  int64_t bytes = 0;
  for (const auto& source : sources) bytes += source->held_bytes();
  return bytes;
}

Stream::Step Stream::Next(int64_t now_ns, int64_t wall_ns) {
  const MutexLock lock(mutex_);
  Step step;
  if (after_notice_) return {.response = std::exchange(after_notice_, std::nullopt)};
  if (!behind_ && coverage_.whole() && !trouble_told_) responder_.set_as_of(wall_ns);
  if (topics_as_of_ns_ != 0 && coverage_.settled()) {
    responder_.set_topics_as_of(std::exchange(topics_as_of_ns_, 0));
  }
  while (true) {
    Proceed(now_ns);
    if (responder_.waiting() > 0 && stage_ != Stage::kOpening) {
      step.response = responder_.TakeWaiting(phase(), wall_ns);
      break;
    }
    if (stage_ == Stage::kEnding) {
      step.finish = final_status_;
      return step;
    }
    Response response{.phase = phase()};
    const bool was_behind = behind_;
    const bool took = Gather(response.chunks, now_ns, step) || std::exchange(waited_, false);
    const bool merged = merger_ != nullptr && !response.chunks.empty();
    if (merged) {
      for (const ChunkRef& part : std::exchange(response.chunks, {})) merger_->Add(*part);
      // Parts can come faster than the gateway looks for the largest holder.
      if (merger_->held_bytes() > resources_.held_bytes.limit()) {
        EndLocked(absl::UnavailableError(
            "this snapshot's rows take more memory than --max-row-bytes; ask for less"));
        continue;
      }
    } else if (response.chunks.empty() && took) {
      continue;
    }
    if (now_ns >= ticker_.due_ns() && HoldsRows()) {
      ticker_.OnTick(now_ns);
      for (const Cover& cover : coverage_.covers()) cover.source->Tick();
    }

    if (response.chunks.empty() &&
        (stage_ == Stage::kOpening || now_ns < sent_ns_ + kHeartbeatNs)) {
      step.wake_at_ns = HeartbeatAfter(stage_ == Stage::kOpening ? now_ns : sent_ns_);
      if (HoldsRows()) step.wake_at_ns = std::min(step.wake_at_ns, ticker_.due_ns());
      if (merged) step.wake_at_ns = now_ns;  // Other streams get their turn in between.
      return step;
    }
    CheckAge(response, wall_ns);
    responder_.Complete(response, wall_ns);
    step.response = std::move(response);
    if (waited_ && !was_behind) {
      after_notice_ = std::exchange(
          step.response, Responder::Interject(WaitedNotice(), v1::PHASE_REPLAY, wall_ns));
    }
    Proceed(now_ns);
    const auto drained = [](const Cover& cover) { return cover.source->drained(); };
    if (stage_ == Stage::kStreaming && responder_.waiting() == 0 && !waited_ &&
        std::ranges::all_of(coverage_.covers(), drained)) {
      step.wake_at_ns = HeartbeatAfter(now_ns);
      if (HoldsRows()) step.wake_at_ns = std::clamp(ticker_.due_ns(), now_ns, step.wake_at_ns);
    }
    break;
  }
  sent_ns_ = now_ns;
  return step;
}

void Stream::CheckAge(Response& response, int64_t wall_ns) {
  if (response.phase == v1::PHASE_SNAPSHOT) return;
  int64_t age_ns = 0;
  for (const ChunkRef& chunk : response.chunks) {
    const Times& times = chunk->contents().times;
    if (times.ready_ns != 0) age_ns = std::max(age_ns, wall_ns - times.ready_ns + times.late_by_ns);
  }
  waited_ = age_ns > resources_.max_lag_ns / (waited_ ? 2 : 1);
  if (!waited_) return;
  behind_ = replaying_ = true;
  response.phase = v1::PHASE_REPLAY;
}

v1::Phase Stream::phase() const {
  if (options_.snapshot && !responder_.cursor_sent()) return v1::PHASE_SNAPSHOT;
  return replaying_ ? v1::PHASE_REPLAY : v1::PHASE_LIVE;
}

bool Stream::HoldsRows() const {
  const auto holds_rows = [](const Cover& cover) { return cover.source->holds_rows(); };
  return options_.conflate_ns > 0 && stage_ == Stage::kStreaming &&
         std::ranges::any_of(coverage_.covers(), holds_rows);
}

// It stops at the first event, so that a response has one phase and notices keep their place.
bool Stream::Gather(std::vector<ChunkRef>& chunks, int64_t now_ns, Step& step) {
  int64_t room = options_.response_bytes;
  if (resources_.buffered_bytes.tight()) room = std::min(room, kStreamBytes);
  room -= static_cast<int64_t>(responder_.cursor().changes()) * kBytesPerPosition;
  std::vector<Cover>& covers = coverage_.covers();
  bool took = false;
  ++turn_;
  for (size_t n = 0; n < covers.size(); ++n) {
    Cover& cover = covers[(turn_ + n) % covers.size()];
    const bool opens = stage_ == Stage::kOpening || order_ == Order::kHandingOver;
    if (opens ? cover.opened : stage_ == Stage::kSnapshot && !cover.snapshot) continue;
    const size_t before = chunks.size();
    const std::optional<Event> event = cover.source->Take(room, chunks);
    for (size_t i = before; i < chunks.size(); ++i) {
      if (cover.snapshot && merger_ == nullptr) snapshot_rows_ += chunks[i]->contents().updates;
      unknown_.OnSent(*chunks[i]);
      for (const PartitionPosition& position : chunks[i]->contents().positions) {
        if (coverage_.Covers(*cover.source, *position.partition)) {
          responder_.cursor().Advance(position);
        }
      }
    }
    took |= chunks.size() > before || event.has_value();
    if (event) {
      OnEvent(cover, *event, now_ns, step);
      coverage_.Prune();
      break;
    }
  }
  std::erase_if(chunks, [](const ChunkRef& chunk) { return chunk->contents().updates == 0; });
  // A failure has dropped the merger, and parts must not pass for the whole.
  if (stage_ == Stage::kEnding && phase() == v1::PHASE_SNAPSHOT) chunks.clear();
  return took;
}

void Stream::OnEvent(Cover& cover, const Event& event, int64_t now_ns, Step& step) {
  if (std::holds_alternative<event::Opened>(event)) {
    cover.opened = true;
  } else if (std::holds_alternative<event::Live>(event)) {
    cover.live = true;
    cover.progress.records_left = 0;
  } else if (std::holds_alternative<event::Conflating>(event)) {
    cover.live = false;
    FallBehind("the client reads too slowly; sending only the latest update of each row");
  } else if (const auto* late = std::get_if<event::Late>(&event)) {
    cover.live = false;
    replaying_ = true;
    // Another member is told in any case, for its own client may be live.
    if (options_.relayed) behind_ = false;
    FallBehind(late->reason);
  } else if (const auto* end = std::get_if<event::SnapshotEnd>(&event)) {
    cover.snapshot = false;
    snapshot_end_.rows_evicted |= end->rows_evicted;
    snapshot_end_.complete_since_ns =
        std::max(snapshot_end_.complete_since_ns, end->complete_since_ns);
    if (cover.partitions.empty()) coverage_.Drop(cover, /*completed=*/true);
  } else if (const auto* progress = std::get_if<event::Behind>(&event)) {
    cover.live = false;
    cover.progress = *progress;
    replaying_ = true;
    if (std::exchange(behind_, true) && now_ns < next_progress_ns_) return;
    next_progress_ns_ = now_ns + kHeartbeatNs;
    event::Behind total;
    for (const Cover& one : coverage_.covers()) {
      total.records_done += one.progress.records_done;
      total.records_left += one.progress.records_left;
    }
    responder_.Tell(ProgressNotice(total));
  } else if (const auto* disorder = std::get_if<event::OutOfOrder>(&event)) {
    if (out_of_order_.insert(disorder->partition).second)
      responder_.Tell(OutOfOrderNotice(*disorder));
  } else if (const auto* trouble = std::get_if<event::Trouble>(&event)) {
    cover.trouble = trouble->reason;
  } else {
    OnEnded(cover, std::get<event::Ended>(event), step);
  }
}

void Stream::FallBehind(const std::string& why) {
  if (!std::exchange(behind_, true)) responder_.Tell(MakeNotice(v1::NOTICE_KIND_BEHIND, why));
}

void Stream::OnEnded(Cover& cover, const event::Ended& ended, Step& step) {
  if (cover.snapshot && stage_ == Stage::kSnapshot && ended.reason != event::Ended::kTooLarge) {
    return EndLocked(absl::UnavailableError("the snapshot was cut short (" + ended.detail +
                                            "); ask for it again"));
  }
  coverage_.Drop(cover, ended.reason == event::Ended::kComplete);
  step.wants_plan |= ended.reason != event::Ended::kComplete;
  switch (ended.reason) {
    case event::Ended::kComplete:
      break;
    case event::Ended::kMerged:
      if (ended.began_ns != 0 && resources_.clock.WallNs() - ended.began_ns < resources_.seam_ns) {
        order_ = Order::kHandingOver;
        handed_over_ns_ = resources_.clock.NowNs();
        responder_.Tell(unknown_.Take());
      } else {
        step.wants_check = true;  // For where the log ends now.
      }
      break;
    case event::Ended::kTooLarge:
      return EndLocked(absl::ResourceExhaustedError(ended.detail));
    case event::Ended::kOverflow:
      if (options_.disconnect_when_slow) {
        return EndLocked(absl::ResourceExhaustedError(
            "the client reads too slowly: its outbox is full, or an update has waited for longer "
            "than max_delay; read faster, or resume from the cursor with on_slow set to catch up "
            "or to conflate"));
      }
      replaying_ = true;
      FallBehind(ProgressNotice({}).message());
      break;
    case event::Ended::kSwamped:
      replaying_ = true;
      FallBehind("the gateway was late; catching up at the client's pace, with nothing lost");
      break;
    case event::Ended::kRefused:
      return EndLocked(absl::UnimplementedError(ended.detail));
    case event::Ended::kStarved:
      replaying_ = starved_ = true;
      FallBehind(ended.detail + "; catching up once they have room, with nothing lost");
      break;
    case event::Ended::kTruncated: {
      const auto& [partition, to] = ended.truncated;
      StreamPosition after = responder_.cursor().Get(*partition);
      const int64_t had = std::exchange(after.position, to).next_offset;
      if (to.next_offset >= had) break;
      ++resources_.gaps;
      responder_.TellGap(GapNotice(*partition, v1::GAP_REASON_TRUNCATED, to.next_offset, had),
                         after);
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
  const std::vector<Cover>& covers = coverage_.covers();
  if (stage_ == Stage::kOpening) {
    if (!coverage_.settled()) return;
    stage_ = options_.snapshot ? Stage::kSnapshot : Stage::kStreaming;
    sent_ns_ = now_ns;
    if (behind_) ticker_.Restart(now_ns);
    const v1::Notice subscribed = SubscribedNotice(std::exchange(topics_, {}));
    if (!options_.snapshot_only) responder_.TellFirst(subscribed, !options_.snapshot);
  }
  if (stage_ == Stage::kEnding) return;
  TellTrouble();
  if (stage_ == Stage::kSnapshot) {
    if (std::ranges::any_of(covers, &Cover::snapshot)) return;
    if (merger_ != nullptr) {
      merger_->Merge();
      return coverage_.Add({.source = std::exchange(merger_, nullptr), .snapshot = true});
    }
    stage_ = Stage::kStreaming;
    ticker_.Restart(now_ns);
    if (order_ == Order::kAny) responder_.Tell(unknown_.Take());
    responder_.TellWithCursor(SnapshotEndNotice(snapshot_end_, snapshot_rows_));
    if (options_.snapshot_only) return EndLocked(absl::OkStatus());
  }
  if (options_.bounded) {
    if (!coverage_.whole() || !covers.empty()) return;
    responder_.Tell(unknown_.Take());
    responder_.TellPositions();
    return EndLocked(absl::OkStatus());
  }
  // A partition that has no owner for now is a trouble, as for any live stream.
  const bool caught_up =
      order_ == Order::kHandingOver
          ? coverage_.settled() || now_ns - handed_over_ns_ > resources_.seam_ns
          : order_ == Order::kAny && coverage_.whole() && std::ranges::all_of(covers, &Cover::live);
  if (behind_ && caught_up && !waited_ && responder_.waiting() == 0) {
    if (std::exchange(order_, Order::kAny) != Order::kAny) ticker_.Restart(now_ns);
    behind_ = replaying_ = false;
    responder_.Tell(MakeNotice(v1::NOTICE_KIND_CAUGHT_UP, "caught up; updates are live"));
  }
}

void Stream::TellTrouble() {
  const std::string* reason = nullptr;
  for (const Cover& cover : coverage_.covers()) {
    if (!cover.trouble.empty()) reason = &cover.trouble;
  }
  for (const std::string& trouble : troubles_) {
    if (!trouble.empty()) reason = &trouble;
  }
  // A source that was dropped takes its trouble with it, but that is over only once it is replaced.
  if (trouble_told_ == (reason != nullptr) || (trouble_told_ && !coverage_.settled())) return;
  trouble_told_ = reason != nullptr;
  responder_.Tell(trouble_told_
                      ? MakeNotice(v1::NOTICE_KIND_SOURCE_DOWN, *reason)
                      : MakeNotice(v1::NOTICE_KIND_SOURCE_UP,
                                   "the source is back; the stream goes on where it stopped"));
}

}  // namespace tickgate::dispatch
