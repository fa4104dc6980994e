#include "market/occ.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "market/timestamp.h"

namespace tickgate::market {
namespace {

constexpr size_t kRootBytes = 6;
constexpr size_t kTailBytes = 15;  // YYMMDD, C or P, and eight digits of strike.

// Negative unless all of `text` is digits.
int32_t Digits(std::string_view text) {
  int32_t value = 0;
  for (const char c : text) {
    if (c < '0' || c > '9') return -1;
    value = value * 10 + (c - '0');
  }
  return value;
}

bool IsRootChar(char c) { return absl::ascii_isupper(c) || absl::ascii_isdigit(c) || c == '.'; }

std::optional<Contract> ParseStandard(std::string_view text) {
  if (text.size() <= kTailBytes) return std::nullopt;
  const std::string_view tail = text.substr(text.size() - kTailBytes);
  std::string_view root = text.substr(0, text.size() - kTailBytes);
  if (root.size() == kRootBytes + 1 && root.find(' ') == kRootBytes) root.remove_suffix(1);
  if (root.size() > kRootBytes) return std::nullopt;
  while (root.ends_with(' ')) root.remove_suffix(1);
  if (root.empty() || root.front() == '.' || !std::ranges::all_of(root, IsRootChar))
    return std::nullopt;

  const int32_t date = Digits(tail.substr(0, 6));
  Contract contract{
      .call = tail[6] == 'C', .expiry = 20'000'000 + date, .strike_milli = Digits(tail.substr(7))};
  if (date < 0 || !IsDate(contract.expiry) || contract.strike_milli < 0) return std::nullopt;
  if (!contract.call && tail[6] != 'P') return std::nullopt;
  contract.padded.fill(' ');
  root.copy(contract.padded.data(), kRootBytes);
  tail.copy(contract.padded.data() + kRootBytes, kTailBytes);
  return contract;
}

// A root, six digits of date, C or P, and a strike in dollars. An underscore ends the root of the
// form whose date starts with the month.
std::optional<Contract> ParseShort(std::string_view text, bool month_first) {
  const size_t side = text.find_last_not_of("0123456789.");
  const size_t before_date = month_first ? 1 : 0;
  if (side == std::string_view::npos || side < 7 + before_date) return std::nullopt;
  if (month_first && text[side - 7] != '_') return std::nullopt;
  int32_t date = Digits(text.substr(side - 6, 6));
  double strike = 0;
  const std::string_view price = text.substr(side + 1);
  if (date < 0 || (text[side] != 'C' && text[side] != 'P') || !absl::SimpleAtod(price, &strike) ||
      (price.starts_with('0') && !price.starts_with("0."))) {
    return std::nullopt;
  }
  if (month_first) date = (date % 100 * 10'000) + (date / 100);
  return MakeContract(text.substr(0, side - 6 - before_date), 20'000'000 + date, text[side] == 'C',
                      strike);
}

}  // namespace

std::optional<Contract> ParseOcc(std::string_view text) {
  if (text.size() < 10) return std::nullopt;
  if (text.starts_with("O:")) return ParseStandard(text.substr(2));
  if (text.front() == '.' || text.front() == '-') {
    const std::optional<Contract> contract = ParseStandard(text.substr(1));
    return contract ? contract : ParseShort(text.substr(1), /*month_first=*/false);
  }
  const std::optional<Contract> contract = ParseStandard(text);
  return contract ? contract : ParseShort(text, /*month_first=*/true);
}

std::optional<Contract> MakeContract(std::string_view root, int32_t expiry, bool call,
                                     double strike) {
  const double milli = std::round(strike * 1000);
  if (expiry / 1'000'000 != 20 || !(milli >= 0 && milli < 1e8) ||
      std::abs(strike * 1000 - milli) > 1e-6 || root.size() > kRootBytes) {
    return std::nullopt;
  }
  return ParseStandard(absl::StrCat(root, absl::Dec(expiry % 1'000'000, absl::kZeroPad6),
                                    call ? "C" : "P",
                                    absl::Dec(static_cast<int32_t>(milli), absl::kZeroPad8)));
}

std::optional<int32_t> ParseExpiry(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  const int32_t year = Digits(text.substr(0, 4));
  const int32_t month = Digits(text.substr(5, 2));
  const int32_t day = Digits(text.substr(8));
  const int32_t date = year * 10'000 + month * 100 + day;
  if (year < 0 || month < 0 || day < 0 || !IsDate(date)) return std::nullopt;
  return date;
}

}  // namespace tickgate::market
