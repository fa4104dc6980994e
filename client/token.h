// Where a client's bearer token comes from, and its patience when a gateway refuses one.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "client/backoff.h"
#include "client/options.h"

namespace tickgate::client {

// Checks the token options and applies their defaults. Afterwards `token` is set, and is empty if
// there is no fixed token. `token_function` is set if, and only if, the token can be renewed.
absl::Status ResolveToken(Options& options);
bool HasToken(const Options& resolved);

// Thread-safe. No error of its own quotes a token.
class TokenSource {
 public:
  // `options` have been resolved, and outlive this.
  explicit TokenSource(const Options& options) : options_(options) {}

  // For one attempt. Empty if the client has no token, and Unauthenticated if it cannot get one.
  absl::StatusOr<std::string> Fetch();
  void NoteAccepted();
  // How long a new call that is refused is worth trying again.
  absl::Duration Grace();

 private:
  const Options& options_;
  Mutex mutex_;
  std::string last_ ABSL_GUARDED_BY(mutex_);
  bool accepted_ ABSL_GUARDED_BY(mutex_) = false;
};

// The attempts to get one refused token replaced, which begin with the first refusal.
class Renewal {
 public:
  // OK if the call is to be made again, and otherwise the error to end it with. A token that can be
  // renewed is tried again at once, and then after pauses until `patience` has passed.
  absl::Status Await(const Options& options, const absl::Status& refusal, absl::Duration patience);
  // Whether a fresh token has failed too.
  bool late() const { return refusals_ > 1; }

 private:
  Backoff backoff_{absl::Milliseconds(500)};
  int refusals_ = 0;
};

}  // namespace tickgate::client
