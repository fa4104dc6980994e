// What someone may have meant by a symbol.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "market/occ.h"

namespace tickgate::dispatch {

// In upper case, without spaces or punctuation: what BRK.B and "brk b" have in common.
inline std::string Fold(std::string_view symbol) {
  std::string folded;
  for (const char c : symbol) {
    if (!absl::ascii_isspace(c) && !absl::ascii_ispunct(c)) folded += absl::ascii_toupper(c);
  }
  return folded;
}

// As Fold, but an OCC symbol stands for its root.
inline std::string FoldWanted(std::string_view symbol) {
  const auto contract = market::ParseOcc(symbol);
  return Fold(contract ? contract->root() : symbol);
}

// Below this length everything is one character from everything else, and above that nobody types.
inline constexpr size_t kShortestTypo = 4;
inline constexpr size_t kLongestTypo = 32;

// A folded symbol, and what is left of it without each character. Two symbols are near if they
// have one of these in common: that is one character more, less, changed or moved.
inline std::vector<std::string> Stems(const std::string& folded) {
  std::vector<std::string> stems = {folded};
  if (folded.size() < kShortestTypo || folded.size() > kLongestTypo) return stems;
  for (size_t i = 0; i < folded.size(); ++i) stems.emplace_back(folded).erase(i, 1);
  return stems;
}

}  // namespace tickgate::dispatch
