#include "gateway/publish/allowance.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/clock.h"

namespace tickgate::gateway {
namespace {

// That have published within the last second.
constexpr size_t kMaxPrincipals = 10'000;

}  // namespace

absl::Status Allowance::Take(const std::string& principal, int64_t records, int64_t bytes,
                             int64_t now_ns) {
  if (records > rate_) {
    return absl::ResourceExhaustedError(absl::StrCat("the request has ", records,
                                                     " records, and --max-publish-rate allows ",
                                                     rate_, " a second; send fewer at a time"));
  }
  if (bytes > max_bytes_) {
    return absl::ResourceExhaustedError(absl::StrCat("the request takes ", bytes,
                                                     " bytes, and --max-publish-bytes is ",
                                                     max_bytes_, "; send less at a time"));
  }
  const MutexLock lock(mutex_);
  if (bytes_ + bytes > max_bytes_) {
    return absl::ResourceExhaustedError(
        "too much is waiting for Kafka (--max-publish-bytes); try again later");
  }
  if (refilled_ns_.size() >= kMaxPrincipals && !refilled_ns_.contains(principal)) {
    absl::erase_if(refilled_ns_, [now_ns](const auto& entry) { return entry.second <= now_ns; });
    if (refilled_ns_.size() >= kMaxPrincipals) {
      return absl::ResourceExhaustedError(
          absl::StrCat(kMaxPrincipals, " principals are publishing; try again later"));
    }
  }
  int64_t& refilled_ns = refilled_ns_[principal];
  const int64_t next_ns = std::max(refilled_ns, now_ns) + (records * kSecond / rate_);
  if (next_ns > now_ns + kSecond) {
    return absl::ResourceExhaustedError(
        absl::StrCat("over ", rate_, " records a second (--max-publish-rate); try again in ",
                     ((next_ns - now_ns - kSecond) / kMillisecond) + 1, " ms"));
  }
  refilled_ns = next_ns;
  bytes_ += bytes;
  return absl::OkStatus();
}

void Allowance::Return(int64_t bytes) {
  const MutexLock lock(mutex_);
  bytes_ -= bytes;
}

}  // namespace tickgate::gateway
