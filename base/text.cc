#include "base/text.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tickgate {
namespace {

struct Character {
  char32_t code = 0;
  size_t size = 0;  // Zero where the bytes are not UTF-8.
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {.code = lead, .size = 1};
  const size_t size = std::countl_one(lead);
  if (size > text.size() || !IsUtf8(text.substr(0, size))) return {};
  char32_t code = lead & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) code = (code << 6) | (byte & 0x3F);
  return {.code = code, .size = size};
}

bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x200E || code == 0x200F ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replace, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto [code, size] = FirstCharacter(text);
    if (size == 0 || (size == 1 && IsControl(code))) {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<unsigned char>(text[0]));
    } else if (IsControl(code)) {
      absl::StrAppendFormat(&out, "\\u%04x", static_cast<uint32_t>(code));
    } else {
      out.append(text, 0, size);
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return out;
}

std::string JsonString(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const auto [code, size] = FirstCharacter(text);
    if (size == 0 || IsControl(code)) {
      absl::StrAppendFormat(&out, "\\u%04x", size == 0 ? 0xFFFD : static_cast<uint32_t>(code));
    } else {
      if (code == '"' || code == '\\') out += '\\';
      out.append(text, 0, size);
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return out += '"';
}

bool IsUtf8(std::string_view text) {
  // Keys are short, and nearly always ASCII.
  return std::ranges::all_of(text, absl::ascii_isascii) || simdjson::validate_utf8(text);
}

std::string Nearest(std::string_view word, std::span<const std::string> candidates) {
  const std::string lower = absl::AsciiStrToLower(word);
  std::string nearest;
  size_t limit = word.size() < 6 ? 2 : 3;
  for (const std::string& candidate : candidates) {
    const size_t distance = EditDistance(lower, absl::AsciiStrToLower(candidate));
    if (distance < limit) {
      nearest = candidate;
      limit = distance;
    }
  }
  return nearest;
}

std::string DidYouMean(std::string_view word, std::span<const std::string> candidates) {
  const std::string nearest = Nearest(word, candidates);
  return nearest.empty() ? "" : absl::StrCat("; did you mean ", nearest, "?");
}

}  // namespace tickgate
