#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "dispatch/resources.h"
#include "dispatch/rows/cell.h"
#include "dispatch/rows/pin.h"
#include "dispatch/rows/table.h"

namespace tickgate::dispatch {

struct SymbolSummary {
  int64_t rows = 0;
  int64_t last_time_ns = 0;
};

struct Contracts {
  struct NameOf {
    std::string_view operator()(const Cell& cell) const { return cell.row->contract()->symbol(); }
  };

  Table<Cell*, NameOf> by_name;
  std::deque<std::shared_ptr<Cell>> cells;  // The last one fills the slot of one that leaves.
  SymbolSummary summary;
};

// A symbol on one partition. It is its own row's cell, unless it is an option root.
struct SymbolRows : Cell {
  struct Root {
    std::shared_ptr<Cell> tombstone;
    std::shared_ptr<Cell> stray;
    std::unique_ptr<Contracts> contracts;
  };
  struct NameOf {
    std::string_view operator()(const SymbolRows& symbol) const { return symbol.name; }
  };

  std::string name;
  int64_t first_offset = 0;
  int64_t last_offset = 0;
  std::unique_ptr<Root> root;
};

// One partition's rows, by name and in offset order. No call but the first and the last deals with
// more than a page or two of them. Not thread-safe.
class PartitionRows {
 public:
  // Records will be applied from the image's position on.
  PartitionRows(const Partition& partition, const PartitionImage& image, Resources& resources);
  ~PartitionRows();

  // `ts_event` is zero if the record was not decoded. `viewed` asks for Write::before.
  Write Apply(std::string_view symbol, const kafka::Record& record,
              const market::Contract* contract, int64_t ts_event, const Pins& pins,
              bool viewed = false);
  // A view has joined that will not test the records before `offset`, so it may have any of those.
  void NoteUntested(int64_t offset) { tested_from_ = std::max(tested_from_, offset); }
  // Charges the budgets for what has changed since the last call. Rows count only while a lane has
  // them, for otherwise some that could be evicted would pay for those that cannot.
  void Settle();
  void Discharge();

  // A root's tombstone only sets its contracts aside. This frees a page of those.
  // The calls below require that none is left.
  void Sweep(const Pins& pins);
  bool swept() const { return cleared_.empty(); }
  // Removes the oldest tenth, or a page if that is less.
  void Evict(const Pins& pins);
  // Of a page from `offset` on, removes the contracts that expired before `today` (as 20251028) and
  // were last written before `quiet_since_ns`. Returns where the next page starts, if there is one.
  std::optional<int64_t> Expire(int64_t offset, int32_t today, int64_t quiet_since_ns,
                                const Pins& pins);

  // Both append the rows that the pin wants, tombstones too, and lower `steps`. They return where
  // to go on if those run out.
  std::optional<int64_t> ReadByOffset(const Pin& pin, int64_t offset, int& steps, Picks& out);
  // `left` is nothing at first. A row may come twice.
  std::optional<size_t> ReadSymbol(const Pin& pin, std::string_view symbol,
                                   std::optional<size_t> left, int& steps, Picks& out);

  // Of up to a page of symbols. Tombstones do not count.
  std::vector<SymbolSummary> Summarize(std::span<const std::string_view> names) const;

  // The part of [from, head) in which the symbols may occur, or nothing if they are absent.
  struct Extent {
    int64_t from;
    int64_t to;
  };
  std::optional<Extent> MayOccur(const SymbolSet& set, int64_t from, int64_t head) const;
  // Each record from here on is a row, or has been replaced by one.
  int64_t complete_from() const { return complete_from_; }

  int64_t count() const { return count_; }
  int64_t bytes() const { return bytes_; }
  bool evicted() const { return evicted_; }
  // Changes whenever a row is removed.
  int64_t removals() const { return removals_; }

 private:
  struct Cleared {
    std::string root;
    Moment moment;
    std::unique_ptr<Contracts> contracts;
  };

  SymbolRows& Touch(std::string_view name, int64_t offset);
  static Cell& CellOf(SymbolRows& symbol, const market::Contract* contract, bool tombstone);
  static void SetRow(Cell& cell, std::shared_ptr<Row> row);
  void Count(Cell& cell, int sign);
  void NoteMoved(Cell& cell);
  void PutInOrder();
  void Drop(std::string_view symbol, Cell& cell, Moment gone, const Pins& pins);
  void Remove(Cell& cell, const Pins& pins);

  const Partition& partition_;
  Resources& resources_;
  Table<std::shared_ptr<SymbolRows>, SymbolRows::NameOf> symbols_;
  // A busy row is written many times between two readings, so it is put in order only for those.
  absl::btree_map<int64_t, Cell*> by_offset_;
  std::vector<Cell*> moved_;
  std::vector<Cleared> cleared_;
  int64_t complete_from_;
  int64_t tested_from_ = 0;  // Cell::in_view tells of the rows from this offset on.
  int64_t count_ = 0;
  int64_t bytes_ = 0;
  Charge charged_count_;
  Charge charged_bytes_;
  int64_t removals_ = 0;
  bool evicted_;
};

}  // namespace tickgate::dispatch
