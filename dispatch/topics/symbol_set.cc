#include "dispatch/topics/symbol_set.h"

#include <algorithm>

namespace tickgate::dispatch {

SymbolSet::SymbolSet(std::vector<std::string> symbols, std::vector<std::string> prefixes) {
  std::ranges::sort(prefixes);
  for (std::string& prefix : prefixes) {
    if (!HasPrefixOf(prefix)) prefixes_.push_back(std::move(prefix));
  }
  std::ranges::sort(symbols);
  for (std::string& symbol : symbols) {
    if (!Contains(symbol)) symbols_.push_back(std::move(symbol));
  }
}

bool SymbolSet::HasPrefixOf(std::string_view symbol) const {
  // No prefix covers another, so only the last one that sorts before the symbol can match.
  const auto after = std::ranges::upper_bound(prefixes_, symbol, std::less<>());
  return after != prefixes_.begin() && symbol.starts_with(*std::prev(after));
}

bool SymbolSet::Contains(std::string_view symbol) const {
  return HasPrefixOf(symbol) || std::ranges::binary_search(symbols_, symbol, std::less<>());
}

}  // namespace tickgate::dispatch
