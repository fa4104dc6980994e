// An OCC symbol or an expiry that is accepted says exactly what its text does.
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/time/civil_time.h"
#include "market/encoder.h"
#include "market/intake.h"
#include "market/occ.h"
#include "tests/fuzz/require.h"

namespace tickgate::fuzz {
namespace {

std::string Calendar(int32_t date) {
  return absl::FormatCivilTime(absl::CivilDay(date / 10'000, date / 100 % 100, date % 100));
}

void CheckContract(std::string_view text, const market::Contract& contract) {
  const std::string tail = absl::StrFormat("%06d%c%08d", contract.expiry - 20'000'000,
                                           contract.call ? 'C' : 'P', contract.strike_milli);
  Require(contract.symbol() == absl::StrFormat("%-6s%s", contract.root(), tail));
  const std::string compact = std::string(contract.root()) + tail;
  std::string given(text);
  std::erase(given, ' ');
  Require(given == compact || given.starts_with('.') || given.find_first_of(":-_") != given.npos);
  Require(market::ParseExpiry(Calendar(contract.expiry)) == contract.expiry);
  for (const std::string_view form : {contract.symbol(), std::string_view(compact)}) {
    const std::optional<market::Contract> again = market::ParseOcc(form);
    Require(again && again->padded == contract.padded);
  }
  market::Intake intake("t", {.kind = market::Kind::kOption});
  market::Intake::Record record{.key = text};
  Require(intake.Admit(record, [](const char* /*name*/) { return std::string_view(); }));
  Require(record.key.size() > market::kMaxKeyBytes ||
          market::RouteByKey(market::Kind::kOption, record.key).symbol == contract.root());
}

void Check(std::string_view text) {
  if (const std::optional<market::Contract> contract = market::ParseOcc(text)) {
    CheckContract(text, *contract);
  }
  if (const std::optional<int32_t> date = market::ParseExpiry(text)) {
    Require(text.ends_with(Calendar(*date)));  // Abseil does not pad the year.
  }
}

}  // namespace
}  // namespace tickgate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tickgate::fuzz::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
