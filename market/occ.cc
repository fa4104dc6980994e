#include "market/occ.h"

#include <algorithm>

#include "absl/strings/ascii.h"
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

}  // namespace

std::optional<Contract> ParseOcc(std::string_view text) {
  if (text.size() <= kTailBytes) return std::nullopt;
  const std::string_view tail = text.substr(text.size() - kTailBytes);
  std::string_view root = text.substr(0, text.size() - kTailBytes);
  if (root.size() == kRootBytes + 1 && root.find(' ') == kRootBytes) root.remove_suffix(1);
  if (root.size() > kRootBytes) return std::nullopt;
  while (root.ends_with(' ')) root.remove_suffix(1);
  if (root.empty() || !std::ranges::all_of(root, IsRootChar)) return std::nullopt;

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
