// From a member to the value of a typed field. The usual forms are inline; the rest are not.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "market/decoding/members.h"
#include "market/parsed.h"
#include "market/topic.h"

namespace tickgate::market {

// The numbers are those of v1::Side and v1::PutOrCall.
enum class Side : uint8_t { kUnspecified = 0, kBuy = 1, kSell = 2, kNone = 3 };
enum class PutOrCall : uint8_t { kPut = 1, kCall = 2 };

inline constexpr auto kSideWords = std::to_array<std::pair<std::string_view, Side>>({
    {"B", Side::kBuy},
    {"A", Side::kSell},
    {"N", Side::kNone},
    {"S", Side::kSell},
    {"BUY", Side::kBuy},
    {"SELL", Side::kSell},
    {"BUY_IMBALANCE", Side::kBuy},
    {"SELL_IMBALANCE", Side::kSell},
    {"NO_AGGRESSOR", Side::kNone},
    {"NO_IMBALANCE", Side::kNone},
    {"NONE", Side::kNone},
});

// Of a capital letter. By a table, since no branch predictor knows who buys next.
inline Side SideOfLetter(char letter) {
  static constexpr auto kSides = [] {
    std::array<Side, 256> sides{};
    for (const auto& [word, side] : kSideWords) {
      if (word.size() == 1) sides[word[0]] = side;
    }
    return sides;
  }();
  return kSides[static_cast<unsigned char>(letter)];
}

struct PriceFormat {
  double scale = 1;
  bool databento = false;  // The record has `rtype`, so a string of digits counts billionths.
};

// Whether it needs no second look, whatever field it is for.
inline bool IsPlainNumber(double number) {
  constexpr double kLimit = 4'294'967'295;  // The least of Databento's marks for "no value".
  return std::abs(number) < kLimit;
}
inline bool IsPlainNumber(const Member& member) {
  return member.type <= Member::Type::kReal && IsPlainNumber(member.real);
}
// From 2011 on, nanoseconds since the epoch are larger than the present in any other unit.
inline constexpr int64_t kLeastPlainTime = 1'300'000'000'000'000'000;

Parsed<double> ReadNumber(const Member& member);
Parsed<double> ReadQuantity(const Member& member);
Parsed<double> ReadPrice(const Member& member, PriceFormat format);
// `written_ns` is the record's Kafka time.
Parsed<int64_t> ReadTime(const Member& member, const TopicSettings& settings, int64_t written_ns);
Parsed<Side> ReadSide(const Member& member);
Parsed<PutOrCall> ReadPutOrCall(const Member& member);
Parsed<std::string_view> ReadText(const Member& member);
// As a number such as 20251028.
Parsed<int32_t> ReadExpiry(const Member& member);

}  // namespace tickgate::market
