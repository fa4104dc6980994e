// From a payload to a flat list of its members.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "market/decoding/members.h"
#include "market/spellings.h"

namespace tickgate::market {

class PlainWriter;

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
