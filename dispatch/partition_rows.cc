#include "dispatch/partition_rows.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

// Past this many symbols, finding what to skip would hold the lane up for longer than it saves.
constexpr size_t kMaxSymbolsToSkipBy = 1'000;

// Visits the table's entries that are in the set, by whichever of the two is the shorter way.
template <typename Table, typename Visitor>
void ForEachIn(Table& table, const SymbolSet& set, Visitor visit) {
  if (set.prefixes().empty() && set.symbols().size() < table.size()) {
    for (const std::string& name : set.symbols()) {
      if (const auto found = table.find(name); found != table.end()) visit(name, found->second);
    }
    return;
  }
  for (auto& [name, symbol] : table) {
    if (set.Contains(name)) visit(name, symbol);
  }
}

template <typename Symbol, typename Visitor>
void ForEachCell(Symbol& symbol, Visitor visit) {
  if (symbol.own.row != nullptr) visit(symbol.own);
  if (symbol.contracts == nullptr) return;
  for (auto& [contract, cell] : *symbol.contracts) visit(cell);
}

}  // namespace

PartitionRows::PartitionRows(const Partition& partition, const PartitionImage& image,
                             Resources& resources)
    : partition_(partition),
      resources_(resources),
      seen_from_(image.position.next_offset),
      evicted_(image.evicted) {
  for (const RowRef& row : image.rows) {
    const market::Route route = market::RouteByKey(partition.topic->kind(), row->record().key);
    Cell& cell = CellOf(Touch(route.symbol, row->offset()), row->contract());
    Forget(cell);
    // Marked as handed out, so that it is replaced rather than written to.
    cell = {.row = std::const_pointer_cast<Row>(row), .handed_out = true};
    ++count_;
    bytes_ += row->memory_bytes();
  }
  Settle();
}

PartitionRows::~PartitionRows() {
  count_ = bytes_ = 0;
  Settle();
}

PartitionRows::Symbol& PartitionRows::Touch(std::string_view name, int64_t offset) {
  auto found = symbols_.find(name);
  if (found == symbols_.end()) {
    found = symbols_.try_emplace(std::string(name)).first;
    found->second.first_offset = offset;
  }
  found->second.last_offset = std::max(found->second.last_offset, offset);
  return found->second;
}

PartitionRows::Cell& PartitionRows::CellOf(Symbol& symbol, const market::Contract* contract) {
  if (contract == nullptr) return symbol.own;
  if (symbol.contracts == nullptr) symbol.contracts = std::make_unique<Contracts>();
  return (*symbol.contracts)[contract->padded];
}

void PartitionRows::Apply(std::string_view name, const kafka::Record& record,
                          const market::Contract* contract, int64_t ts_event) {
  if (name.empty()) return;
  FeedRules& rules = partition_.topic->rules;
  Symbol& symbol = Touch(name, record.offset);
  if (contract == nullptr && partition_.topic->has_contracts()) {
    if (!record.tombstone) {
      // It makes no row, and a symbol without one would escape the limit on rows.
      if (symbol.own.row == nullptr && symbol.contracts == nullptr) {
        symbols_.erase(name);
        seen_from_ = record.offset + 1;
      }
      return;
    }
    ForEachCell(symbol, [&](Cell& cell) { Forget(cell); });
    symbol.contracts = nullptr;
  }

  Cell& cell = CellOf(symbol, contract);
  if (cell.row == nullptr) {
    ++count_;
    rules.OnNewKey(record.key, partition_.number);
  } else {
    bytes_ -= cell.row->memory_bytes();
  }
  if (cell.row == nullptr || std::exchange(cell.handed_out, false)) {
    cell.row = std::make_shared<Row>(record, contract);
  } else {
    cell.row->Assign(record, contract);
  }
  bytes_ += cell.row->memory_bytes();
  if (ts_event != 0 && ts_event < std::exchange(cell.ts_event, ts_event)) rules.OnTimeBackwards();
}

void PartitionRows::Settle() {
  if (count_ != charged_count_) resources_.rows.Add(count_ - std::exchange(charged_count_, count_));
  if (bytes_ != charged_bytes_) {
    resources_.row_bytes.Add(bytes_ - std::exchange(charged_bytes_, bytes_));
  }
}

