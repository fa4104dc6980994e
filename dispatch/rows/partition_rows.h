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
  std::deque<Ref<Cell>> cells;  // The last one fills the slot of one that leaves.
  SymbolSummary summary;
};

// An option root on one partition. A symbol of any other kind is just a cell.
struct Root {
  std::string symbol;
  int64_t first_offset = 0;
  int64_t last_offset = 0;
  Ref<Cell> tombstone;
  Ref<Cell> stray;
  std::unique_ptr<Contracts> contracts;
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
    Moment moment;
    std::unique_ptr<Contracts> contracts;
  };

  struct Moved {
    Cell* cell;
    int64_t ordered_at;  // Its key in `by_offset_`, or below zero if it is new.
  };
  struct SymbolOf {
    std::string_view operator()(const Cell& cell) const { return cell.symbol.view(); }
    std::string_view operator()(const Root& root) const { return root.symbol; }
  };
  // A row's cell and, if it is a contract of a root, that root's contracts.
  struct Home {
    Cell& cell;
    Contracts* contracts = nullptr;
  };

  // Finds or makes the record's cell. A new one has no row.
  Home Touch(std::string_view symbol, const kafka::Record& record,
             const market::Contract* contract);
  Root& TouchRoot(std::string_view symbol, int64_t offset);
  static void SetRow(Home home, Ref<Row> row);
  void Count(Home home, int sign);
  // Call it before the cell's row changes.
  void NoteMoved(Cell& cell);
  void PutInOrder();
  void Drop(Home home, Moment gone, const Pins& pins);
  void Remove(Cell& cell, const Pins& pins);

  const Partition& partition_;
  Resources& resources_;
  // The topic's kind decides which of the two is used.
  Table<Ref<Cell>, SymbolOf> symbols_;
  Table<std::unique_ptr<Root>, SymbolOf> roots_;
  // A busy row is written many times between two readings, so it is put in order only for those.
  absl::btree_map<int64_t, Cell*> by_offset_;
  std::vector<Moved> moved_;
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
