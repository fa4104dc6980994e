#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "cli/feed/text_source.h"

namespace tickgate::cli {

// Cuts a stream of JSON objects into payloads, each with its bytes unchanged. They may stand a line
// each, span lines or be the elements of arrays. It checks only what it takes to find their ends,
// and holds one payload at a time.
class PayloadSplitter {
 public:
  static constexpr size_t kMaxPayloadBytes = size_t{16} << 20;

  explicit PayloadSplitter(Source text) : text_(std::move(text)) {}

  // The next payload, which lasts until the next call, or nothing at the end. An error is final.
  absl::StatusOr<std::optional<std::string_view>> Next();
  // Where the last payload began, or the one at fault.
  int64_t line() const { return payload_line_; }

 private:
  // Each takes one byte.
  absl::Status Between(char byte);
  absl::Status Within(char byte);

  const Source text_;
  std::string_view unread_;
  std::string payload_;
  int64_t line_ = 1;
  int64_t payload_line_ = 1;
  char last_byte_ = 0;
  char last_token_ = 0;  // The last byte that was neither white space nor inside a string.
  int depth_ = 0;
  bool in_array_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace tickgate::cli
