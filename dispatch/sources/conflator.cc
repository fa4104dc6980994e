#include "dispatch/sources/conflator.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace tickgate::dispatch {

void Conflator::Add(const Batch& batch, Sifted sifted) {
  std::string name;
  for (size_t n = 0; n < sifted.entries.size(); ++n) {
    const uint32_t i = sifted.entries[n];
    const Batch::Entry& entry = batch.entries()[i];
    const market::Contract* contract = batch.contract(i);
    // A root's tombstone stands for many rows, so only another one may replace it.
    const bool clears_root = entry.partition->topic->has_contracts() && entry.tombstone;
    name.clear();
    absl::StrAppend(&name, entry.partition->index, "/", entry.symbol_bytes, "/",
                    batch.symbol(entry), contract ? contract->symbol() : (clears_root ? "x" : ""));
    const auto row = Row::Make(batch.record(entry), contract);
    row->Share();
    row->Retire(held_bytes_);
    bytes_ += row->memory_bytes();
    const auto [held, is_new] =
        rows_.try_emplace(name, Pick{entry.partition, row, 0, sifted.move(n) != Move::kEnters});
    if (is_new) continue;
    bytes_ -= std::exchange(held->second.row, row)->memory_bytes();
    ++held->second.skipped;
  }
}

Conflator::Rows Conflator::Take() {
  bytes_ = 0;
  return std::exchange(rows_, {});
}

}  // namespace tickgate::dispatch
