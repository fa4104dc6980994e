#include "dispatch/rows/partition_rows.h"

#include <algorithm>
#include <utility>

#include "absl/base/prefetch.h"

namespace tickgate::dispatch {
namespace {

// Past this many symbols, finding what to skip would hold the lane up for longer than it saves.
constexpr size_t kMaxSymbolsToSkipBy = 1'000;

// An estimate, with its place in the topic's index.
int64_t BytesOf(const SymbolRows& symbol) {
  return (symbol.root != nullptr ? 900 : 160) + (2 * std::ssize(symbol.name));
}

void Inspect(const Topic& topic, const market::Input& input) {
  thread_local market::Encoder encoder;
  std::string update;
  market::Faults faults =
      input.route.faults | encoder.AppendTyped(topic.schema, input, update).faults;
  if (market::IsBadKafkaTime(input.time_ns)) faults |= market::Bit(market::Fault::kBadKafkaTime);
  topic.rules.OnFaults(faults);
  topic.rules.Describe(input, faults, update);
}

}  // namespace

PartitionRows::PartitionRows(const Partition& partition, const PartitionImage& image,
                             Resources& resources)
    : partition_(partition),
      resources_(resources),
      complete_from_(image.position.next_offset),
      charged_count_(resources.rows),
      charged_bytes_(resources.row_bytes),
      evicted_(image.evicted) {
  const int64_t now_ns = resources.clock.NowNs();
  std::string padded;
  for (const RowRef& row : image.rows) {
    if (MemberNames& names = partition.topic->member_names; names.IsDue(now_ns)) {
      names.Sample(partition.topic->schema, row->input(partition, padded), now_ns);
    }
    const market::Route route = market::RouteByKey(partition.topic->kind(), row->record().key);
    Cell& cell = CellOf(Touch(route.symbol, row->offset()), row->contract(), row->tombstone());
    // So that requests are told of these faults after a restart too.
    if ((cell.stray || route.faults != 0 || market::IsBadKafkaTime(row->time_ns())) &&
        partition.topic->rules.AffordsChecking(1, now_ns)) {
      Inspect(*partition.topic, row->input(partition, padded));
    }
    if (cell.row != nullptr) Count(cell, -1);
    SetRow(cell, std::const_pointer_cast<Row>(row));
    cell.row->Share();
    Count(cell, 1);
    NoteMoved(cell);
  }
  PutInOrder();
}

PartitionRows::~PartitionRows() {
  const Pins none;
  while (!swept()) Sweep(none);
  PutInOrder();
  while (!by_offset_.empty()) Remove(*by_offset_.rbegin()->second, none);
}

SymbolRows& PartitionRows::Touch(std::string_view name, int64_t offset) {
  SymbolRows* symbol = symbols_.Find(name);
  if (symbol == nullptr) {
    auto made = std::make_shared<SymbolRows>();
    symbol = made.get();
    symbol->symbol = symbol;
    symbol->name = name;
    symbol->stray = name.empty();
    symbol->first_offset = offset;
    if (partition_.topic->has_contracts()) symbol->root = std::make_unique<SymbolRows::Root>();
    bytes_ += BytesOf(*symbol);
    symbols_.Insert(std::move(made));
    partition_.topic->symbols.Add(name, partition_);
  }
  symbol->last_offset = std::max(symbol->last_offset, offset);
  return *symbol;
}

Cell& PartitionRows::CellOf(SymbolRows& symbol, const market::Contract* contract, bool tombstone) {
  if (symbol.root == nullptr) return symbol;
  const auto make = [&] {
    auto cell = std::make_shared<Cell>();
    cell->symbol = &symbol;
    cell->stray = symbol.stray || (contract == nullptr && !tombstone);
    return cell;
  };
  if (contract == nullptr) {
    std::shared_ptr<Cell>& cell = tombstone ? symbol.root->tombstone : symbol.root->stray;
    return *(cell != nullptr ? cell : cell = make());
  }
  std::unique_ptr<Contracts>& contracts = symbol.root->contracts;
  if (contracts == nullptr) contracts = std::make_unique<Contracts>();
  if (Cell* found = contracts->by_name.Find(contract->symbol())) return *found;
  Cell& cell = *contracts->cells.emplace_back(make());
  cell.slot = static_cast<uint32_t>(contracts->cells.size() - 1);
  return cell;
}

// A contract's cell can be found by its name only once it has a row.
void PartitionRows::SetRow(Cell& cell, std::shared_ptr<Row> row) {
  const bool is_new = std::exchange(cell.row, std::move(row)) == nullptr;
  if (is_new && cell.symbol->root != nullptr && cell.row->contract() != nullptr) {
    cell.symbol->root->contracts->by_name.Insert(&cell);
  }
}

// Adds the cell's row to the totals, or takes it out of them.
void PartitionRows::Count(Cell& cell, int sign) {
  const Row& row = *cell.row;
  bytes_ += sign * row.memory_bytes();
  if (cell.stray) return;
  count_ += sign;
  if (row.contract() == nullptr || row.tombstone() || !cell.symbol || !cell.symbol->root) return;
  SymbolSummary& summary = cell.symbol->root->contracts->summary;
  summary.rows += sign;
  summary.last_time_ns = std::max(summary.last_time_ns, row.time_ns());
}

Write PartitionRows::Apply(std::string_view name, const kafka::Record& record,
                           const market::Contract* contract, int64_t ts_event, const Pins& pins,
                           bool viewed) {
  FeedRules& rules = partition_.topic->rules;
  SymbolRows& symbol = Touch(name, record.offset);
  if (record.tombstone && contract == nullptr && symbol.root && symbol.root->contracts) {
    cleared_.push_back({symbol.name, pins.now, std::move(symbol.root->contracts)});
    ++removals_;
  }
  Cell& cell = CellOf(symbol, contract, record.tombstone);
  RowRef before;
  if (cell.row != nullptr) {
    const bool maybe_in_view = std::exchange(cell.in_view, false) || cell.written == pins.now ||
                               cell.row->offset() < tested_from_;
    if (viewed && maybe_in_view && !cell.stray && !cell.row->tombstone()) before = cell.Share();
    pins.Keep(partition_, name, cell, pins.now);
    Count(cell, -1);
  } else if (!cell.stray) {
    rules.OnNewKey(record.key, partition_.number, record.offset);
  }
  if (cell.row != nullptr && cell.row->id() == 0) {
    cell.row->Assign(record, contract);
  } else {
    if (cell.row != nullptr) cell.row->Retire(resources_.held_bytes);
    SetRow(cell, std::make_shared<Row>(record, contract));
  }
  Count(cell, 1);
  NoteMoved(cell);
  if (ts_event != 0 && !cell.stray && ts_event < std::exchange(cell.ts_event, ts_event)) {
    rules.OnTimeBackwards();
  }
  return {&cell, std::exchange(cell.written, pins.now), cell.writes++, std::move(before)};
}

void PartitionRows::Settle() {
  charged_count_.Set(count_);
  charged_bytes_.Set(bytes_);
}

void PartitionRows::Discharge() {
  charged_count_.Set(0);
  charged_bytes_.Set(0);
}

void PartitionRows::NoteMoved(Cell& cell) {
  if (std::exchange(cell.moved, true)) return;
  moved_.push_back(&cell);
  if (std::ssize(moved_) >= 2 * int64_t{resources_.page_rows}) PutInOrder();
}

void PartitionRows::PutInOrder() {
  for (Cell* cell : moved_) {
    if (cell->ordered_at >= 0) by_offset_.erase(cell->ordered_at);
    cell->ordered_at = cell->row->offset();
    cell->moved = false;
    by_offset_.try_emplace(by_offset_.end(), cell->ordered_at, cell);
  }
  moved_.clear();
}

// The part of removing a cell that does not concern its symbol.
void PartitionRows::Drop(std::string_view symbol, Cell& cell, Moment gone, const Pins& pins) {
  pins.Keep(partition_, symbol, cell, gone);
  Count(cell, -1);
  cell.row->Retire(resources_.held_bytes);
  by_offset_.erase(cell.ordered_at);
}

void PartitionRows::Sweep(const Pins& pins) {
  PutInOrder();
  for (int steps = resources_.page_rows; steps > 0 && !cleared_.empty(); --steps) {
    const auto& [root, moment, contracts] = cleared_.back();
    Cell& cell = *contracts->cells.back();
    cell.symbol = nullptr;
    Drop(root, cell, moment, pins);
    contracts->cells.pop_back();
    if (contracts->cells.empty()) cleared_.pop_back();
  }
}

void PartitionRows::Remove(Cell& cell, const Pins& pins) {
  const std::shared_ptr<Cell> alive = cell.shared_from_this();
  SymbolRows& symbol = *cell.symbol;
  Drop(symbol.name, cell, pins.now, pins);
  complete_from_ = std::max(complete_from_, cell.row->offset() + 1);
  if (!cell.stray) ++removals_;

  if (SymbolRows::Root* root = symbol.root.get()) {
    if (const market::Contract* contract = cell.row->contract()) {
      auto& cells = root->contracts->cells;
      root->contracts->by_name.Erase(contract->symbol());
      cells.back()->slot = cell.slot;
      cells[cell.slot].swap(cells.back());
      cells.pop_back();
      if (cells.empty()) root->contracts = nullptr;
    } else {
      (cell.row->tombstone() ? root->tombstone : root->stray) = nullptr;
    }
    if (root->contracts || root->stray || root->tombstone) return;
  }
  complete_from_ = std::max(complete_from_, symbol.last_offset + 1);
  bytes_ -= BytesOf(symbol);
  partition_.topic->symbols.Remove(symbol.name, partition_);
  symbols_.Erase(std::string(symbol.name));
}

void PartitionRows::Evict(const Pins& pins) {
  PutInOrder();
  const int64_t before = count_;
  for (size_t n = std::min<size_t>((by_offset_.size() / 10) + 1, resources_.page_rows);
       n > 0 && !by_offset_.empty(); --n) {
    Remove(*by_offset_.begin()->second, pins);
  }
  resources_.rows_evicted += before - count_;
  evicted_ |= count_ < before;
  Settle();
}

std::optional<int64_t> PartitionRows::Expire(int64_t offset, int32_t today, int64_t quiet_since_ns,
                                             const Pins& pins) {
  PutInOrder();
  std::vector<Cell*> expired;
  auto at = by_offset_.lower_bound(offset);
  for (int steps = resources_.page_rows; steps > 0 && at != by_offset_.end(); --steps, ++at) {
    const Row& row = *at->second->row;
    if (row.contract() && row.contract()->expiry < today && row.time_ns() < quiet_since_ns) {
      expired.push_back(at->second);
    }
  }
  const auto next = at == by_offset_.end() ? std::nullopt : std::optional(at->first);
  for (Cell* cell : expired) Remove(*cell, pins);
  Settle();
  return next;
}

std::optional<int64_t> PartitionRows::ReadByOffset(const Pin& pin, int64_t offset, int& steps,
                                                   Picks& out) {
  steps -= static_cast<int>(moved_.size());
  PutInOrder();
  for (auto at = by_offset_.lower_bound(offset); at != by_offset_.end(); ++at) {
    Cell& cell = *at->second;
    if (cell.written >= pin.moment) break;
    if (--steps < 0) return at->first;
    if (pin.Wants(partition_, cell.symbol->name, cell)) out.push_back({&partition_, cell.Share()});
  }
  return std::nullopt;
}

std::optional<size_t> PartitionRows::ReadSymbol(const Pin& pin, std::string_view name,
                                                std::optional<size_t> left, int& steps,
                                                Picks& out) {
  SymbolRows* symbol = symbols_.Find(name);
  const auto read = [&](Cell* cell) {
    if (cell != nullptr && pin.Wants(partition_, name, *cell)) {
      out.push_back({&partition_, cell->Share()});
    }
  };
  --steps;
  if (symbol == nullptr || symbol->root == nullptr) {
    read(symbol);
    return std::nullopt;
  }
  if (const Contracts* contracts = symbol->root->contracts.get()) {
    // From the back, so that a contract which fills a slot between two pages is not passed over.
    for (size_t n = std::min(left.value_or(SIZE_MAX), contracts->cells.size()); n > 0; --n) {
      if (--steps < 0) return n;
      read(contracts->cells[n - 1].get());
    }
  }
  read(symbol->root->tombstone.get());
  read(symbol->root->stray.get());
  return std::nullopt;
}

// In passes, so that the cache misses of a large table overlap.
std::vector<SymbolSummary> PartitionRows::Summarize(std::span<const std::string_view> names) const {
  for (const std::string_view name : names) symbols_.Prefetch(name);
  std::vector<const SymbolRows*> symbols;
  symbols.reserve(names.size());
  for (const std::string_view name : names) {
    if (symbols.emplace_back(symbols_.Find(name)) != nullptr)
      absl::PrefetchToLocalCache(&symbols.back()->row);
  }
  std::vector<SymbolSummary> summaries(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const SymbolRows* symbol = symbols[i];
    if (symbol == nullptr || symbol->stray) continue;
    if (symbol->root != nullptr) {
      if (symbol->root->contracts != nullptr) summaries[i] = symbol->root->contracts->summary;
    } else if (!symbol->row->tombstone()) {
      summaries[i] = {1, symbol->row->time_ns()};
    }
  }
  return summaries;
}

std::optional<PartitionRows::Extent> PartitionRows::MayOccur(const SymbolSet& set, int64_t from,
                                                             int64_t head) const {
  if (from >= head) return std::nullopt;
  if (!set.prefixes().empty() || set.symbols().size() > kMaxSymbolsToSkipBy) {
    return Extent{from, head};
  }
  Extent extent = from < complete_from_ ? Extent{from, complete_from_} : Extent{head, from};
  for (const std::string& name : set.symbols()) {
    const SymbolRows* symbol = symbols_.Find(name);
    if (symbol == nullptr || symbol->last_offset < from) continue;
    extent.from = std::min(extent.from, std::max(from, symbol->first_offset));
    extent.to = std::max(extent.to, symbol->last_offset + 1);
  }
  return extent.from < extent.to ? std::optional(extent) : std::nullopt;
}

}  // namespace tickgate::dispatch
