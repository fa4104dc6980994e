#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "bench/tools/feed.h"

namespace tickgate::bench {

// How a client's request narrows or reorders the records of its rows.
struct Terms {
  int32_t least_level = 0;  // See Feed::LevelOf.
  bool row_order = false;   // A snapshot and conflation keep order within a row, not a partition.
};

// Checks that one client gets each of its records once and in order. Sequence numbers must rise
// within a partition, which rules out repeats, so the right count means that none is missing.
class Ledger {
 public:
  // The client is owed the records of `rows`, or of all rows if that is empty, from sequence number
  // `first` on. `feed` outlives the ledger.
  Ledger(const Feed& feed, std::vector<int32_t> rows, int64_t first, Terms terms = {});

  // False for a record that is repeated, out of order or not owed.
  [[nodiscard]] bool Add(int32_t partition, int64_t sequence);

  // How many of all the feed's records the client is owed, given their number in each row.
  int64_t Owed(std::span<const int64_t> records_by_row) const;
  // The same under a least level, which only a client of all rows may have, given their number at
  // each level.
  int64_t OwedByLevel(std::span<const int64_t> records_by_level) const;
  bool filters() const { return terms_.least_level > 0; }
  int64_t received() const { return received_; }
  void Clear();

 private:
  const Feed* feed_;
  std::vector<int32_t> rows_;  // Sorted.
  int64_t first_;
  Terms terms_;
  std::vector<int64_t> lowest_allowed_;  // By partition, or by row.
  int64_t received_ = 0;
};

}  // namespace tickgate::bench
