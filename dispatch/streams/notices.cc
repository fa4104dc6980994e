#include "dispatch/streams/notices.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"

namespace tickgate::dispatch {

v1::Notice MakeNotice(v1::NoticeKind kind, std::string message) {
  v1::Notice notice;
  notice.set_kind(kind);
  notice.set_message(std::move(message));
  return notice;
}

v1::Notice SubscribedNotice(std::span<const std::string> topics) {
  v1::Notice notice =
      MakeNotice(v1::NOTICE_KIND_SUBSCRIBED,
                 topics.size() == 1 ? absl::StrCat("subscribed to ", topics[0])
                                    : absl::StrCat("subscribed to ", topics.size(), " topics"));
  notice.mutable_topics()->Add(topics.begin(), topics.end());
  return notice;
}

v1::Notice SnapshotEndNotice(const event::SnapshotEnd& end, int64_t rows) {
  std::string message = absl::StrCat("snapshot of ", rows, rows == 1 ? " row" : " rows");
  if (end.complete_since_ns != 0) {
    absl::StrAppend(
        &message, ", from records since ",
        absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixNanos(end.complete_since_ns),
                         absl::UTCTimeZone()));
  }
  if (end.rows_evicted)
    message += "; the gateway reached its limit on rows, so some may be missing";
  v1::Notice notice = MakeNotice(v1::NOTICE_KIND_SNAPSHOT_END, std::move(message));
  notice.set_rows(rows);
  notice.set_complete_since_ns(end.complete_since_ns);
  notice.set_rows_evicted(end.rows_evicted);
  return notice;
}

v1::Notice ProgressNotice(const event::Behind& progress) {
  if (progress.records_left == 0) {
    return MakeNotice(v1::NOTICE_KIND_BEHIND,
                      "the client reads too slowly; catching up at its pace, with nothing lost");
  }
  v1::Notice notice = MakeNotice(
      v1::NOTICE_KIND_BEHIND, absl::StrCat("reading from Kafka: ", progress.records_done,
                                           " records scanned, ", progress.records_left, " to go"));
  notice.set_records_done(progress.records_done);
  notice.set_records_left(progress.records_left);
  return notice;
}

v1::Notice WaitedNotice() {
  return MakeNotice(v1::NOTICE_KIND_BEHIND,
                    "updates have waited for longer than --max-lag to be sent; they come late");
}

v1::Notice OutOfOrderNotice(const event::OutOfOrder& disorder) {
  const Partition& partition = *disorder.partition;
  v1::Notice notice = MakeNotice(
      v1::NOTICE_KIND_OUT_OF_ORDER,
      absl::StrCat(
          partition.key, ": Kafka time steps back by ",
          absl::FormatDuration(absl::Nanoseconds(disorder.step_back_ns)), " at offset ",
          disorder.offset,
          ", so the replay is not in time order; merge files by time before loading them"));
  notice.set_topic(partition.topic->name());
  notice.set_partition(partition.number);
  notice.set_first_offset(disorder.offset);
  notice.set_step_back_ns(disorder.step_back_ns);
  return notice;
}

v1::Notice GapNotice(const Partition& partition, v1::GapReason reason, int64_t first_offset,
                     int64_t end_offset) {
  const std::string offsets = absl::StrCat("offsets ", first_offset, " to ", end_offset - 1);
  std::string what;
  switch (reason) {
    case v1::GAP_REASON_TRUNCATED:
      what = absl::StrCat("the log was truncated; what was sent of ", offsets, " is void");
      break;
    case v1::GAP_REASON_TOPIC_RECREATED:
      what = absl::StrCat("the topic was deleted; what it held from offset ", first_offset,
                          " on is gone");
      break;
    case v1::GAP_REASON_BEFORE_RETENTION:
      what = absl::StrCat("retention begins after the start time; ", offsets, " are gone");
      break;
    default:
      what = absl::StrCat(offsets, " were deleted from Kafka before they were read");
  }
  v1::Notice notice = MakeNotice(v1::NOTICE_KIND_GAP, absl::StrCat(partition.key, ": ", what));
  notice.set_topic(partition.topic->name());
  notice.set_partition(partition.number);
  notice.set_gap_reason(reason);
  notice.set_first_offset(first_offset);
  notice.set_end_offset(end_offset);
  return notice;
}

namespace {

v1::Notice UnknownNotice(v1::NoticeKind kind, std::string message,
                         std::span<const std::string> suggestions) {
  if (suggestions.empty()) {
    message += " has been seen lately on the selected topics";
  } else {
    const auto quote = [](std::string* out, const std::string& text) { *out += Quote(text); };
    absl::StrAppend(&message, "; did you mean ", absl::StrJoin(suggestions, " or ", quote), "?");
  }
  v1::Notice notice = MakeNotice(kind, std::move(message));
  notice.mutable_suggestions()->Add(suggestions.begin(), suggestions.end());
  return notice;
}

}  // namespace

v1::Notice BadKafkaTimeNotice(const std::string& topic) {
  v1::Notice notice = MakeNotice(v1::NOTICE_KIND_BAD_KAFKA_TIME,
                                 absl::StrCat("records of ", topic, " may be missing: ",
                                              market::FaultAdvice(market::Fault::kBadKafkaTime)));
  notice.set_topic(topic);
  return notice;
}

v1::Notice UnknownSymbolNotice(std::string_view symbol, std::span<const std::string> suggestions,
                               std::string_view why) {
  v1::Notice notice =
      UnknownNotice(v1::NOTICE_KIND_UNKNOWN_SYMBOL, "no symbol " + Quote(symbol), suggestions);
  if (!why.empty()) notice.set_message(absl::StrCat("no row for ", Quote(symbol), ": ", why));
  notice.set_symbol(symbol);
  return notice;
}

v1::Notice UnknownFieldNotice(std::string_view field, std::span<const std::string> suggestions) {
  v1::Notice notice =
      UnknownNotice(v1::NOTICE_KIND_UNKNOWN_FIELD, "no field " + Quote(field), suggestions);
  notice.set_field(field);
  return notice;
}

}  // namespace tickgate::dispatch
