#include "client/stream.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/log/absl_log.h"
#include "absl/strings/str_cat.h"
#include "client/cursor.h"

namespace tickgate::client {
namespace {

bool IsGap(const v1::Notice& notice) { return notice.kind() == v1::NOTICE_KIND_GAP; }

void MovePast(const v1::Update& update, v1::Cursor& cursor) {
  v1::Position& position =
      (*cursor.mutable_positions())[absl::StrCat(update.topic(), "/", update.partition())];
  position.set_next_offset(update.offset() + 1);
  position.clear_leader_epoch();
  if (update.has_leader_epoch()) position.set_leader_epoch(update.leader_epoch());
}

}  // namespace

void LogWarning(const v1::Notice& notice) {
  const v1::NoticeKind kind = notice.kind();
  if (kind == v1::NOTICE_KIND_UNKNOWN_SYMBOL || kind == v1::NOTICE_KIND_UNKNOWN_FIELD ||
      kind == v1::NOTICE_KIND_SOURCE_DOWN || kind == v1::NOTICE_KIND_OUT_OF_ORDER ||
      kind == v1::NOTICE_KIND_BAD_KAFKA_TIME || notice.rows_evicted()) {
    ABSL_LOG(WARNING) << "tickgate: " << notice.message();
  }
}

absl::StatusOr<Stream> Stream::Open(std::shared_ptr<Gateways> gateways,
                                    v1::SubscribeRequest request, StreamOptions options,
                                    Subscription::Rules rules) {
  if (request.format() == v1::FORMAT_COLUMNS) {
    return absl::InvalidArgumentError("a Stream has no columns; read them from a Subscription");
  }
  if (absl::Status status = LoadCursor(options.resume, request); !status.ok()) return status;
  Stream stream(Subscription(std::move(gateways), std::move(request), rules), std::move(options));
  if (!stream.Receive() && !stream.status_.ok()) return stream.status_;
  return stream;
}

Stream::Stream(Subscription subscription, StreamOptions options)
    : subscription_(std::move(subscription)),
      options_(std::move(options)),
      place_(subscription_.request()) {}

const v1::Update* Stream::Next() {
  status_ = absl::OkStatus();
  for (;;) {
    while (inbox_.empty()) {
      if (!Receive()) return nullptr;
    }
    const v1::SubscribeResponse& head = inbox_.front();
    if (updates_read_ < head.updates_size()) {
      phase_ = head.phase();
      return &head.updates(updates_read_++);
    }
    while (notices_read_ < head.notices_size()) {
      if (!Report(head.notices(notices_read_++))) return nullptr;
    }
    if (head.has_cursor()) place_.mutable_resume()->MergeFrom(head.cursor());
    inbox_.pop_front();
    notices_read_ = updates_read_ = updates_counted_ = 0;
  }
}

std::string Stream::cursor() {
  if (!inbox_.empty() && inbox_.front().phase() != v1::PHASE_SNAPSHOT) {
    while (updates_counted_ < updates_read_) {
      MovePast(inbox_.front().updates(updates_counted_++), *place_.mutable_resume());
    }
  }
  // The place is also past the responses that have no update or gap left to hand over.
  int updates_read = updates_read_;
  int notices_read = notices_read_;
  for (const v1::SubscribeResponse& response : inbox_) {
    const auto& notices = response.notices();
    if (updates_read < response.updates_size() ||
        std::any_of(notices.begin() + notices_read, notices.end(), IsGap)) {
      break;
    }
    if (response.has_cursor()) place_.mutable_resume()->MergeFrom(response.cursor());
    updates_read = notices_read = 0;
  }
  return SaveCursor(place_);
}

bool Stream::Receive() {
  v1::SubscribeResponse response;
  if (!subscription_.Next(response)) {
    status_ = subscription_.status();
    return false;
  }
  if (subscription_.first()) snapshot_.clear();
  if (!subscription_.in_snapshot()) {
    std::ranges::move(snapshot_, std::back_inserter(inbox_));
    snapshot_.clear();
  }
  const bool held = subscription_.in_snapshot() && !response.updates().empty();
  (held ? snapshot_ : inbox_).push_back(std::move(response));
  return true;
}

bool Stream::Report(const v1::Notice& notice) {
  const auto& handler = IsGap(notice) ? options_.on_gap : options_.on_notice;
  if (handler) {
    handler(notice);
  } else if (IsGap(notice)) {
    status_ = absl::DataLossError(absl::StrCat(notice.message(), "; set on_gap to go on"));
  }
  return status_.ok();
}

}  // namespace tickgate::client
