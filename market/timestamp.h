// Times as producers write them, to nanoseconds since the epoch. Nothing passes through a double.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/time/time.h"
#include "market/parsed.h"

namespace tickgate::market {

enum class TimeUnit : uint8_t {
  kBySize,  // Seconds, milliseconds, microseconds or nanoseconds, whichever its size suggests.
  kSeconds,
  kMillis,
  kMicros,
  kNanos,
  kDotnetTicks,
  kFiletime,
  kKdb,
};
// From kSeconds on.
inline constexpr auto kTimeUnitNames =
    std::to_array<std::string_view>({"s", "ms", "us", "ns", "dotnet_ticks", "filetime", "kdb"});

// Takes a number, or ISO 8601. `zone` is for a time that names none. With `written_ns`, the time of
// its record, a number that is over a year from that by its size and within days of it in some unit
// is an error.
Parsed<int64_t> ParseTimestamp(std::string_view text, const std::optional<absl::TimeZone>& zone,
                               TimeUnit unit = TimeUnit::kBySize, int64_t written_ns = 0);

// Whether a number such as 20251028 is a day of the calendar.
bool IsDate(int32_t yyyymmdd);

}  // namespace tickgate::market
