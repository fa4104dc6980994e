// OCC option symbols.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tickgate::market {

struct Contract {
  std::array<char, 21> padded{};  // "SPXW  251028C06875000"
  bool call = false;
  int32_t expiry = 0;        // 20251028
  int32_t strike_milli = 0;  // 6875000

  std::string_view symbol() const { return {padded.data(), padded.size()}; }
  std::string_view root() const {
    const std::string_view field = symbol().substr(0, 6);
    return field.substr(0, field.find(' '));
  }
};

// Takes the padded form, the compact one, or one with a single space; and the vendors' forms
// O:SPY270115C00600000, .SPY270115C600, -SPY270115C600 and SPY_011527C600.
std::optional<Contract> ParseOcc(std::string_view text);

// `expiry` is as 20251028. Nothing unless an OCC symbol can hold all of it exactly.
std::optional<Contract> MakeContract(std::string_view root, int32_t expiry, bool call,
                                     double strike);

// "2025-10-28" as 20251028, if it is a date.
std::optional<int32_t> ParseExpiry(std::string_view text);

}  // namespace tickgate::market
