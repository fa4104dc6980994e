// From a payload to a flat list of its members. The only user of simdjson.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "market/spellings.h"

namespace tickgate::market {

class PlainWriter;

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
  enum class Error : uint8_t { kNone, kNotObject, kNotUtf8, kTooDeep };

  std::span<Member> list;  // Empty after an error.
  Error error = Error::kNone;
};

// Checks every byte of a payload, allowing only a BOM and bare NaN and Infinity beyond JSON.
// Members with no value are left out, and those in the header and levels slots are replaced by
// their own. All text is valid UTF-8. One thread uses it.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();

  // `payload` is padded. The result lasts until the next call, and no longer than `payload`.
  // Members that `plain` takes are left out too. If any is, no other claims its slot.
  Members Read(std::string_view payload, const Spellings& spellings, int max_depth,
               PlainWriter* plain = nullptr);

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

// Appends `text` in quotes, with no more escapes than JSON requires.
void AppendJsonString(std::string_view text, std::string& out);

}  // namespace tickgate::market
