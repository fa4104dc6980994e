// Text that came from outside: showing it safely, guessing what was meant, and reading it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tickgate::gateway {

// One line that cannot command a terminal: control characters, those that change the direction of
// writing, and bytes that are not UTF-8 become escapes such as \x1b.
std::string Printable(std::string_view text);

// A JSON string with its quotes, and as safe as Printable. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);

bool IsUtf8(std::string_view text);

// The candidate that `word` is a misspelling of, or nothing.
std::string Nearest(std::string_view word, std::span<const std::string> candidates);
// "; did you mean X?", or nothing.
std::string DidYouMean(std::string_view word, std::span<const std::string> candidates);

// A file of at most 16 MiB as UTF-8 with LF line ends, whether it was saved so, with a byte order
// mark, as UTF-16 or with CRLF or CR.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// A file that holds one secret, without its line end. Fails if it is empty.
absl::StatusOr<std::string> ReadSecretFile(const std::string& path);

}  // namespace tickgate::gateway