void PartitionRows::Forget(Cell& cell) {
  if (cell.row == nullptr) return;
  --count_;
  bytes_ -= cell.row->memory_bytes();
  ++removals_;
  cell = {};
}

void PartitionRows::RemoveIf(absl::FunctionRef<bool(const Row&)> doomed) {
  absl::erase_if(symbols_, [&](auto& entry) {
    Symbol& symbol = entry.second;
    ForEachCell(symbol, [&](Cell& cell) {
      if (doomed(*cell.row)) Forget(cell);
    });
    if (symbol.contracts != nullptr) {
      absl::erase_if(*symbol.contracts, [](const auto& row) { return row.second.row == nullptr; });
      if (symbol.contracts->empty()) symbol.contracts = nullptr;
    }
    if (symbol.own.row != nullptr || symbol.contracts != nullptr) return false;
    seen_from_ = std::max(seen_from_, symbol.last_offset + 1);
    return true;
  });
  Settle();
}

void PartitionRows::Evict() {
  std::vector<int64_t> offsets;
  for (auto& [name, symbol] : symbols_) {
    ForEachCell(symbol, [&](const Cell& cell) { offsets.push_back(cell.row->offset()); });
  }
  if (offsets.empty()) return;
  const auto last = offsets.begin() + static_cast<ptrdiff_t>(offsets.size() / 10);
  std::ranges::nth_element(offsets, last);
  const int64_t before = count_;
  RemoveIf([&](const Row& row) { return row.offset() <= *last; });
  resources_.rows_evicted += before - count_;
  evicted_ = true;
}

void PartitionRows::Expire(int32_t today, int64_t quiet_since_ns) {
  if (!partition_.topic->has_contracts()) return;
  RemoveIf([&](const Row& row) {
    return row.contract() != nullptr && row.contract()->expiry < today &&
           row.time_ns() < quiet_since_ns;
  });
}

RowRef PartitionRows::HandOut(Cell& cell) {
  cell.handed_out = true;
  return cell.row;
}

void PartitionRows::Collect(const Selection& selection, absl::FunctionRef<void(RowRef)> out) {
  ForEachIn(symbols_, selection.symbols, [&](std::string_view, Symbol& symbol) {
    ForEachCell(symbol, [&](Cell& cell) {
      if (selection.PassesOptions(cell.row->contract())) out(HandOut(cell));
    });
  });
}

std::vector<RowRef> PartitionRows::RowsFrom(int64_t offset) {
  std::vector<RowRef> rows;
  for (auto& [name, symbol] : symbols_) {
    if (symbol.last_offset < offset) continue;
    ForEachCell(symbol, [&](Cell& cell) {
      if (cell.row->offset() >= offset) rows.push_back(HandOut(cell));
    });
  }
  return rows;
}

void PartitionRows::ForEachSymbol(
    const SymbolSet& set, absl::FunctionRef<bool(std::string_view)> wanted,
    absl::FunctionRef<void(std::string_view, SymbolSummary)> out) const {
  ForEachIn(symbols_, set, [&](std::string_view name, const Symbol& symbol) {
    if (!wanted(name)) return;
    SymbolSummary summary;
    ForEachCell(symbol, [&](const Cell& cell) {
      if (cell.row->tombstone()) return;
      ++summary.rows;
      summary.last_time_ns = std::max(summary.last_time_ns, cell.row->time_ns());
    });
    if (summary.rows > 0) out(name, summary);
  });
}

std::optional<PartitionRows::Extent> PartitionRows::MayOccur(const SymbolSet& set, int64_t from,
                                                             int64_t head) const {
  if (from >= head) return std::nullopt;
  if (!set.prefixes().empty() || set.symbols().size() > kMaxSymbolsToSkipBy) {
    return Extent{from, head};
  }
  Extent extent = from < seen_from_ ? Extent{from, seen_from_} : Extent{head, from};
  ForEachIn(symbols_, set, [&](std::string_view, const Symbol& symbol) {
    if (symbol.last_offset < from) return;
    extent.from = std::min(extent.from, std::max(from, symbol.first_offset));
    extent.to = std::max(extent.to, symbol.last_offset + 1);
  });
  return extent.from < extent.to ? std::optional(extent) : std::nullopt;
}

}  // namespace tickgate::dispatch
