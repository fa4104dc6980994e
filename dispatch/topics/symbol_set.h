#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tickgate::dispatch {

// Holds no symbol twice over: none is listed that a prefix covers.
class SymbolSet {
 public:
  SymbolSet() = default;
  // An empty prefix selects everything, records with no key too.
  SymbolSet(std::vector<std::string> symbols, std::vector<std::string> prefixes);

  bool Contains(std::string_view symbol) const;
  bool all() const { return prefixes_.size() == 1 && prefixes_[0].empty(); }
  // Both are sorted.
  const std::vector<std::string>& symbols() const { return symbols_; }
  const std::vector<std::string>& prefixes() const { return prefixes_; }

 private:
  bool HasPrefixOf(std::string_view symbol) const;

  std::vector<std::string> symbols_;
  std::vector<std::string> prefixes_;
};

}  // namespace tickgate::dispatch
