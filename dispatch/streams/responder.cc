#include "dispatch/streams/responder.h"

#include <algorithm>
#include <utility>

#include "base/wire.h"

namespace tickgate::dispatch {
namespace {

constexpr size_t kNoticeBytesPerResponse = size_t{256} << 10;

// Another member goes on counting how late the updates are, so it is told of their whole delay.
void AppendPhaseAndTime(Response& response, int64_t wall_ns, bool relayed = false) {
  for (const ChunkRef& chunk : response.chunks) {
    const Times& times = chunk->contents().times;
    if (times.ready_ns == 0) continue;
    wall_ns = std::min(wall_ns, times.ready_ns - (relayed ? times.late_by_ns : 0));
  }
  AppendIntField(v1::SubscribeResponse::kPhaseFieldNumber, response.phase, response.tail);
  AppendIntField(v1::SubscribeResponse::kTimeNsFieldNumber, wall_ns, response.tail);
}

}  // namespace

void Responder::PassGaps(std::span<StreamPosition> positions) const {
  for (const Waiting& one : waiting_) {
    if (!one.after_gap) continue;
    const auto found =
        std::ranges::find(positions, one.after_gap->partition, &StreamPosition::partition);
    if (found != positions.end()) *found = *one.after_gap;
  }
}

void Responder::Tell(std::span<const v1::Notice> notices) {
  for (size_t i = 0; i < notices.size(); ++i) {
    if (i == 0 || waiting_.back().notices.size() > kNoticeBytesPerResponse) waiting_.emplace_back();
    AppendBytesField(v1::SubscribeResponse::kNoticesFieldNumber, notices[i].SerializeAsString(),
                     waiting_.back().notices);
  }
}

void Responder::TellFirst(const v1::Notice& notice, bool with_cursor) {
  Tell(notice);
  waiting_.back().whole_cursor = with_cursor;
  std::rotate(waiting_.begin(), waiting_.end() - 1, waiting_.end());
}

void Responder::TellWithCursor(const v1::Notice& notice) {
  Tell(notice);
  waiting_.back().whole_cursor = true;
}

void Responder::TellGap(const v1::Notice& notice, const StreamPosition& after) {
  Tell(notice);
  waiting_.back().after_gap = after;
}

Response Responder::TakeWaiting(v1::Phase phase, int64_t wall_ns) {
  Waiting first = std::move(waiting_.front());
  waiting_.pop_front();
  // Not before now, or a client that was cut off would resume past a gap that it was never told of.
  if (first.after_gap) cursor_.Set(*first.after_gap);
  Response response{.tail = std::move(first.notices), .phase = phase};
  Complete(response, wall_ns, first.whole_cursor);
  return response;
}

Response Responder::Interject(const v1::Notice& notice, v1::Phase phase, int64_t wall_ns) {
  Response response{.phase = phase};
  AppendBytesField(v1::SubscribeResponse::kNoticesFieldNumber, notice.SerializeAsString(),
                   response.tail);
  AppendPhaseAndTime(response, wall_ns);
  return response;
}

void Responder::Complete(Response& response, int64_t wall_ns, bool whole_cursor) {
  AppendPhaseAndTime(response, wall_ns, relayed_);
  for (const std::string& name : std::exchange(applied_, {})) {
    AppendBytesField(v1::SubscribeResponse::kAppliedFieldNumber, name, response.tail);
  }
  if (whole_cursor) cursor_.MarkAllChanged();
  cursor_sent_ |= whole_cursor;
  if (!cursor_sent_) return;
  thread_local std::string fields;
  fields.clear();
  if (whole_cursor) AppendIntField(v1::Cursor::kAllTopicsFieldNumber, all_topics_ ? 1 : 0, fields);
  // These two vouch only for what earlier responses brought, as a client may take part of this one.
  if (all_topics_ && topics_as_of_ns_ > 0 && (whole_cursor || !cursor_.has_unsent())) {
    AppendIntField(v1::Cursor::kTopicsAsOfNsFieldNumber, std::exchange(topics_as_of_ns_, 0),
                   fields);
  }
  const int32_t sent_before = cursor_.sent();
  cursor_.AppendChanges(fields);
  AppendIntField(v1::Cursor::kPositionCountFieldNumber, whole_cursor ? cursor_.sent() : sent_before,
                 fields);
  if (as_of_ns_ > 0) AppendIntField(v1::Cursor::kAsOfNsFieldNumber, as_of_ns_, fields);
  AppendBytesField(v1::SubscribeResponse::kCursorFieldNumber, fields, response.tail);
}

}  // namespace tickgate::dispatch
