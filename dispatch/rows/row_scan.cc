#include "dispatch/rows/row_scan.h"

#include <algorithm>
#include <tuple>

namespace tickgate::dispatch {

RowScan::RowScan(std::shared_ptr<Pin> pin) : pin_(std::move(pin)) {
  if (pin_->selection->symbols.all()) {
    offsets_.assign(pin_->from->begin(), pin_->from->end());
    std::ranges::sort(offsets_, std::greater(), [](const auto& one) { return one.first->index; });
    return;
  }
  for (const auto& [partition, offset] : *pin_->from) topics_.push_back(partition->topic);
  std::ranges::sort(topics_);
  topics_.erase(std::ranges::unique(topics_).begin(), topics_.end());
}

bool RowScan::ReadPage(RowsOf rows_of, int page_rows, Picks& out) {
  if (changes_) {
    ReadChanges(page_rows, out);
    return !changes_->empty();
  }
  ReadByOffset(rows_of, page_rows, out);
  ReadBySymbol(rows_of, page_rows, out);
  return !offsets_.empty() || !topics_.empty() || !symbols_.empty();
}

void RowScan::ReadChanges(int page_rows, Picks& out) {
  for (int steps = page_rows; steps > 0 && !changes_->empty(); --steps, changes_->pop_front()) {
    const auto& [partition, cell, writes_before, was_in_view] = changes_->front();
    Pin::Kept then;
    if (cell->written < pin_->moment) {
      then = {{partition, cell->Share()}, cell->writes};
    } else if (const auto kept = pin_->kept.find(cell.get()); kept != pin_->kept.end()) {
      then = kept->second;
    } else {
      continue;
    }
    if (writes_before != Change::kUncounted) {
      then.pick.skipped = then.writes - writes_before - 1;
    } else if (then.pick.row->offset() < pin_->from->at(partition)) {
      continue;
    }
    then.pick.was_in_view = was_in_view;
    out.push_back(std::move(then.pick));
  }
}

void RowScan::ReadByOffset(RowsOf rows_of, int page_rows, Picks& out) {
  for (int steps = page_rows; steps > 0 && !offsets_.empty(); --steps) {
    auto& [partition, offset] = offsets_.back();
    if (const auto next = rows_of(*partition).ReadByOffset(*pin_, offset, steps, out)) {
      offset = *next;
    } else {
      offsets_.pop_back();
    }
  }
}

void RowScan::ReadBySymbol(RowsOf rows_of, int page_rows, Picks& out) {
  const int at_once = std::max(page_rows / 4, 2);
  for (int steps = page_rows; steps > 0 && !(symbols_.empty() && topics_.empty());) {
    if (!symbols_.empty()) {
      const auto& [symbol, partition] = symbols_.back();
      contracts_left_ = rows_of(*partition).ReadSymbol(*pin_, symbol, contracts_left_, steps, out);
      if (!contracts_left_) symbols_.pop_back();
      continue;
    }
    std::vector<SymbolIndex::Entry> found;
    const std::optional<std::string> next =
        topics_.back()->symbols.Find(pin_->selection->symbols, next_symbol_, at_once, found);
    steps -= next ? at_once : 1 + static_cast<int>(found.size());
    next_symbol_ = next.value_or("");
    if (!next) topics_.pop_back();
    for (const auto& [symbol, partitions] : found) {
      for (const Partition* partition : partitions) {
        if (pin_->from->contains(partition)) symbols_.emplace_back(symbol, partition);
      }
    }
  }
}

void RowScan::Finish(Picks& picks) {
  if (!changes_) {
    for (auto& [cell, kept] : pin_->kept) picks.push_back(std::move(kept.pick));
  }
  pin_->kept.clear();
  pin_->kept_bytes = 0;
  PutInOrder(picks);
}

void PutInOrder(Picks& picks) {
  // Sorted apart from the rows, which are all over memory.
  std::vector<std::tuple<uint32_t, int64_t, size_t>> order;
  order.reserve(picks.size());
  for (const Pick& pick : picks) {
    order.emplace_back(pick.partition->index, pick.row->offset(), order.size());
  }
  const auto unsorted = std::ranges::is_sorted_until(order);
  std::ranges::sort(unsorted, order.end());
  std::ranges::inplace_merge(order, unsorted);
  Picks sorted;
  for (const auto& [partition, offset, i] : order) {
    if (sorted.empty() || sorted.back().row != picks[i].row) sorted.push_back(std::move(picks[i]));
  }
  picks.swap(sorted);
}

}  // namespace tickgate::dispatch
