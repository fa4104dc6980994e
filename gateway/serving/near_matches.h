#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "market/occ.h"

namespace tickgate::gateway {

// Recognises what someone may have meant by some symbols: the same but for case and punctuation
// (BRK.B, "brk b"), one character more, less or changed, or the root of an OCC symbol. A test
// costs the same however many symbols there are.
class NearMatches {
 public:
  void Add(std::string_view symbol) {
    const auto contract = market::ParseOcc(symbol);
    const std::string folded = Fold(contract ? contract->root() : symbol);
    exact_.insert(folded);
    if (folded.size() < kShortest) return;
    for (size_t i = 0; i < folded.size(); ++i) shortened_.insert(Without(folded, i));
  }

  bool IsSame(std::string_view candidate) const { return exact_.contains(Fold(candidate)); }

  bool IsNear(std::string_view candidate) const {
    const std::string folded = Fold(candidate);
    if (exact_.contains(folded) || shortened_.contains(folded)) return true;
    for (size_t i = 0; folded.size() >= kShortest && i < folded.size(); ++i) {
      const std::string shortened = Without(folded, i);
      if (exact_.contains(shortened) || shortened_.contains(shortened)) return true;
    }
    return false;
  }

 private:
  // Below this length, everything is one character from everything else.
  static constexpr size_t kShortest = 4;

  static std::string Fold(std::string_view symbol) {
    std::string folded;
    for (const char c : symbol) {
      if (!absl::ascii_isspace(c) && !absl::ascii_ispunct(c)) folded += absl::ascii_toupper(c);
    }
    return folded;
  }
  static std::string Without(std::string text, size_t i) { return std::move(text.erase(i, 1)); }

  absl::flat_hash_set<std::string> exact_;
  absl::flat_hash_set<std::string> shortened_;
};

}  // namespace tickgate::gateway
