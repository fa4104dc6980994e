// Which records a stream wants, and in what form.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "market/occ.h"

namespace tickgate::dispatch {

enum class Format : uint8_t { kTyped = 0, kRaw = 1 };
inline constexpr size_t kFormatCount = 2;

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

struct OptionFilter {
  int32_t min_expiry = 0;
  int32_t max_expiry = std::numeric_limits<int32_t>::max();
  double min_strike = -std::numeric_limits<double>::infinity();
  double max_strike = std::numeric_limits<double>::infinity();
  std::optional<bool> call;
  absl::flat_hash_set<std::string> contracts;  // Padded. Empty passes any.

  bool Passes(const market::Contract& contract) const {
    const double strike = contract.strike_milli / 1000.0;
    return contract.expiry >= min_expiry && contract.expiry <= max_expiry && strike >= min_strike &&
           strike <= max_strike && (!call || *call == contract.call) &&
           (contracts.empty() || contracts.contains(contract.symbol()));
  }
};

struct Selection {
  static constexpr int64_t kNoStart = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoEnd = std::numeric_limits<int64_t>::max();

  SymbolSet symbols;
  std::optional<OptionFilter> options;
  int64_t start_ns = kNoStart;
  int64_t end_ns = kNoEnd;  // Exclusive.
  Format format = Format::kTyped;

  // A record with no contract, such as a root's tombstone, passes every option filter.
  bool PassesOptions(const market::Contract* contract) const {
    return !options || contract == nullptr || options->Passes(*contract);
  }
  bool InWindow(int64_t time_ns) const { return time_ns >= start_ns && time_ns < end_ns; }
  bool bounded() const { return end_ns != kNoEnd; }
};

}  // namespace tickgate::dispatch
