#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "dispatch/rows/partition_rows.h"

namespace tickgate::dispatch {

// Reads a pin's rows a page at a time, by whichever way costs what it returns: a stream's changes,
// the partitions' offset order, or the topics' symbols. One thread uses it.
class RowScan {
 public:
  using RowsOf = absl::FunctionRef<PartitionRows&(const Partition&)>;

  explicit RowScan(std::shared_ptr<Pin> pin);
  // Only of these rows, each with the count of updates that it replaces.
  RowScan(std::shared_ptr<Pin> pin, Changes changes)
      : pin_(std::move(pin)), changes_(std::move(changes)) {}

  const std::shared_ptr<Pin>& pin() const { return pin_; }
  // Those yet to be read, if it reads changes.
  const std::optional<Changes>& changes() const { return changes_; }
  // With the lane's lock. Returns whether there are more pages.
  bool ReadPage(RowsOf rows_of, int page_rows, Picks& out);
  // After the last page, once the lane has let go of the pin: adds the rows that were kept, and
  // puts all in order.
  void Finish(Picks& picks);

 private:
  void ReadChanges(int page_rows, Picks& out);
  void ReadByOffset(RowsOf rows_of, int page_rows, Picks& out);
  void ReadBySymbol(RowsOf rows_of, int page_rows, Picks& out);

  std::shared_ptr<Pin> pin_;
  std::optional<Changes> changes_;

  // What is left to read, from the back.
  std::vector<std::pair<const Partition*, int64_t>> offsets_;
  std::vector<const Topic*> topics_;
  std::string next_symbol_;  // Of the last topic.
  std::vector<std::pair<std::string, const Partition*>> symbols_;
  std::optional<size_t> contracts_left_;  // Of the last symbol.
};

// By partition and offset, so that a position never passes a row that is yet to be sent. A row that
// is there twice stays once.
void PutInOrder(Picks& picks);

}  // namespace tickgate::dispatch
