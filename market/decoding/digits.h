// The two shapes of number that make up most of a feed, read eight digits at a time. A general
// parser goes digit by digit, and mispredicts at each number's end.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "absl/base/attributes.h"

namespace tickgate::market {
namespace digits_internal {

// The first `count` bytes of eight, as digit values behind leading zeros.
inline uint64_t Load(const char* text, size_t count) {
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof(word));
  return (word ^ 0x3030'3030'3030'3030) << (64 - 8 * count);
}

// The top bit of each byte that is no digit, and perhaps of the byte after it.
inline uint64_t NonDigits(uint64_t word) {
  return ((word + 0x7676'7676'7676'7676) | word) & 0x8080'8080'8080'8080;
}

// Joins neighbours into twos, fours and then one eight.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline uint64_t Value(uint64_t word) {
  word = (word * 10 + (word >> 8)) & 0x00FF'00FF'00FF'00FF;
  word = (word * 100 + (word >> 16)) & 0x0000'FFFF'0000'FFFF;
  return (word * 10'000 + (word >> 32)) & 0xFFFF'FFFF;
}

}  // namespace digits_internal

struct ShortNumber {
  int32_t digits = -1;  // Negative if the text has another shape.
  int32_t decimals = 0;

  // Correctly rounded, since both operands are exact.
  double real() const {
    static constexpr std::array<double, 8> kPowers = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
    return decimals == 0 ? digits : digits / kPowers[decimals];
  }
};

// A JSON number of at most eight bytes, with no sign or exponent. Eight bytes must be readable.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline ShortNumber ReadShortNumber(std::string_view text) {
  using namespace digits_internal;  // NOLINT(google-build-using-namespace)
  if (text.empty() || text.size() > 8) return {};
  if (text[0] == '0' ? text.size() > 1 && text[1] != '.' : text[0] == '.') return {};
  const uint64_t word = Load(text.data(), text.size());
  const uint64_t others = NonDigits(word);
  if (others == 0) return {.digits = static_cast<int32_t>(Value(word))};
  const int point = std::countr_zero(others) - 7;  // In bits.
  if ((others & (others - 1)) != 0 || point == 56 || (word >> point & 0xFF) != ('.' ^ '0')) {
    return {};
  }
  const uint64_t before = (uint64_t{1} << point) - 1;
  return {.digits = static_cast<int32_t>(Value((word & before) << 8 | (word & ~before << 8))),
          .decimals = 7 - point / 8};
}

// Nineteen digits that fit in an int64, as a time in nanoseconds does. Negative for any other text.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline int64_t ReadNineteenDigits(std::string_view text) {
  using namespace digits_internal;  // NOLINT(google-build-using-namespace)
  if (text.size() != 19 || text[0] == '0') return -1;
  const uint64_t high = Load(text.data(), 3);
  const uint64_t middle = Load(text.data() + 3, 8);
  const uint64_t low = Load(text.data() + 11, 8);
  if ((NonDigits(high) | NonDigits(middle) | NonDigits(low)) != 0) return -1;
  return static_cast<int64_t>((Value(high) * 100'000'000 + Value(middle)) * 100'000'000 +
                              Value(low));
}

}  // namespace tickgate::market
