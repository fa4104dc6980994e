// Times as producers write them, to nanoseconds since the epoch. Nothing passes through a double.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/time/time.h"
#include "market/parsed.h"

namespace tickgate::market {

// Takes an epoch time in s, ms, us or ns, or ISO 8601. `zone` is for a time that names none.
Parsed<int64_t> ParseTimestamp(std::string_view text, const std::optional<absl::TimeZone>& zone);

// Whether a number such as 20251028 is a day of the calendar.
bool IsDate(int32_t yyyymmdd);

}  // namespace tickgate::market
