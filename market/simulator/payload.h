// Writes the simulator's records.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tickgate::market::simulator {

inline constexpr int64_t kSecond = 1'000'000'000;
inline constexpr int64_t kMinute = 60 * kSecond;
inline constexpr int64_t kDay = kMinute * 60 * 24;

// One flat JSON object at a time, whose names and strings need no escapes.
class Payload {
 public:
  Payload& Begin(std::string_view symbol) {
    text_.assign(R"({"symbol":")").append(symbol).push_back('"');
    return *this;
  }

  Payload& Text(std::string_view name, std::string_view value) {
    absl::StrAppend(&text_, ",\"", name, "\":\"", value, "\"");
    return *this;
  }

  Payload& Int(std::string_view name, int64_t value) {
    absl::StrAppend(&text_, ",\"", name, "\":", value);
    return *this;
  }

  Payload& Real(std::string_view name, double value, int decimals = 2) {
    std::array<char, 48> digits{};
    const char* const end =
        std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, decimals).ptr;
    std::string_view number(digits.data(), end);
    if (number.find_first_not_of("-0.") == std::string_view::npos) number = "0.0";
    absl::StrAppend(&text_, ",\"", name, "\":", number);
    return *this;
  }

  // The view lasts until the next Begin.
  std::string_view End() { return text_ += '}'; }

 private:
  std::string text_;
};

}  // namespace tickgate::market::simulator
