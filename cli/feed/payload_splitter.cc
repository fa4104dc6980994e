#include "cli/feed/payload_splitter.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace tickgate::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

absl::Status Unclosed() { return absl::InvalidArgumentError("the JSON object is not closed"); }

}  // namespace

absl::StatusOr<std::optional<std::string_view>> PayloadSplitter::Next() {
  payload_.clear();
  while (true) {
    if (depth_ == 0) payload_line_ = line_;
    if (unread_.empty()) {
      const absl::StatusOr<std::string_view> piece = text_();
      if (!piece.ok()) return piece.status();
      if (piece->empty()) break;
      unread_ = *piece;
    }
    const char byte = unread_.front();
    const bool was_within = depth_ > 0;
    if (absl::Status status = was_within ? Within(byte) : Between(byte); !status.ok()) {
      return status;
    }
    if (byte == '\r' || (byte == '\n' && last_byte_ != '\r')) ++line_;
    last_byte_ = byte;
    unread_.remove_prefix(1);
    if (was_within && depth_ == 0) return payload_;
  }
  if (depth_ > 0) return Unclosed();
  if (in_array_) return absl::InvalidArgumentError("the JSON array is not closed");
  return std::nullopt;
}

absl::Status PayloadSplitter::Between(char byte) {
  if (byte == '{') {
    payload_.push_back(byte);
    last_token_ = byte;
    depth_ = 1;
  } else if (byte == (in_array_ ? ']' : '[')) {
    in_array_ = !in_array_;
  } else if (!absl::ascii_isspace(byte) && byte != ',' &&
             // Files joined with cat have a mark at each seam.
             kByteOrderMark.find(byte) == std::string_view::npos) {
    constexpr size_t kExcerptBytes = 40;
    const std::string_view excerpt = unread_.substr(0, kExcerptBytes);
    return absl::InvalidArgumentError(absl::StrCat(
        "expected a JSON object, but found: ", excerpt.substr(0, excerpt.find_first_of("\r\n"))));
  }
  return absl::OkStatus();
}

absl::Status PayloadSplitter::Within(char byte) {
  if (payload_.size() == kMaxPayloadBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the JSON object is larger than ", kMaxPayloadBytes >> 20, " MiB"));
  }
  payload_.push_back(byte);
  if (in_string_) {
    if (byte == '\n' || byte == '\r') return absl::InvalidArgumentError("a string is not closed");
    in_string_ = escaped_ || byte != '"';
    escaped_ = !escaped_ && byte == '\\';
    return absl::OkStatus();
  }
  if (absl::ascii_isspace(byte)) return absl::OkStatus();
  // Where no value can start, this is the next record, and ours was cut short.
  if (byte == '{' && last_token_ != ':' && last_token_ != ',' && last_token_ != '[') {
    return Unclosed();
  }
  in_string_ = byte == '"';
  depth_ += int{byte == '{'} - int{byte == '}'};
  last_token_ = byte;
  return absl::OkStatus();
}

}  // namespace tickgate::cli
