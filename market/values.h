// From a member to the value of a typed field. The usual forms are inline; the rest are not.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/time/time.h"
#include "market/json_reader.h"
#include "market/parsed.h"
#include "market/timestamp.h"

namespace tickgate::market {

// The numbers are those of v1::Side and v1::PutOrCall.
enum class Side : uint8_t { kUnspecified = 0, kBuy = 1, kSell = 2, kNone = 3 };
enum class PutOrCall : uint8_t { kPut = 1, kCall = 2 };

struct PriceFormat {
  double scale = 1;
  bool databento = false;  // The record has `rtype`, so a string of digits counts billionths.
};

// Whether `real` needs no second look, whatever field it is for.
inline bool IsPlainNumber(const Member& member) {
  constexpr double kLimit = 4'294'967'295;  // The least of Databento's marks for "no value".
  return member.type <= Member::Type::kReal && std::abs(member.real) < kLimit;
}

inline bool IsPlainTime(const Member& member) {
  return member.type == Member::Type::kInteger && member.integer >= kMinEpochNanos;
}

Parsed<double> ReadNumber(const Member& member);
Parsed<double> ReadQuantity(const Member& member);
Parsed<double> ReadPrice(const Member& member, PriceFormat format);
Parsed<int64_t> ReadTime(const Member& member, const std::optional<absl::TimeZone>& zone);
Parsed<Side> ReadSide(const Member& member);
Parsed<PutOrCall> ReadPutOrCall(const Member& member);
Parsed<std::string_view> ReadText(const Member& member);
// As a number such as 20251028.
Parsed<int32_t> ReadExpiry(const Member& member);

}  // namespace tickgate::market
