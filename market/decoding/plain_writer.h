// The short way from a JSON token to a typed field, for values that can mean only one thing.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/base/attributes.h"
#include "base/wire.h"
#include "market/decoding/digits.h"
#include "market/decoding/values.h"
#include "market/spellings.h"

namespace tickgate::market {

// Writes most of a clean record while it is being parsed. What it writes is what a BodyWriter would
// have, and what it declines is left to one.
class PlainWriter {
 public:
  // `wire` is inside the body, and `symbol` is the one that the record is routed under.
  PlainWriter(Wire wire, std::string_view symbol) : wire_(wire), symbol_(symbol) {}

  // Whether `token`, which has no escapes and is padded, has been dealt with. A slot may be offered
  // once.
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool Take(const Meaning& meaning, std::string_view token) {
    if (meaning.plain == Plain::kNumber) {
      const ShortNumber number = ReadShortNumber(token);
      if (number.digits < 0) return false;
      wire_.Double(meaning.slot, number.real());
    } else if (meaning.plain == Plain::kTime) {
      const int64_t nanos = ReadNineteenDigits(token);
      if (nanos < kLeastPlainTime) return false;
      if (meaning.slot == kTsEventSlot) ts_event_ = nanos;
      wire_.Time(meaning.slot, nanos);
    } else if (meaning.plain == Plain::kSide) {
      if (token.size() != 3 || token.front() != '"') return false;
      const Side side = SideOfLetter(token[1]);
      if (side == Side::kUnspecified) return false;
      wire_.Int(meaning.slot, static_cast<int64_t>(side));
    } else if (meaning.plain != Plain::kSymbol || !IsSymbol(token)) {
      return false;
    }
    return Mark(meaning);
  }

  // Likewise, for values that come decoded.
  bool TakeNumber(const Meaning& meaning, double number) {
    if (meaning.plain != Plain::kNumber || !IsPlainNumber(number)) return false;
    wire_.Double(meaning.slot, number);
    return Mark(meaning);
  }
  bool TakeInteger(const Meaning& meaning, int64_t number) {
    if (meaning.plain != Plain::kTime) return TakeNumber(meaning, static_cast<double>(number));
    if (number < kLeastPlainTime) return false;
    if (meaning.slot == kTsEventSlot) ts_event_ = number;
    wire_.Time(meaning.slot, number);
    return Mark(meaning);
  }
  bool TakeText(const Meaning& meaning, std::string_view text) {
    if (meaning.plain == Plain::kSymbol) return text == symbol_ && Mark(meaning);
    if (meaning.plain != Plain::kSide || text.size() != 1) return false;
    const Side side = SideOfLetter(text[0]);
    if (side == Side::kUnspecified) return false;
    wire_.Int(meaning.slot, static_cast<int64_t>(side));
    return Mark(meaning);
  }

  Wire wire() const { return wire_; }
  // A bit per slot.
  uint32_t taken() const { return taken_; }
  int64_t ts_event() const { return ts_event_; }

 private:
  bool Mark(const Meaning& meaning) {
    taken_ |= uint32_t{1} << meaning.slot;
    return true;
  }

  bool IsSymbol(std::string_view token) const {
    if (token.size() != symbol_.size() + 2 || token.front() != '"' || token.back() != '"') {
      return false;
    }
    for (size_t i = 0; i < symbol_.size(); ++i) {  // Too short to be worth a call.
      if (token[i + 1] != symbol_[i]) return false;
    }
    return true;
  }

  Wire wire_;
  std::string_view symbol_;
  uint32_t taken_ = 0;
  int64_t ts_event_ = 0;
};

}  // namespace tickgate::market
