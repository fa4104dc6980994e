#include "market/decoding/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "market/decoding/digits.h"
#include "market/occ.h"
#include "market/timestamp.h"

namespace tickgate::market {
namespace {

constexpr Parsed<double> kNotNumber{.problem = "not a number; write it like 268.81"};
constexpr Parsed<double> kOutOfRange{.problem =
                                         "beyond the range of a double; write it in another unit"};
constexpr Parsed<double> kInexact{
    .problem = "an integer that a double cannot hold exactly; write it in a larger unit"};

constexpr std::string_view kDatabentoNoPrice = "9223372036854775807";
constexpr double kDatabentoNoQuantity = 4'294'967'295;
constexpr double kMaxExactInteger = 9'007'199'254'740'991;

constexpr auto kPutsAndCalls = std::to_array<std::pair<std::string_view, PutOrCall>>({
    {"C", PutOrCall::kCall},
    {"P", PutOrCall::kPut},
    {"CALL", PutOrCall::kCall},
    {"PUT", PutOrCall::kPut},
});

// The words are in upper case.
template <typename T, size_t kCount>
Parsed<T> ReadWord(std::string_view text,
                   const std::array<std::pair<std::string_view, T>, kCount>& words,
                   const char* problem) {
  const auto same = [](char given, char upper) { return absl::ascii_toupper(given) == upper; };
  for (const auto& [word, value] : words) {
    if (std::ranges::equal(text, word, same)) return {.value = value};
  }
  return {.problem = text == "UNSPECIFIED" ? nullptr : problem};
}

// Protobuf's style starts the values of an enum with its name, which has one of these ends.
std::string_view WithoutEnumName(std::string_view text,
                                 std::initializer_list<std::string_view> ends) {
  for (const std::string_view end : ends) {
    if (const size_t at = text.find(end); at != std::string_view::npos) {
      return text.substr(at + end.size());
    }
  }
  return text;
}

// The largest double, float or 64-bit integer, or its opposite, by which vendors mean "not set".
bool IsUnset(double value) {
  const double size = std::abs(value);
  return size >= 1.797e308 || (size >= 3.4028e38 && size <= 3.4029e38) || value == -0x1p63;
}

// The text of a number, without what a string may have around it.
std::string_view NumberText(const Member& member) {
  std::string_view text = absl::StripAsciiWhitespace(member.text);
  if (!text.starts_with("+-")) absl::ConsumePrefix(&text, "+");
  return text;
}

bool IsInteger(std::string_view text) {
  absl::ConsumePrefix(&text, "-");
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

Parsed<double> ParseDouble(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size() || error == std::errc::invalid_argument) return kNotNumber;
  if (error != std::errc()) return kOutOfRange;
  if (!std::isfinite(value)) return {};  // "NaN" and "Infinity" mean in quotes what they do bare.
  return {.value = value};
}

// Gives the double that the same price written with its point would.
Parsed<double> ParseBillionths(std::string_view digits) {
  const Parsed<double> count = ParseDouble(digits);
  if (count.value && std::abs(*count.value) <= kMaxExactInteger) return {*count.value / 1e9};
  return ParseDouble(absl::StrCat(digits, "e-9"));
}

}  // namespace

Parsed<double> ReadNumber(const Member& member) {
  if (member.type == Member::Type::kReal && !IsUnset(member.real)) return {.value = member.real};
  const std::string_view text = NumberText(member);
  const Parsed<double> number = ParseDouble(text);
  if ((number.value && IsUnset(*number.value)) || text == kDatabentoNoPrice) return {};
  if (number.value && std::abs(*number.value) > kMaxExactInteger && IsInteger(text) &&
      absl::StrFormat("%.0f", std::abs(*number.value)) !=
          text.substr(text.find_first_not_of("-0"))) {
    return kInexact;
  }
  return number;
}

Parsed<double> ReadQuantity(const Member& member) {
  const Parsed<double> number = ReadNumber(member);
  return number.value == kDatabentoNoQuantity ? Parsed<double>{} : number;
}

Parsed<double> ReadPrice(const Member& member, PriceFormat format) {
  const std::string_view text = NumberText(member);
  if (text == kDatabentoNoPrice) return {};
  if (format.databento && member.type == Member::Type::kString && IsInteger(text)) {
    return ParseBillionths(text);
  }
  const Parsed<double> number = ReadNumber(member);
  if (!number.value) return number;
  const double price = *number.value / format.scale;
  return std::isfinite(price) ? Parsed<double>{.value = price} : kOutOfRange;
}

Parsed<int64_t> ReadTime(const Member& member, const TopicSettings& settings, int64_t written_ns) {
  if (const int64_t nanos = ReadNineteenDigits(member.text);
      nanos >= kLeastPlainTime && settings.time_unit == TimeUnit::kBySize) {
    return {.value = nanos};
  }
  return ParseTimestamp(NumberText(member), settings.time_zone, settings.time_unit, written_ns);
}

Parsed<Side> ReadSide(const Member& member) {
  return ReadWord(WithoutEnumName(member.text, {"SIDE_"}), kSideWords,
                  "not a side; write B, S or N");
}

Parsed<PutOrCall> ReadPutOrCall(const Member& member) {
  return ReadWord(WithoutEnumName(member.text, {"CALL_", "TYPE_", "RIGHT_"}), kPutsAndCalls,
                  "neither put nor call; write P or C");
}

Parsed<std::string_view> ReadText(const Member& member) {
  if (member.type == Member::Type::kString || member.type == Member::Type::kInteger) {
    return {.value = member.text};
  }
  return {.problem = "not text; write a string"};
}

Parsed<int32_t> ReadExpiry(const Member& member) {
  const std::string_view text = member.text;
  int32_t date = 0;
  if (text.size() == 8 && text.front() != '0' && std::ranges::all_of(text, absl::ascii_isdigit) &&
      absl::SimpleAtoi(text, &date) && IsDate(date)) {
    return {.value = date};
  }
  // A data frame writes a date as its midnight, which is the same day in any zone that it names.
  const std::string_view day = text.substr(0, 10);
  std::string_view rest = text.substr(day.size());
  if (absl::ConsumePrefix(&rest, "T00:00:00") || absl::ConsumePrefix(&rest, " 00:00:00")) {
    absl::ConsumeSuffix(&rest, "Z");
    if (rest.starts_with('.') && rest.find_first_not_of('0', 1) == rest.npos) rest = {};
  }
  const std::optional<int32_t> expiry = rest.empty() ? ParseExpiry(day) : std::nullopt;
  return {.value = expiry, .problem = expiry ? nullptr : "not a date; write YYYY-MM-DD"};
}

}  // namespace tickgate::market
