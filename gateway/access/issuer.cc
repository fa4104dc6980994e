#include "gateway/access/issuer.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/http_get.h"
#include "base/text.h"
#include "base/values.h"

namespace tickgate::gateway {
namespace {

constexpr int64_t kFileRefreshNs = kSecond;
constexpr int64_t kRefreshNs = 60 * kSecond;
constexpr int64_t kRetryNs = 10 * kSecond;
// Tokens with unknown keys bring a refresh forward twice in a row, and then once in this long.
constexpr int64_t kAskIntervalNs = 3 * kSecond;
// Callers are gRPC's threads, so few may wait, and not for long.
constexpr int kMaxWaiting = 2;
constexpr int64_t kWaitNs = kSecond;

bool MayNeedNewKeys(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsDataLoss(status);  // Some issuers reuse a key's id.
}

}  // namespace

absl::StatusOr<std::unique_ptr<Issuer>> Issuer::Create(const AccessOptions& options) {
  auto issuer = std::make_unique<Issuer>(options);
  if (!options.jwt_keys.empty()) {
    if (absl::Status status = issuer->Refresh(); !status.ok()) return status;
  }
  issuer->loop_.Start("tg-issuer", [self = issuer.get()] { return self->Step(); });
  return issuer;
}

Issuer::~Issuer() {
  stopping_ = true;
  loop_.Stop();
}

absl::StatusOr<std::string> Issuer::Get(const std::string& url) const {
  const std::string where = Printable(url.substr(0, 500));
  if (!CheckUrl(url).ok() || !IsPrivateUrl(url)) {
    return At(where, absl::InvalidArgumentError("keys are read only by https, or on loopback"));
  }
  absl::StatusOr<HttpResponse> response =
      HttpGet({.url = url, .ca = options_.jwt_ca, .cancelled = &stopping_});
  if (!response.ok()) return At(where, response.status());
  if (response->status == 200) return std::move(response->body);
  return absl::UnavailableError(absl::StrCat(where, ": HTTP status ", response->status));
}

absl::StatusOr<std::string> Issuer::ReadKeys() const {
  if (!options_.jwt_keys.empty()) return ReadTextFile(options_.jwt_keys);
  const std::string discovery = absl::StrCat(absl::StripSuffix(options_.jwt_issuer, "/"),
                                             "/.well-known/openid-configuration");
  const absl::StatusOr<std::string> document = Get(discovery);
  if (!document.ok()) return document.status();
  const absl::StatusOr<std::string> url = KeysUrlOf(*document, options_.jwt_issuer);
  return url.ok() ? Get(*url) : At(discovery, url.status());
}

absl::Status Issuer::Refresh() {
  absl::StatusOr<std::string> text = ReadKeys();
  if (!text.ok()) return text.status();
  const std::string where = options_.jwt_keys.empty() ? "its jwks_uri" : options_.jwt_keys;
  if (text_.empty() || *text != text_) {
    absl::StatusOr<KeySet> keys = KeySet::Parse(*text);
    if (!keys.ok()) return At(where, keys.status());
    text_ = *std::move(text);
    const MutexLock lock(mutex_);
    // Even an empty set, as that is how the last key is withdrawn.
    keys_ = std::make_shared<const KeySet>(*std::move(keys));
    changed_ = true;
  }
  if (!keys()->empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      where, ": it has no RSA key of 2048 bits or more, EC key or Ed25519 key for signatures"));
}

absl::Duration Issuer::Step() {
  MutexLock lock(mutex_);
  if (const int64_t left_ns = due_ns_ - MonotonicNs(); left_ns > 0) {
    return absl::Nanoseconds(left_ns);
  }
  lock.Unlock();
  const absl::Status status = Refresh();
  lock.Lock();
  if (!status.ok()) ++failures_;
  LOG_IF(WARNING, !status.ok() && outcome_.ok() && !stopping_)
      << "cannot read the JWT issuer's keys: " << status.message();
  LOG_IF(INFO, status.ok() && !outcome_.ok()) << "the JWT issuer's keys can be read again";
  outcome_ = status;
  ++refreshes_;
  refreshed_.NotifyAll();
  const int64_t pause_ns = status.ok() ? kRefreshNs : kRetryNs;
  due_ns_ = MonotonicNs() + (options_.jwt_keys.empty() ? pause_ns : kFileRefreshNs);
  return absl::ZeroDuration();
}

bool Issuer::AskAgain() {
  const int64_t now_ns = MonotonicNs();
  const MutexLock lock(mutex_);
  if (const int64_t earliest_ns = std::max(now_ns, allowed_ns_); earliest_ns < due_ns_) {
    due_ns_ = earliest_ns;
    allowed_ns_ = std::max(allowed_ns_ + kAskIntervalNs, now_ns);
    loop_.Poke();
  }
  if (due_ns_ > now_ns) return outcome_.ok();
  if (waiting_ == kMaxWaiting || !outcome_.ok()) return false;
  const int64_t seen = refreshes_;
  ++waiting_;
  while (refreshes_ == seen && refreshed_.WaitUntil(mutex_, now_ns + kWaitNs)) {
  }
  --waiting_;
  return refreshes_ != seen && outcome_.ok();
}

std::shared_ptr<const KeySet> Issuer::keys() {
  const MutexLock lock(mutex_);
  return keys_;
}

absl::StatusOr<Jwt> Issuer::Verify(const std::string& token, bool may_ask) {
  const auto verify = [&] {
    return keys()->Verify(token, options_.jwt_issuer, options_.jwt_audience, absl::Now());
  };
  absl::StatusOr<Jwt> jwt = verify();
  bool is_current = true;
  if (may_ask && MayNeedNewKeys(jwt.status())) {
    is_current = AskAgain();
    jwt = verify();
  }
  if (absl::IsNotFound(jwt.status()) && !is_current) {
    return absl::UnavailableError(
        "the JWT names a key that the gateway does not know, and the issuer has not answered; try "
        "again");
  }
  return jwt.ok() ? jwt : absl::UnauthenticatedError(jwt.status().message());
}

}  // namespace tickgate::gateway
