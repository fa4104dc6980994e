#include "market/decoding/frame.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "market/writer_schemas.h"

namespace tickgate::market {
namespace {

std::optional<Frame> Split(std::string_view bytes) {
  if (bytes.empty() || (bytes[0] != '\0' && bytes[0] != '\1')) return std::nullopt;
  const size_t size = bytes[0] == '\0' ? 4 : 16;
  if (bytes.size() <= size) return std::nullopt;
  return Frame{.id = bytes.substr(1, size), .body = bytes.substr(1 + size)};
}

std::string_view HeaderOf(std::string_view folded) {
  return folded.substr(kHeaderMark.size() + 1, static_cast<uint8_t>(folded[kHeaderMark.size()]));
}

}  // namespace

bool Frame::HoldsJson() const {
  const std::string_view text = absl::StripAsciiWhitespace(body);
  if (!text.starts_with('{') || !text.ends_with('}')) return false;
  const char first = absl::StripLeadingAsciiWhitespace(text.substr(1)).front();
  return first == '"' || first == '}';
}

void FoldHeader(std::string_view header, std::string_view value, std::string& out) {
  out.assign(kHeaderMark).append(1, static_cast<char>(header.size())).append(header).append(value);
}

std::string_view WithoutHeader(std::string_view value) {
  if (!HasFoldedHeader(value)) return value;
  return value.substr(kHeaderMark.size() + 1 + HeaderOf(value).size());
}

std::optional<Frame> FindFrame(std::string_view value) {
  if (!HasFoldedHeader(value)) return Split(value);
  const std::optional<Frame> header = Split(HeaderOf(value));
  if (!header) return std::nullopt;
  return Frame{.id = header->id, .body = WithoutHeader(value), .indexes = header->body};
}

std::string SchemaIdText(std::string_view id) {
  if (id.size() == 4) {
    uint32_t number = 0;
    for (const char byte : id) number = number << 8 | static_cast<uint8_t>(byte);
    return absl::StrCat(number);
  }
  std::string text = absl::BytesToHexString(id);
  for (const size_t at : {20, 16, 12, 8}) text.insert(std::min(at, text.size()), 1, '-');
  return text;
}

}  // namespace tickgate::market
