// The file that says who may call and what they may have. It holds no secret.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "gateway/access/jwt.h"
#include "gateway/access/principal.h"

namespace tickgate::gateway {

// A principal, and how it is recognised: by exactly one of the other members.
struct Grant {
  Principal principal{.is_operator = false, .is_member = false};
  std::string sha256;       // Of the token, in lower-case hexadecimal.
  std::string certificate;  // The name in a verified client certificate.
  Claims claims;            // A JWT must have them all.

  bool operator==(const Grant&) const = default;
};

// 256 random bits, as text.
absl::StatusOr<std::string> NewToken();
std::string HashToken(std::string_view token);

// A date, or a date and a time as in RFC 3339. It is in UTC unless it has an offset.
absl::Status ParseExpiry(std::string_view text, absl::Time& time);

// `path` is for errors, which give the line.
absl::StatusOr<std::vector<Grant>> ParseGrants(const std::string& text, const std::string& path);

// Both replace the file in one step, keep its comments, and are safe to run at the same time.
// AddGrant makes the file if there is none.
absl::Status AddGrant(const std::string& path, const Grant& grant);
absl::Status RemoveGrant(const std::string& path, std::string_view name);

}  // namespace tickgate::gateway
