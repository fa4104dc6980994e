// A time that is accepted is the one that Abseil, or plain arithmetic, finds in its text.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/time/time.h"
#include "market/timestamp.h"
#include "tests/fuzz/require.h"

namespace tickgate::fuzz {
namespace {

absl::TimeZone NewYork() {
  absl::TimeZone zone;
  Require(absl::LoadTimeZone("America/New_York", &zone));
  return zone;
}

void CheckValue(std::string_view text, int64_t nanos, absl::TimeZone zone) {
  if (double number = 0; absl::SimpleAtod(text, &number)) {
    Require(std::ranges::any_of(std::array{1e9, 1e6, 1e3, 1.0}, [&](double unit) {
      return std::abs(number * unit / static_cast<double>(nanos) - 1) < 1e-14;
    }));
  }
  // Abseil also takes fields of fewer digits, and so splits the form without colons differently.
  if (text.size() >= 19 && text[16] == ':') {
    for (const char* format : {"%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d %H:%M:%E*S"}) {
      if (absl::Time time; absl::ParseTime(format, text, zone, &time, nullptr)) {
        Require(time == absl::FromUnixNanos(nanos));
      }
    }
  }
  const auto iso = absl::FormatTime(absl::FromUnixNanos(nanos), absl::UTCTimeZone());
  Require(market::ParseTimestamp(iso, std::nullopt).value == nanos);
}

void Check(std::string_view text) {
  static const absl::TimeZone kZone = NewYork();
  const market::Parsed<int64_t> local = market::ParseTimestamp(text, kZone);
  const market::Parsed<int64_t> plain = market::ParseTimestamp(text, std::nullopt);
  Require(!local.value || local.problem == nullptr);
  Require(!plain.value || plain.value == local.value);
  if (local.value) CheckValue(text, *local.value, kZone);
}

}  // namespace
}  // namespace tickgate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tickgate::fuzz::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
