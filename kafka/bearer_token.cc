#include "kafka/bearer_token.h"

#include <simdjson.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tickgate::kafka {
namespace {

// librdkafka keeps an expiry in microseconds, which a later one could overflow.
constexpr absl::Duration kLongestLife = absl::Hours(24 * 365);
constexpr size_t kShortestSecret = 20;

// RFC 6750's b64token.
bool IsTokenCharacter(char c) {
  return absl::ascii_isalnum(c) || std::string_view("-._~+/=").find(c) != std::string_view::npos;
}

std::optional<absl::Time> JwtExpiry(std::string_view token) {
  const std::vector<std::string_view> parts = absl::StrSplit(token, '.');
  std::string claims;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[1], &claims)) return std::nullopt;
  simdjson::dom::parser parser;
  double seconds = 0;
  if (parser.parse(claims)["exp"].get(seconds) != simdjson::SUCCESS) return std::nullopt;
  return absl::UnixEpoch() + absl::Seconds(seconds);
}

std::optional<absl::Time> PresignedUrlExpiry(std::string_view token) {
  std::string url;
  if (!absl::WebSafeBase64Unescape(token, &url)) return std::nullopt;
  std::optional<absl::Time> signed_at;
  std::optional<absl::Duration> life;
  for (std::string_view field : absl::StrSplit(url, absl::ByAnyChar("?&"))) {
    if (absl::ConsumePrefix(&field, "X-Amz-Date=")) {
      absl::Time time;
      if (absl::ParseTime("%E4Y%m%dT%H%M%SZ", field, &time, nullptr)) signed_at = time;
    } else if (absl::ConsumePrefix(&field, "X-Amz-Expires=")) {
      if (int64_t seconds = 0; absl::SimpleAtoi(field, &seconds)) life = absl::Seconds(seconds);
    }
  }
  if (!signed_at || !life) return std::nullopt;
  return *signed_at + *life;
}

}  // namespace

absl::StatusOr<BearerToken> ParseToken(std::string_view text, absl::Time now) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return absl::InvalidArgumentError("no token");
  if (text.size() > kMaxTokenBytes || !std::ranges::all_of(text, IsTokenCharacter)) {
    return absl::InvalidArgumentError(
        "text that is not a token; give the token alone, without JSON, quotes or \"Bearer\"");
  }
  std::optional<absl::Time> expiry = JwtExpiry(text);
  if (!expiry) expiry = PresignedUrlExpiry(text);
  if (expiry && *expiry <= now) {
    return absl::InvalidArgumentError(
        absl::StrCat("a token that expired at ",
                     absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", *expiry, absl::UTCTimeZone()),
                     "; renew it, or check this host's clock"));
  }
  return BearerToken{std::string(text),
                     std::min(expiry.value_or(now + kAssumedTokenLife), now + kLongestLife)};
}

std::string HideTokens(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto length = std::ranges::find_if_not(text, IsTokenCharacter) - text.begin();
    const std::string_view word = text.substr(0, std::max<size_t>(length, 1));
    const bool secret = word.size() >= kShortestSecret && !word.starts_with('/') &&
                        std::ranges::any_of(word, absl::ascii_isdigit);
    shown += secret ? "[hidden]" : word;
    text.remove_prefix(word.size());
  }
  return shown;
}

}  // namespace tickgate::kafka
