// An OAUTHBEARER token, and when it expires. Only the brokers verify it.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate::kafka {

inline constexpr size_t kMaxTokenBytes = 64 << 10;
// For a token that does not say when it expires.
inline constexpr absl::Duration kAssumedTokenLife = absl::Minutes(2);

struct BearerToken {
  std::string value;
  absl::Time expiry = absl::InfinitePast();
};

// `text` is one token, with any white space around it. The expiry is a JWT's `exp`, or that of the
// presigned URL which an MSK IAM token encodes, or else kAssumedTokenLife after `now`.
// Fails on other text and on an expired token. The message is a noun phrase that quotes no text.
absl::StatusOr<BearerToken> ParseToken(std::string_view text, absl::Time now);

// `text` without the words that could be tokens or keys: long ones with a digit, other than paths.
std::string HideTokens(std::string_view text);

}  // namespace tickgate::kafka
