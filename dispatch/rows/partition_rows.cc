#include "dispatch/rows/partition_rows.h"

#include <algorithm>
#include <utility>

#include "absl/base/prefetch.h"

namespace tickgate::dispatch {
namespace {

// Past this many symbols, finding what to skip would hold the lane up for longer than it saves.
constexpr size_t kMaxSymbolsToSkipBy = 1'000;

// Estimates of what a symbol takes beside its rows, with its place in the topic's index.
int64_t BytesOf(const Cell& symbol) { return 24 + symbol.symbol.heap_bytes(); }
int64_t BytesOf(const Root& root) { return 900 + (2 * std::ssize(root.symbol)); }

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
  moved_.reserve(image.rows.size());
  for (const RowRef& row : image.rows) {
    if (MemberNames& names = partition.topic->member_names; names.IsDue(now_ns)) {
      names.Sample(partition.topic->schema, row->input(partition, padded), now_ns);
    }
    const market::Route route = market::RouteByKey(partition.topic->kind(), row->record().key);
    const Home home = Touch(route.symbol, row->record(), row->contract());
    Cell& cell = home.cell;
    // So that requests are told of these faults after a restart too.
    if ((cell.stray || route.faults != 0 || market::IsBadKafkaTime(row->time_ns())) &&
        partition.topic->rules.AffordsChecking(1, now_ns)) {
      Inspect(*partition.topic, row->input(partition, padded));
    }
    if (cell.row != nullptr) Count(home, -1);
    NoteMoved(cell);
    SetRow(home, Ref<Row>(const_cast<Row*>(row.get())));
    cell.row->Share();
    Count(home, 1);
  }
  // A B-tree that is filled in order has full nodes.
  std::ranges::sort(moved_, {}, [](const Moved& one) { return one.cell->row->offset(); });
  PutInOrder();
  moved_.shrink_to_fit();
}

PartitionRows::~PartitionRows() {
  const Pins none;
  while (!swept()) Sweep(none);
  PutInOrder();
  while (!by_offset_.empty()) Remove(*by_offset_.rbegin()->second, none);
}

PartitionRows::Home PartitionRows::Touch(std::string_view symbol, const kafka::Record& record,
                                         const market::Contract* contract) {
  const auto make = [&](bool stray) {
    return Ref<Cell>(new Cell(symbol, stray || symbol.empty()));
  };
  if (!partition_.topic->has_contracts()) {
    if (Cell* found = symbols_.Find(symbol)) return {*found};
    const Ref<Cell> cell = make(false);
    cell->first_offset = record.offset;
    bytes_ += BytesOf(*cell);
    symbols_.Insert(cell);
    partition_.topic->symbols.Add(symbol, partition_);
    return {*cell};
  }
  Root& root = TouchRoot(symbol, record.offset);
  if (contract == nullptr) {
    Ref<Cell>& cell = record.tombstone ? root.tombstone : root.stray;
    if (cell == nullptr) cell = make(!record.tombstone);
    return {*cell};
  }
  if (root.contracts == nullptr) root.contracts = std::make_unique<Contracts>();
  Contracts* contracts = root.contracts.get();
  if (Cell* found = contracts->by_name.Find(contract->symbol())) return {*found, contracts};
  Cell& cell = *contracts->cells.emplace_back(make(false));
  cell.slot = static_cast<uint32_t>(contracts->cells.size() - 1);
  return {cell, contracts};
}

Root& PartitionRows::TouchRoot(std::string_view symbol, int64_t offset) {
  Root* root = roots_.Find(symbol);
  if (root == nullptr) {
    auto made = std::make_unique<Root>(Root{.symbol = std::string(symbol), .first_offset = offset});
    root = made.get();
    bytes_ += BytesOf(*root);
    roots_.Insert(std::move(made));
    partition_.topic->symbols.Add(symbol, partition_);
  }
  root->last_offset = std::max(root->last_offset, offset);
  return *root;
}

// A contract's cell can be found by its name only once it has a row.
void PartitionRows::SetRow(Home home, Ref<Row> row) {
  const bool is_new = std::exchange(home.cell.row, std::move(row)) == nullptr;
  if (is_new && home.contracts != nullptr) home.contracts->by_name.Insert(&home.cell);
}

// Adds the cell's row to the totals, or takes it out of them.
void PartitionRows::Count(Home home, int sign) {
  const Row& row = *home.cell.row;
  bytes_ += sign * (row.memory_bytes() + home.cell.symbol.heap_bytes());
  if (home.cell.stray) return;
  count_ += sign;
  if (home.contracts == nullptr || row.tombstone()) return;
  SymbolSummary& summary = home.contracts->summary;
  summary.rows += sign;
  summary.last_time_ns = std::max(summary.last_time_ns, row.time_ns());
}

Write PartitionRows::Apply(std::string_view symbol, const kafka::Record& record,
                           const market::Contract* contract, int64_t ts_event, const Pins& pins,
                           bool viewed) {
  FeedRules& rules = partition_.topic->rules;
  if (record.tombstone && contract == nullptr) {
    if (Root* root = roots_.Find(symbol); root != nullptr && root->contracts != nullptr) {
      cleared_.push_back({pins.now, std::move(root->contracts)});
      ++removals_;
    }
  }
  const Home home = Touch(symbol, record, contract);
  Cell& cell = home.cell;
  RowRef before;
  if (cell.row != nullptr) {
    const bool maybe_in_view =
        cell.in_view || cell.written == pins.now || cell.row->offset() < tested_from_;
    cell.in_view = false;
    if (viewed && maybe_in_view && !cell.stray && !cell.row->tombstone()) before = cell.Share();
    pins.Keep(partition_, cell, pins.now);
    Count(home, -1);
  } else if (!cell.stray) {
    rules.OnNewKey(record.key, partition_.number, record.offset);
  }
  NoteMoved(cell);
  if (cell.row == nullptr || !cell.row->Overwrite(record, contract)) {
    if (cell.row != nullptr && cell.row->id() != 0) cell.row->Retire(resources_.held_bytes);
    SetRow(home, Row::Make(record, contract));
  }
  Count(home, 1);
  if (std::ssize(moved_) >= 2 * int64_t{resources_.page_rows}) PutInOrder();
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
  if (cell.moved) return;
  cell.moved = true;
  moved_.push_back({&cell, cell.row != nullptr ? cell.row->offset() : -1});
}

void PartitionRows::PutInOrder() {
  for (const auto& [cell, ordered_at] : moved_) {
    if (ordered_at >= 0) by_offset_.erase(ordered_at);
    cell->moved = false;
    by_offset_.try_emplace(by_offset_.end(), cell->row->offset(), cell);
  }
  moved_.clear();
}

// The part of removing a cell that does not concern its symbol. The cell must be in order.
void PartitionRows::Drop(Home home, Moment gone, const Pins& pins) {
  pins.Keep(partition_, home.cell, gone);
  Count(home, -1);
  home.cell.row->Retire(resources_.held_bytes);
  by_offset_.erase(home.cell.row->offset());
}

void PartitionRows::Sweep(const Pins& pins) {
  PutInOrder();
  for (int steps = resources_.page_rows; steps > 0 && !cleared_.empty(); --steps) {
    const auto& [moment, contracts] = cleared_.back();
    Drop({*contracts->cells.back()}, moment, pins);
    contracts->cells.pop_back();
    if (contracts->cells.empty()) cleared_.pop_back();
  }
}

void PartitionRows::Remove(Cell& cell, const Pins& pins) {
  const Ref<Cell> alive(&cell);
  const std::string_view symbol = cell.symbol.view();
  Root* root = roots_.Find(symbol);
  Contracts* contracts = root != nullptr && cell.row->contract() ? root->contracts.get() : nullptr;
  Drop({cell, contracts}, pins.now, pins);
  complete_from_ = std::max(complete_from_, cell.row->offset() + 1);
  if (!cell.stray) ++removals_;

  if (root == nullptr) {
    bytes_ -= BytesOf(cell);
    symbols_.Erase(symbol);
  } else {
    if (contracts != nullptr) {
      auto& cells = contracts->cells;
      contracts->by_name.Erase(cell.row->contract()->symbol());
      cells.back()->slot = cell.slot;
      cells[cell.slot] = cells.back();
      cells.pop_back();
      if (cells.empty()) root->contracts = nullptr;
    } else {
      (cell.row->tombstone() ? root->tombstone : root->stray) = nullptr;
    }
    if (root->contracts || root->stray || root->tombstone) return;
    complete_from_ = std::max(complete_from_, root->last_offset + 1);
    bytes_ -= BytesOf(*root);
    roots_.Erase(symbol);
  }
  partition_.topic->symbols.Remove(symbol, partition_);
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
    if (pin.Wants(partition_, cell)) out.push_back({&partition_, cell.Share()});
  }
  return std::nullopt;
}

