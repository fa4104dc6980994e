#include "cli/moment.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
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

}  // namespace tickgate::cli
