#include "cli/moment.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "base/values.h"

namespace tickgate::cli {

absl::StatusOr<absl::Time> ParseMoment(std::string_view text, absl::Time now, absl::TimeZone zone) {
  if (text == "now") return now;
  if (absl::Duration ago; Parse(absl::StripPrefix(text, "-"), ago).ok()) return now - ago;
  std::string full(text);
  if (text.find(':') <= 2) full = absl::StrCat(absl::FormatTime("%Y-%m-%d ", now, zone), text);
  if (full.size() > 10 && full[10] == ' ') full[10] = 'T';
  for (const char* format : {"%E4Y-%m-%d%ET%H:%M:%E*S%Ez", "%E4Y-%m-%d%ET%H:%M%Ez",
                             "%E4Y-%m-%d%ET%H:%M:%E*S", "%E4Y-%m-%d%ET%H:%M", "%E4Y-%m-%d"}) {
    absl::Time time;
    if (absl::ParseTime(format, full, zone, &time, nullptr) && time != absl::InfiniteFuture() &&
        time != absl::InfinitePast()) {
      return time;
    }
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "expected a time such as 10m (ago), 09:30, 2025-10-28 or 2025-10-28T09:30:00Z, not \"", text,
      "\""));
}

absl::StatusOr<std::string> ExpiryDate(const std::string& text, absl::Time now) {
  const std::string lower = absl::AsciiStrToLower(text);
  std::string_view number = lower;
  int days = 0;
  if (!absl::ConsumeSuffix(&number, "dte") || !Parse(number, days).ok()) return text;
  absl::TimeZone new_york;
  if (!absl::LoadTimeZone("America/New_York", &new_york)) {
    return absl::InvalidArgumentError(
        "this host has no time zone America/New_York; give the expiry as YYYY-MM-DD");
  }
  return absl::FormatCivilTime(absl::ToCivilDay(now, new_york) + days);
}

}  // namespace tickgate::cli
