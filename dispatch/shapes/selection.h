// Which records a stream wants, and in what shape.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "dispatch/shapes/shape.h"
#include "dispatch/topics/symbol_set.h"
#include "market/occ.h"

namespace tickgate::dispatch {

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

// The symbols that fall to one of `count` streams.
struct SymbolShare {
  bool Has(std::string_view symbol) const {
    const auto* bytes = reinterpret_cast<const Bytef*>(symbol.data());
    return count == 1 || crc32_z(0, bytes, symbol.size()) % count == index;
  }

  uint32_t index = 0;
  uint32_t count = 1;
};

struct Selection {
  static constexpr int64_t kNoStart = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kNoEnd = std::numeric_limits<int64_t>::max();

  SymbolSet symbols;
  SymbolShare share;
  std::optional<OptionFilter> options;
  int64_t start_ns = kNoStart;
  int64_t end_ns = kNoEnd;  // Exclusive.
  Shape shape;

  // Whether it wants this row of one of its symbols. A record with no contract, such as a root's
  // tombstone, passes every option filter.
  bool WantsRow(std::string_view symbol, const market::Contract* contract) const {
    return share.Has(symbol) && (!options || contract == nullptr || options->Passes(*contract));
  }
  bool InWindow(int64_t time_ns) const { return time_ns >= start_ns && time_ns < end_ns; }
  bool bounded() const { return end_ns != kNoEnd; }
  bool has_window() const { return start_ns != kNoStart || bounded(); }
  // Whether conflating it gives the lane's rows. If not, what it wants is not always the latest.
  bool rows_serve() const { return !has_window() && (!shape.filters() || shape.rows_leave()); }
};

}  // namespace tickgate::dispatch
