#include "gateway/group/relay_source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/wire.h"

namespace tickgate::gateway {
namespace {

namespace event = dispatch::event;

constexpr int64_t kQueueBytes = int64_t{1} << 20;
constexpr int kQueueResponses = 1'024;
constexpr int64_t kTellOfSilenceNs = 2'200 * kMillisecond;
constexpr int64_t kPromptNs = 100 * kMillisecond;
constexpr int64_t kGiveUpNs = 4 * kSecond;

kafka::Position FromProto(const v1::Position& position) {
  return {position.next_offset(),
          position.has_leader_epoch() ? position.leader_epoch() : kafka::kNoEpoch};
}

}  // namespace

RelaySource::RelaySource(const Setup& setup, Executor& tasks, dispatch::Resources& resources)
    : address_(setup.address),
      needed_(setup.applied),
      starts_behind_(std::ranges::any_of(setup.positions, &dispatch::StreamPosition::fixed)),
      wake_(setup.wake),
      tasks_(tasks),
      resources_(resources),
      heard_ns_(tasks_.NowNs()) {
  for (const dispatch::StreamPosition& start : setup.positions)
    starts_[start.partition->key] = start;
}

std::shared_ptr<RelaySource> RelaySource::Start(Setup setup, Peers& peers, Executor& tasks,
                                                dispatch::Resources& resources) {
  auto source = std::make_shared<RelaySource>(setup, tasks, resources);
  internal::v1::SubscribeRequest request;
  *request.mutable_request() = std::move(setup.request);
  request.set_rows_leave(setup.rows_leave);
  request.mutable_request()->clear_topics();
  request.mutable_request()->clear_resume();
  for (const dispatch::StreamPosition& start : setup.positions) {
    request.add_partitions(start.partition->key);
    if (!start.fixed()) continue;
    v1::Position& position =
        (*request.mutable_request()->mutable_resume()->mutable_positions())[start.partition->key];
    position.set_next_offset(start.position.next_offset);
    if (start.position.epoch >= 0) position.set_leader_epoch(start.position.epoch);
    position.set_topic_id(start.topic_id);
  }
  const std::shared_ptr<PeerCall> call = peers.Subscribe(setup.address, request, source);
  MutexLock lock(source->mutex_);
  source->call_ = call;
  const bool ended = source->ended_;
  lock.Unlock();
  if (ended) call->Cancel();
  return source;
}

bool RelaySource::IsFull() const {
  const bool tight = resources_.buffered_bytes.tight();
  return outbox_.bytes() >= (tight ? 1 : kQueueBytes) || queued_responses_ >= kQueueResponses;
}

std::optional<dispatch::Event> RelaySource::Take(int64_t& room,
                                                 std::vector<dispatch::ChunkRef>& out) {
  const MutexLock lock(mutex_);
  std::optional<dispatch::Event> event = outbox_.Take(room, out);
  if (outbox_.empty()) queued_responses_ = 0;
  if (paused_ && !IsFull()) {
    paused_ = false;
    const int64_t now_ns = tasks_.NowNs();
    held_up_ns_ += now_ns - std::exchange(heard_ns_, now_ns);
    tasks_.Post([call = call_] {
      if (const auto alive = call.lock()) alive->Resume();
    });
  }
  return event;
}

void RelaySource::Close() {
  const MutexLock lock(mutex_);
  End({});
  outbox_.Clear();
}

int64_t RelaySource::backlog_bytes() const {
  const MutexLock lock(mutex_);
  return outbox_.bytes();
}

bool RelaySource::opened() const {
  const MutexLock lock(mutex_);
  return opened_;
}

bool RelaySource::ended() const {
  const MutexLock lock(mutex_);
  return ended_;
}

void RelaySource::End(event::Ended ended) {
  if (std::exchange(ended_, true)) return;
  outbox_.Push(std::move(ended));
  tasks_.Post([call = call_] {
    if (const auto alive = call.lock()) alive->Cancel();
  });
}

void RelaySource::CheckSilence(int64_t now_ns) {
  {
    const MutexLock lock(mutex_);
    if (ended_ || paused_ || now_ns - heard_ns_ < kTellOfSilenceNs) return;
    const std::string reason = absl::StrCat("member ", address_, " does not answer");
    if (!std::exchange(silent_, true)) outbox_.Push(event::Trouble{reason});
    if (now_ns - heard_ns_ >= kGiveUpNs) End({.detail = reason});
  }
  wake_(false);
}

void RelaySource::OnEnd(const absl::Status& status) {
  {
    const MutexLock lock(mutex_);
    event::Ended ended{.detail = absl::StrCat("member ", address_, ": ", status.message())};
    if (opened_ && absl::IsResourceExhausted(status)) {
      // To the owner we are the slow client, also when it was this gateway that did not read.
      const bool our_fault = late_by_ns_ > kPromptNs && held_up_ns_ < late_by_ns_ / 2;
      ended.reason = our_fault ? event::Ended::kSwamped : event::Ended::kOverflow;
    }
    End(std::move(ended));
  }
  wake_(false);
}

bool RelaySource::OnResponse(std::string response) {
  MutexLock lock(mutex_);
  if (ended_) return true;
  heard_ns_ = tasks_.NowNs();
  if (std::exchange(silent_, false)) outbox_.Push(event::Trouble{owners_trouble_});
  Translate(std::move(response));
  if (outbox_.empty()) return true;
  ++queued_responses_;
  const bool paused = paused_ = IsFull();
  lock.Unlock();
  wake_(true);
  return !paused;
}

void RelaySource::Translate(std::string response) {
  dispatch::Chunk::Contents contents;
  std::string_view rest = response;  // A gateway writes the updates first.
  WireReader reader(rest);
  for (WireField field;
       reader.Next(field) && field.number == v1::SubscribeResponse::kUpdatesFieldNumber;
       rest = reader.rest()) {
    ++contents.updates;
  }
  v1::SubscribeResponse tail;
  if (!tail.ParseFromString(rest) || tail.updates_size() > 0) {
    End({.detail = absl::StrCat("member ", address_, " sent a response that cannot be read")});
    return;
  }
  response.resize(response.size() - rest.size());
  contents.bytes = std::move(response);
  contents.times = TimesOf(tail);
  late_by_ns_ = resources_.clock.WallNs() - contents.times.ready_ns;
  if (late_by_ns_ <= kPromptNs) held_up_ns_ = 0;

  const bool is_gap =
      std::ranges::count(tail.notices(), v1::NOTICE_KIND_GAP, &v1::Notice::kind) > 0;
  for (const auto& [key, position] : tail.cursor().positions()) {
    const auto found = starts_.find(key);
    if (found == starts_.end() || is_gap) continue;
    const dispatch::StreamPosition& start = found->second;
    if (position.topic_id() != start.topic_id) {
      End({.detail = absl::StrCat("member ", address_, " has another ", key)});
      return;
    }
    // The stream may still owe its client a gap before the position that it asked for.
    if (opened_ || !start.fixed())
      contents.positions.push_back({start.partition, FromProto(position)});
  }
  if (contents.updates > 0 || !contents.positions.empty()) {
    auto chunk = std::make_shared<dispatch::Chunk>(std::move(contents), resources_.buffered_bytes);
    // A snapshot could not go on from a cursor, and its parts leave the buffers at once.
    if (tail.phase() != v1::PHASE_SNAPSHOT && !resources_.MayKeep(chunk->weight())) {
      return End(dispatch::Starved());
    }
    outbox_.Push(std::move(chunk));
  }
  for (const v1::Notice& notice : tail.notices()) OnNotice(notice, tail);
}

dispatch::Times RelaySource::TimesOf(const v1::SubscribeResponse& tail) {
  const int64_t wall_ns = resources_.clock.WallNs();
  if (tail.time_ns() <= 0) return {.ready_ns = wall_ns};  // An older member gives none.
  if (!opened_) clock_offset_ns_ = std::max<int64_t>(asked_wall_ns_ - tail.time_ns(), 0);
  clock_offset_ns_ = std::min(clock_offset_ns_, wall_ns - tail.time_ns());
  return {.ready_ns = tail.time_ns() + clock_offset_ns_};
}

void RelaySource::OnNotice(const v1::Notice& notice, const v1::SubscribeResponse& tail) {
  const v1::Cursor& cursor = tail.cursor();
  switch (notice.kind()) {
    case v1::NOTICE_KIND_SUBSCRIBED:
      for (const std::string& name : needed_) {
        if (std::ranges::count(tail.applied(), name) > 0) continue;
        return End(
            {event::Ended::kRefused, absl::StrCat("member ", address_, " is too old to honour ",
                                                  name, "; upgrade it, or leave that out")});
      }
      opened_ = true;
      outbox_.Push(event::Opened{});
      if (!starts_behind_ && !cursor.positions().empty()) outbox_.Push(event::Live{});
      break;
    case v1::NOTICE_KIND_SNAPSHOT_END:
      outbox_.Push(event::SnapshotEnd{notice.complete_since_ns(), notice.rows_evicted()});
      [[fallthrough]];
    case v1::NOTICE_KIND_CAUGHT_UP:
      outbox_.Push(event::Live{});
      break;
    case v1::NOTICE_KIND_BEHIND:
      if (notice.records_left() > 0) {
        outbox_.Push(event::Behind{notice.records_done(), notice.records_left()});
      } else if (tail.phase() == v1::PHASE_LIVE) {
        outbox_.Push(event::Conflating{});
      } else {
        outbox_.Push(event::Late{notice.message()});
      }
      break;
    case v1::NOTICE_KIND_SOURCE_DOWN:
      owners_trouble_ = absl::StrCat("member ", address_, ": ", notice.message());
      outbox_.Push(event::Trouble{owners_trouble_});
      break;
    case v1::NOTICE_KIND_SOURCE_UP:
      owners_trouble_.clear();
      outbox_.Push(event::Trouble{});
      break;
    case v1::NOTICE_KIND_GAP: {
      // This gateway finds any other gap for itself, when it checks the stream's positions.
      const auto start = starts_.find(absl::StrCat(notice.topic(), "/", notice.partition()));
      if (notice.gap_reason() == v1::GAP_REASON_TRUNCATED && start != starts_.end() &&
          cursor.positions().contains(start->first)) {
        End({.reason = event::Ended::kTruncated,
             .truncated = {start->second.partition,
                           FromProto(cursor.positions().at(start->first))}});
      } else {
        End({.detail = notice.message()});
      }
      break;
    }
    default:
      break;
  }
}

}  // namespace tickgate::gateway
