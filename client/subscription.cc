#include "client/subscription.h"

#include <algorithm>
#include <utility>

#include "absl/log/absl_log.h"
#include "absl/time/clock.h"
#include "client/cursor.h"
#include "client/errors.h"

namespace tickgate::client {
namespace {

// For so long a gateway may still count a lost call against the caller's quota.
constexpr absl::Duration kQuotaGrace = absl::Seconds(30);
constexpr absl::Duration kFinitePatience = absl::Seconds(30);

}  // namespace

Subscription::Subscription(std::shared_ptr<Gateways> gateways, v1::SubscribeRequest request,
                           Rules rules)
    : gateways_(std::move(gateways)), request_(std::move(request)), rules_(rules) {
  if (request_.client_name().empty()) request_.set_client_name(gateways_->options().name);
}

bool Subscription::Next(v1::SubscribeResponse& response) {
  while (!ended_) {
    first_ = call_ == nullptr;
    if (first_) {
      auto call = gateways_->Subscribe(request_);
      if (!call.ok()) {
        Recover(call.status(), /*was_open=*/false);
        continue;
      }
      call_ = *std::move(call);
      source_down_since_ = absl::InfiniteFuture();
    }
    if (!call_->Read(response)) {
      Recover(std::exchange(call_, nullptr)->status(), /*was_open=*/true);
    } else if (absl::Status status = Accept(response); !status.ok()) {
      End(std::move(status));
    } else {
      return true;
    }
  }
  return false;
}

bool Subscription::in_snapshot() const {
  return request_.snapshot() && !HasPlace(request_.resume());
}

absl::Status Subscription::Accept(const v1::SubscribeResponse& response) {
  const auto& applied = response.applied();
  if (first_ && rules_.time_order &&
      std::count(applied.begin(), applied.end(), "time_order") == 0) {
    return TooOldError("time_order");
  }
  if (rules_.finite && absl::Now() - source_down_since_ > Patience()) {
    return absl::UnavailableError(source_problem_);
  }
  opened_ = true;
  bool greeting = false;
  for (const v1::Notice& notice : response.notices()) {
    const v1::NoticeKind kind = notice.kind();
    greeting |= kind == v1::NOTICE_KIND_SUBSCRIBED || kind == v1::NOTICE_KIND_CLOSING;
    if (kind == v1::NOTICE_KIND_SOURCE_DOWN) {
      source_down_since_ = std::min(source_down_since_, absl::Now());
      source_problem_ = notice.message();
    } else if (kind == v1::NOTICE_KIND_SOURCE_UP) {
      source_down_since_ = absl::InfiniteFuture();
    } else if (kind == v1::NOTICE_KIND_CAUGHT_UP) {
      rules_.time_order = false;
      if (rules_.finite && !request_.has_end_time()) End(absl::OkStatus());
    }
  }
  // A gateway that accepts and then fails at once has not ended the outage.
  if (!greeting) {
    backoff_ = {};
    renewal_ = {};
    logged_failure_.clear();
  }
  if (response.has_cursor()) request_.mutable_resume()->MergeFrom(response.cursor());
  return absl::OkStatus();
}

void Subscription::Recover(const absl::Status& failure, bool was_open) {
  if (absl::IsUnauthenticated(failure) && opened_) return Renew(failure);
  if (absl::IsUnavailable(failure)) {
    lost_at_ = absl::Now();
    // No token can be tried during an outage, so that does not count against `renew_for`.
    renewal_ = {};
  }
  const bool passing =
      absl::IsUnavailable(failure) ||
      (absl::IsResourceExhausted(failure) && !was_open && absl::Now() < lost_at_ + kQuotaGrace);
  const Options& options = gateways_->options();
  // A gateway that has never answered is more likely a wrong address than an outage.
  const bool known = opened_ || (rules_.wait_for_ready && gateways_->reached());
  if (!passing || backoff_.Failed() >= (known ? Patience() : options.timeout)) return End(failure);
  Report(failure);
  if (!backoff_.Pause(options.stop)) End(StoppedError());
}

void Subscription::Renew(const absl::Status& refusal) {
  lost_at_ = absl::Now();
  const Options& options = gateways_->options();
  absl::Status status = renewal_.Await(options, refusal, options.renew_for);
  if (!status.ok()) return End(std::move(status));
  // An expiry is routine, so it is logged only if the next token is late.
  if (options.on_reconnect || renewal_.late()) Report(refusal);
}

void Subscription::Report(const absl::Status& failure) {
  const Options& options = gateways_->options();
  if (options.on_reconnect) {
    options.on_reconnect(failure);
  } else if (failure.message() != logged_failure_) {
    logged_failure_ = failure.message();
    ABSL_LOG(WARNING) << "tickgate: reconnecting: " << logged_failure_;
  }
}

void Subscription::End(absl::Status status) {
  call_ = nullptr;
  ended_ = true;
  status_ = std::move(status);
}

absl::Duration Subscription::Patience() const {
  const Options& options = gateways_->options();
  if (!rules_.finite) return options.reconnect_for;
  return std::min(options.reconnect_for, std::max(options.timeout, kFinitePatience));
}

}  // namespace tickgate::client