std::optional<size_t> PartitionRows::ReadSymbol(const Pin& pin, std::string_view name,
                                                std::optional<size_t> left, int& steps,
                                                Picks& out) {
  const Root* root = roots_.Find(name);
  const auto read = [&](Cell* cell) {
    if (cell != nullptr && pin.Wants(partition_, *cell)) {
      out.push_back({&partition_, cell->Share()});
    }
  };
  --steps;
  if (root == nullptr) {
    read(symbols_.Find(name));
    return std::nullopt;
  }
  if (const Contracts* contracts = root->contracts.get()) {
    // From the back, so that a contract which fills a slot between two pages is not passed over.
    for (size_t n = std::min(left.value_or(SIZE_MAX), contracts->cells.size()); n > 0; --n) {
      if (--steps < 0) return n;
      read(contracts->cells[n - 1].get());
    }
  }
  read(root->tombstone.get());
  read(root->stray.get());
  return std::nullopt;
}

// In passes, so that the cache misses of a large table overlap.
std::vector<SymbolSummary> PartitionRows::Summarize(std::span<const std::string_view> names) const {
  std::vector<SymbolSummary> summaries(names.size());
  if (partition_.topic->has_contracts()) {
    for (size_t i = 0; i < names.size(); ++i) {
      const Root* root = roots_.Find(names[i]);
      if (root != nullptr && root->contracts != nullptr) summaries[i] = root->contracts->summary;
    }
    return summaries;
  }
  for (const std::string_view name : names) symbols_.Prefetch(name);
  std::vector<const Row*> rows(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const Cell* cell = symbols_.Find(names[i]);
    if (cell == nullptr || cell->stray) continue;
    rows[i] = cell->row.get();
    absl::PrefetchToLocalCache(rows[i]);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (rows[i] != nullptr && !rows[i]->tombstone()) summaries[i] = {1, rows[i]->time_ns()};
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
  const auto widen = [&](int64_t first_offset, int64_t last_offset) {
    if (last_offset < from) return;
    extent.from = std::min(extent.from, std::max(from, first_offset));
    extent.to = std::max(extent.to, last_offset + 1);
  };
  for (const std::string& name : set.symbols()) {
    if (const Cell* cell = symbols_.Find(name)) widen(cell->first_offset, cell->row->offset());
    if (const Root* root = roots_.Find(name)) widen(root->first_offset, root->last_offset);
  }
  return extent.from < extent.to ? std::optional(extent) : std::nullopt;
}

}  // namespace tickgate::dispatch
