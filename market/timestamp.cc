#include "market/timestamp.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/civil_time.h"

namespace tickgate::market {
namespace {

constexpr Parsed<int64_t> kUnreadable{
    .problem = "not a time; write epoch nanoseconds, or ISO 8601 with a zone"};
constexpr Parsed<int64_t> kOutOfRange{
    .problem = "outside the years that 64-bit nanoseconds hold; write epoch nanoseconds"};
constexpr Parsed<int64_t> kTooFine{.problem = "finer than a nanosecond; write fewer decimals"};
constexpr Parsed<int64_t> kDateOrEpoch{
    .problem = "could be a date or an epoch time; write ISO 8601 with a zone"};
constexpr Parsed<int64_t> kNoZone{.problem =
                                      "names no time zone; add one, or set the topic's time_zone"};
constexpr Parsed<int64_t> kClockChange{
    .problem = "a local time that a clock change repeats or skips; write it with its UTC offset"};

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr std::string_view kDatabentoNoTime = "18446744073709551615";
constexpr int64_t kDayNs = 86'400 * kNanosPerSecond;

struct Scale {
  int decimals;           // From the unit to nanoseconds.
  int64_t epoch_seconds;  // Where it counts from.
  const char* problem;    // Of a number in this unit, on a topic that does not say so.
};
#define SEEMS(name) "seems to be in the unit " name "; set the topic's time_unit to " name
// In the order of kTimeUnitNames.
constexpr auto kScales = std::to_array<Scale>({
    {9, 0, SEEMS("s")},
    {6, 0, SEEMS("ms")},
    {3, 0, SEEMS("us")},
    {0, 0, SEEMS("ns")},
    {2, -62'135'596'800, SEEMS("dotnet_ticks")},
    {2, -11'644'473'600, SEEMS("filetime")},
    {0, 946'684'800, SEEMS("kdb")},
});
#undef SEEMS

// Takes pieces off the front of a text.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool AtDigit() const { return !rest_.empty() && absl::ascii_isdigit(rest_.front()); }

  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view TakeDigits() {
    const char* const begin = rest_.data();
    while (AtDigit()) rest_.remove_prefix(1);
    return {begin, rest_.data()};
  }

  // Exactly `count` digits; negative if there are fewer.
  int TakeNumber(int count) {
    int value = 0;
    for (; count > 0; --count) {
      if (!AtDigit()) return -1;
      value = value * 10 + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    return value;
  }

 private:
  std::string_view rest_;
};

// The digits of a decimal number without its point, and with zeros to either side.
struct Decimal {
  std::string_view whole;
  std::string_view fraction;

  int64_t size() const { return std::ssize(whole) + std::ssize(fraction); }
  int Digit(int64_t index) const {
    if (index < 0 || index >= size()) return 0;
    return (index < std::ssize(whole) ? whole[index] : fraction[index - whole.size()]) - '0';
  }
  // The index of the first digit from `index` on that is not zero; size() or more if none is.
  int64_t NextNonZero(int64_t index) const {
    while (index < size() && Digit(index) == 0) ++index;
    return index;
  }
  // At most 38 digits.
  absl::int128 Number(int64_t begin, int64_t end) const {
    absl::int128 value = 0;
    for (int64_t index = begin; index < end; ++index) value = value * 10 + Digit(index);
    return value;
  }
};

// The number's first digit that is not zero is at `first`, and its point is before `point`.
Parsed<int64_t> ToNanos(const Decimal& decimal, int64_t first, int64_t point, const Scale& scale) {
  const int64_t end = point + scale.decimals;
  if (end - first > 21) return kOutOfRange;
  const absl::int128 nanos =
      decimal.Number(first, end) + absl::int128(scale.epoch_seconds) * kNanosPerSecond;
  if (nanos < 0 || nanos > std::numeric_limits<int64_t>::max()) return kOutOfRange;
  if (decimal.NextNonZero(std::max(first, end)) < decimal.size()) return kTooFine;
  return {.value = static_cast<int64_t>(nanos)};
}

bool IsWithin(const Parsed<int64_t>& time, int64_t days, int64_t of_ns) {
  return time.value && std::abs(*time.value - of_ns) <= days * kDayNs;
}

// Nothing if `text` is not a number without a sign.
std::optional<Parsed<int64_t>> ParseEpoch(std::string_view text, TimeUnit unit,
                                          int64_t written_ns) {
  Scanner in(text);
  Decimal decimal{.whole = in.TakeDigits()};
  if (decimal.whole.empty()) return std::nullopt;
  if (in.Take('.')) decimal.fraction = in.TakeDigits();
  int64_t point = std::ssize(decimal.whole);
  if (in.Take('e') || in.Take('E')) {
    const bool negative = in.Take('-');
    if (!negative) in.Take('+');
    const Decimal exponent{.whole = in.TakeDigits()};
    if (exponent.size() == 0 || exponent.size() > 4) return std::nullopt;
    point += static_cast<int64_t>(exponent.Number(0, exponent.size())) * (negative ? -1 : 1);
  }
  if (!in.rest().empty()) return std::nullopt;

  const int64_t first = decimal.NextNonZero(0);
  if (first == decimal.size() || text == kDatabentoNoTime) return Parsed<int64_t>{};
  if (unit != TimeUnit::kBySize) {
    return ToNanos(decimal, first, point, kScales[static_cast<size_t>(unit) - 1]);
  }
  const int64_t digits = point - first;
  if (digits == 8 || digits == 12 || digits == 14) {  // YYYYMMDD, perhaps with HHMM or HHMMSS.
    const auto date = static_cast<int32_t>(decimal.Number(first, first + 8));
    if (date >= 19'700'101 && date < 21'000'000 && IsDate(date)) return kDateOrEpoch;
  }
  const size_t by_size = digits <= 11 ? 0 : digits <= 14 ? 1 : digits <= 17 ? 2 : 3;
  const Parsed<int64_t> plain = ToNanos(decimal, first, point, kScales[by_size]);
  // A Kafka time in the 1970s is itself a mistake, and proves nothing.
  if (written_ns < 3'650 * kDayNs || IsWithin(plain, 366, written_ns)) return plain;
  for (const Scale& scale : kScales) {
    if (IsWithin(ToNanos(decimal, first, point, scale), 7, written_ns)) {
      return Parsed<int64_t>{.problem = scale.problem};
    }
  }
  return plain;
}

// "Z", "UTC", "-04:00", "-0400" or "-04", in seconds east of Greenwich.
// Java adds the zone's name in brackets, which the offset makes needless.
std::optional<int> ParseOffset(std::string_view text) {
  if (text.ends_with(']')) text = text.substr(0, text.find('['));
  if (text == "Z" || text == "z" || absl::EqualsIgnoreCase(text, "UTC")) return 0;
  Scanner in(text);
  const bool west = in.Take('-');
  if (!west && !in.Take('+')) return std::nullopt;
  const int hours = in.TakeNumber(2);
  const int minutes = in.Take(':') || in.AtDigit() ? in.TakeNumber(2) : 0;
  if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59 || !in.rest().empty()) {
    return std::nullopt;
  }
  return (hours * 3600 + minutes * 60) * (west ? -1 : 1);
}

// Abseil's parser is not used: it is several times slower, and without a word it rounds, moves leap
// seconds and picks one reading of a repeated local time.
Parsed<int64_t> ParseIso(std::string_view text, const std::optional<absl::TimeZone>& zone) {
  Scanner in(text);
  const int year = in.TakeNumber(4);
  const bool dashes = in.Take('-');
  const int month = in.TakeNumber(2);
  if (in.Take('-') != dashes) return kUnreadable;
  const int day = in.TakeNumber(2);
  if (std::min({year, month, day}) < 0 || !IsDate(year * 10'000 + month * 100 + day)) {
    return kUnreadable;
  }

  int hour = 0;
  int minute = 0;
  int second = 0;
  Decimal decimals;
  std::optional<int> offset;
  if (!in.rest().empty()) {
    if (!in.Take('T') && !in.Take(' ') && !in.Take('t')) return kUnreadable;
    hour = in.TakeNumber(2);
    const bool colons = in.Take(':');
    minute = in.TakeNumber(2);
    if (colons ? in.Take(':') : in.AtDigit()) {
      second = in.TakeNumber(2);
      if (in.Take('.') || in.Take(',')) {
        decimals.fraction = in.TakeDigits();
        if (decimals.size() == 0) return kUnreadable;
      }
    }
    if (std::min({hour, minute, second}) < 0 || hour > 23 || minute > 59 || second > 59) {
      return kUnreadable;
    }
    if (!in.rest().empty()) {
      in.Take(' ');
      offset = ParseOffset(in.rest());
      if (!offset) return kUnreadable;
    }
  }
  if (decimals.NextNonZero(9) < decimals.size()) return kTooFine;

  const absl::CivilSecond civil(year, month, day, hour, minute, second);
  int64_t seconds = 0;
  if (offset) {
    seconds = (civil - absl::CivilSecond(1970)) - *offset;
  } else {
    if (!zone) return kNoZone;
    const absl::TimeZone::TimeInfo local = zone->At(civil);
    if (local.kind != absl::TimeZone::TimeInfo::UNIQUE) return kClockChange;
    seconds = absl::ToUnixSeconds(local.pre);
  }
  int64_t nanos = 0;
  if (__builtin_mul_overflow(seconds, kNanosPerSecond, &nanos) ||
      __builtin_add_overflow(nanos, static_cast<int64_t>(decimals.Number(0, 9)), &nanos)) {
    return kOutOfRange;
  }
  return {.value = nanos};
}

}  // namespace

Parsed<int64_t> ParseTimestamp(std::string_view text, const std::optional<absl::TimeZone>& zone,
                               TimeUnit unit, int64_t written_ns) {
  if (const auto epoch = ParseEpoch(text, unit, written_ns)) return *epoch;
  return ParseIso(text, zone);
}

bool IsDate(int32_t yyyymmdd) {
  if (yyyymmdd < 0 || yyyymmdd > 99'991'231) return false;
  return (std::chrono::year(yyyymmdd / 10'000) / (yyyymmdd / 100 % 100) / (yyyymmdd % 100)).ok();
}

}  // namespace tickgate::market
