#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "dispatch/catalog.h"
#include "dispatch/resources.h"
#include "dispatch/row.h"
#include "dispatch/selection.h"

namespace tickgate::dispatch {

struct SymbolSummary {
  int64_t rows = 0;
  int64_t last_time_ns = 0;
};

// One partition's rows, and the offsets between which each symbol was seen. Not thread-safe, but
// a row that has been handed out never changes.
class PartitionRows {
 public:
  // Records will be applied from the image's position on.
  PartitionRows(const Partition& partition, const PartitionImage& image, Resources& resources);
  ~PartitionRows();
  PartitionRows(const PartitionRows&) = delete;
  PartitionRows& operator=(const PartitionRows&) = delete;

  // `ts_event` is zero if the record was not decoded.
  void Apply(std::string_view symbol, const kafka::Record& record, const market::Contract* contract,
             int64_t ts_event);
  // Charges the budgets for what has changed since the last call.
  void Settle();

  // Removes the oldest tenth.
  void Evict();
  // Removes contracts that expired before `today` (as 20251028), if they were last
  // written before `quiet_since_ns`.
  void Expire(int32_t today, int64_t quiet_since_ns);

  // Tombstones too, for they hide a key's older rows on other partitions.
  void Collect(const Selection& selection, absl::FunctionRef<void(RowRef)> out);
  // Those written from `offset` on.
  std::vector<RowRef> RowsFrom(int64_t offset);
  // Symbols whose rows are all tombstones are left out.
  void ForEachSymbol(const SymbolSet& set, absl::FunctionRef<bool(std::string_view)> wanted,
                     absl::FunctionRef<void(std::string_view, SymbolSummary)> out) const;

  // The part of [from, head) in which the symbols may occur, or nothing if they are absent.
  struct Extent {
    int64_t from;
    int64_t to;
  };
  std::optional<Extent> MayOccur(const SymbolSet& set, int64_t from, int64_t head) const;

  int64_t count() const { return count_; }
  int64_t bytes() const { return bytes_; }
  bool evicted() const { return evicted_; }
  // Changes whenever a row is removed.
  int64_t removals() const { return removals_; }

 private:
  struct Cell {
    std::shared_ptr<Row> row;
    int64_t ts_event = 0;
    bool handed_out = false;
  };
  using Contracts = absl::flat_hash_map<std::array<char, 21>, Cell>;
  struct Symbol {
    int64_t first_offset = 0;
    int64_t last_offset = 0;
    Cell own;  // On option topics, only ever the root's tombstone.
    std::unique_ptr<Contracts> contracts;
  };

  Symbol& Touch(std::string_view symbol, int64_t offset);
  static Cell& CellOf(Symbol& symbol, const market::Contract* contract);
  static RowRef HandOut(Cell& cell);
  void Forget(Cell& cell);
  void RemoveIf(absl::FunctionRef<bool(const Row&)> doomed);

  const Partition& partition_;
  Resources& resources_;
  absl::flat_hash_map<std::string, Symbol> symbols_;
  int64_t seen_from_;  // Every symbol that occurs from here on is in `symbols_`.
  int64_t count_ = 0;
  int64_t bytes_ = 0;
  int64_t charged_count_ = 0;
  int64_t charged_bytes_ = 0;
  int64_t removals_ = 0;
  bool evicted_;
};

}  // namespace tickgate::dispatch
