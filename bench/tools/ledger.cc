#include "bench/tools/ledger.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tickgate::bench {

Ledger::Ledger(const Feed& feed, std::vector<int32_t> rows, int64_t first, Terms terms)
    : feed_(&feed), rows_(std::move(rows)), first_(first), terms_(terms) {
  std::ranges::sort(rows_);
}

bool Ledger::Add(int32_t partition, int64_t sequence) {
  if (partition < 0 || sequence < first_) return false;
  const int32_t series = terms_.row_order ? feed_->RowOf(sequence) : partition;
  if (series >= std::ssize(lowest_allowed_)) lowest_allowed_.resize(series + 1, first_);
  if (sequence < lowest_allowed_[series]) return false;
  if (filters() && feed_->LevelOf(sequence) < terms_.least_level) return false;
  if (!rows_.empty() && !std::ranges::binary_search(rows_, feed_->RowOf(sequence))) return false;
  lowest_allowed_[series] = sequence + 1;
  ++received_;
  return true;
}

int64_t Ledger::Owed(std::span<const int64_t> records_by_row) const {
  if (rows_.empty()) return std::reduce(records_by_row.begin(), records_by_row.end());
  int64_t owed = 0;
  for (const int32_t row : rows_) {
    if (row < std::ssize(records_by_row)) owed += records_by_row[row];
  }
  return owed;
}

int64_t Ledger::OwedByLevel(std::span<const int64_t> records_by_level) const {
  return std::reduce(records_by_level.begin() + terms_.least_level, records_by_level.end());
}

void Ledger::Clear() {
  lowest_allowed_.clear();
  received_ = 0;
}

}  // namespace tickgate::bench
