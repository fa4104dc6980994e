// The client's errors have gRPC's codes, with two differences. Whatever a lost link can look like
// is Unavailable, and Cancelled means only that Options::stop asked for it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tickgate::client {

// Why no connection was made, for a program that wants to name a remedy.
enum class Obstacle : char { kRefused = 'r', kUnresolved = 'u', kNotTls = 't', kOther = 'o' };
std::optional<Obstacle> ObstacleOf(const absl::Status& status);

// The name that a gateway left out of `applied`, if that is what `status` reports.
std::optional<std::string> IgnoredBy(const absl::Status& status);

// The rest is for the library itself.

// The error for a call that gRPC ended with `code`, which is not OK.
absl::Status CallError(std::string_view address, bool connected, absl::StatusCode code,
                       std::string_view message);
absl::Status TooOldError(std::string_view ignored);
absl::Status StoppedError();

}  // namespace tickgate::client
