#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "gateway/access/jwt.h"
#include "gateway/config/options.h"

namespace tickgate::gateway {

// The issuer of JWTs. A thread of its own keeps its keys current, and the last good ones stay in
// force while it cannot be reached. Thread-safe.
class Issuer {
 public:
  // Fails on a keys file that cannot be read, but not on an issuer that is down.
  static absl::StatusOr<std::unique_ptr<Issuer>> Create(const AccessOptions& options);
  explicit Issuer(AccessOptions options) : options_(std::move(options)) {}
  ~Issuer();

  // Checks all but the expiry. With `may_ask`, it asks the issuer for a key that is not known, at a
  // bounded rate, and may wait a second. Unavailable if it cannot tell; otherwise Unauthenticated.
  absl::StatusOr<Jwt> Verify(const std::string& token, bool may_ask);
  // Whether the keys have changed since the last call.
  bool TakeChange() { return changed_.exchange(false); }
  int64_t failures() const { return failures_; }

 private:
  absl::Duration Step();
  absl::Status Refresh();
  absl::StatusOr<std::string> Get(const std::string& url) const;
  absl::StatusOr<std::string> ReadKeys() const;
  std::shared_ptr<const KeySet> keys();
  // Returns whether the keys are as current as the rate allows.
  bool AskAgain();

  const AccessOptions options_;
  std::atomic<bool> changed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<int64_t> failures_ = 0;
  std::string text_;  // Of the keys in force. The loop's.

  Mutex mutex_;
  CondVar refreshed_;
  std::shared_ptr<const KeySet> keys_ ABSL_GUARDED_BY(mutex_) = std::make_shared<KeySet>();
  absl::Status outcome_ ABSL_GUARDED_BY(mutex_);  // Of the last refresh.
  int64_t refreshes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t due_ns_ ABSL_GUARDED_BY(mutex_) = 0;      // Of the next refresh, or the one under way.
  int64_t allowed_ns_ ABSL_GUARDED_BY(mutex_) = 0;  // The earliest that a token may bring it to.
  int waiting_ ABSL_GUARDED_BY(mutex_) = 0;
  Loop loop_;
};

}  // namespace tickgate::gateway
