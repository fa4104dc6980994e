// Text that came from outside: showing it safely, and guessing what was meant.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tickgate {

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

}  // namespace tickgate
