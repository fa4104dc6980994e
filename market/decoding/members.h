// What a decoder makes of a payload, whatever its encoding.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "market/spellings.h"

namespace tickgate::market {

struct Member {
  enum class Type : uint8_t {
    kInteger,
    kReal,
    kString,
    kBool,
    kHugeNumber,  // An integer beyond int64, or a number beyond double.
    kNested,      // An object or an array.
  };

  std::string_view name;
  std::string_view text;  // A string's contents; compact JSON for every other type.
  int64_t integer = 0;    // Of a kInteger.
  double real = 0;        // Of a kReal; the nearest to a kInteger.
  Meaning meaning;
  Type type = Type::kString;
  bool taken = false;  // Its value is in the update already.

  bool SameValue(const Member& other) const { return type == other.type && text == other.text; }
};

struct Members {
  enum class Error : uint8_t {
    kNone,
    kNotObject,
    kNotUtf8,
    kTooDeep,
    kSerializedTwice,
    kNoSchema,
    kBadEncoding,
  };

  std::span<Member> list;  // Empty after an error.
  uint32_t named = 0;      // A bit for each slot that the payload names, with or without a value.
  Error error = Error::kNone;
  bool deleted = false;  // The payload says that its row has been, and these were its members.
};

}  // namespace tickgate::market
