#include "base/values.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace tickgate {
namespace {

absl::Status Expected(std::string_view what, std::string_view text) {
  return absl::InvalidArgumentError(absl::StrCat("expected ", what, ", not \"", text, "\""));
}

// Separators count only between groups of three, so that "1,5" is not read as 15.
std::string Ungrouped(std::string_view text) {
  const std::string_view whole = text.substr(0, text.find('.'));
  const std::vector<std::string_view> groups = absl::StrSplit(whole, absl::ByAnyChar(",_"));
  const bool grouped = !groups[0].empty() && groups[0][0] != '0' && groups[0].size() <= 3 &&
                       std::all_of(groups.begin() + 1, groups.end(),
                                   [](std::string_view group) { return group.size() == 3; });
  if (!grouped) return std::string(text);
  return absl::StrCat(absl::StrReplaceAll(whole, {{",", ""}, {"_", ""}}),
                      text.substr(whole.size()));
}

}  // namespace

absl::Status Parse(std::string_view text, std::string& value) {
  value = text;
  return absl::OkStatus();
}

absl::Status Parse(std::string_view text, bool& value) {
  if (absl::EqualsIgnoreCase(text, "on") || absl::EqualsIgnoreCase(text, "off")) {
    value = text.size() == 2;
    return absl::OkStatus();
  }
  return absl::SimpleAtob(text, &value) ? absl::OkStatus() : Expected("true or false", text);
}

absl::Status Parse(std::string_view text, int64_t& value) {
  return absl::SimpleAtoi(Ungrouped(text), &value) && value >= 0
             ? absl::OkStatus()
             : Expected("a whole number that is not negative", text);
}

absl::Status Parse(std::string_view text, int& value) {
  int64_t wide = 0;
  if (absl::Status status = Parse(text, wide); !status.ok()) return status;
  if (wide > std::numeric_limits<int>::max()) return Expected("a smaller number", text);
  value = static_cast<int>(wide);
  return absl::OkStatus();
}

absl::Status Parse(std::string_view text, double& value) {
  return absl::SimpleAtod(Ungrouped(text), &value) && std::isfinite(value)
             ? absl::OkStatus()
             : Expected("a number", text);
}

absl::Status Parse(std::string_view text, absl::Duration& value) {
  const std::string compact = absl::StrReplaceAll(text, {{" ", ""}});
  std::string_view rest = compact;
  double days = 0;
  bool valid = true;
  if (const size_t unit = rest.find('d'); unit != std::string_view::npos) {
    valid = absl::SimpleAtod(rest.substr(0, unit), &days) && std::isfinite(days) && days >= 0;
    rest = unit + 1 == rest.size() ? "0" : rest.substr(unit + 1);
  }
  if (valid && absl::ParseDuration(rest, &value) && value >= absl::ZeroDuration()) {
    value += absl::Hours(24) * days;
    if (value <= absl::Hours(24) * 36'500) return absl::OkStatus();
  }
  return Expected("a duration such as 250ms, 30s, 5m, 2h or 7d", text);
}

absl::Status ParseBytes(std::string_view text, int64_t& value) {
  static const std::map<std::string, double> kUnits = {
      {"", 1},         {"b", 1},        {"kb", 1e3},    {"mb", 1e6},
      {"gb", 1e9},     {"ki", 0x1p10},  {"mi", 0x1p20}, {"gi", 0x1p30},
      {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
  const size_t digits = std::min(text.find_first_not_of("0123456789.,_"), text.size());
  const auto unit =
      kUnits.find(absl::AsciiStrToLower(absl::StripAsciiWhitespace(text.substr(digits))));
  double number = 0;
  if (unit == kUnits.end() || !Parse(text.substr(0, digits), number).ok() ||
      number * unit->second > 0x1p60 || (unit->second == 1 && number != std::floor(number))) {
    return Expected("a size such as 65536, 64KiB, 8MiB or 1GiB", text);
  }
  value = std::llround(number * unit->second);
  return absl::OkStatus();
}

std::string Format(const std::string& value) { return value; }
std::string Format(int value) { return absl::StrCat(value); }
std::string Format(int64_t value) { return absl::StrCat(value); }
std::string Format(double value) { return absl::StrCat(value); }
std::string Format(absl::Duration value) { return absl::FormatDuration(value); }

std::string FormatBytes(int64_t value) {
  constexpr std::array<std::string_view, 4> kUnits = {"", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; unit + 1 < kUnits.size() && value != 0 && value % 1024 == 0; ++unit) value /= 1024;
  return absl::StrCat(value, kUnits[unit]);
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    items.emplace_back(absl::StripAsciiWhitespace(item));
  }
  return items;
}

bool Address::IsLoopback() const {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return absl::EqualsIgnoreCase(host, "localhost");
}

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  Address address{.host = std::string(host)};
  if (colon == std::string_view::npos || host.empty() ||
      host.find_first_of(bracketed ? " /[]" : " /[]:") != std::string_view::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return Expected("HOST:PORT, such as 127.0.0.1:50051", text);
  }
  return address;
}

absl::Status At(std::string_view where, const absl::Status& status) {
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(where, ": ", status.message()));
}

}  // namespace tickgate
