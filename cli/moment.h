// Times as they are typed.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate::cli {

// "now"; "10m" or "-10m", ago; "09:30", today; "2025-10-28"; "2025-10-28 09:30:00"; or RFC 3339.
absl::StatusOr<absl::Time> ParseMoment(std::string_view text, absl::Time now, absl::TimeZone zone);

// "0dte" is today in New York, where the options expire, and "7dte" a week later. Other text is
// returned as it is.
absl::StatusOr<std::string> ExpiryDate(const std::string& text, absl::Time now);

}  // namespace tickgate::cli
