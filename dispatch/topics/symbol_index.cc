#include "dispatch/topics/symbol_index.h"

#include <algorithm>

#include "dispatch/topics/near_matches.h"

namespace tickgate::dispatch {
namespace {

constexpr int kMaxSpellings = 16;  // Of one folded symbol, as near matches.

}  // namespace

void SymbolIndex::Add(std::string_view symbol, const Partition& partition) {
  std::string folded = Fold(symbol);
  const MutexLock lock(mutex_);
  const auto next = homes_.lower_bound(symbol);
  if (next != homes_.end() && next->first.view() == symbol && next->second != &partition) {
    has_split_ = true;
  }
  homes_.emplace_hint(next, SmallString(symbol), &partition);
  if (folded != symbol) folded_.emplace(std::move(folded), symbol);
}

void SymbolIndex::Remove(std::string_view symbol, const Partition& partition) {
  std::string folded = Fold(symbol);
  const MutexLock lock(mutex_);
  auto found = homes_.lower_bound(symbol);
  while (found->second != &partition) ++found;
  homes_.erase(found);
  if (folded != symbol && !homes_.contains(symbol)) {
    folded_.erase({std::move(folded), std::string(symbol)});
  }
}

SymbolIndex::At SymbolIndex::Append(At first, std::vector<Entry>& out) const {
  Entry& entry = out.emplace_back(std::string(first->first.view()));
  for (; first != homes_.end() && first->first.view() == entry.symbol; ++first) {
    entry.partitions.push_back(first->second);
  }
  return first;
}

void SymbolIndex::AppendIfAny(std::string_view symbol, std::vector<Entry>& out) const {
  const auto first = homes_.lower_bound(symbol);
  if (first != homes_.end() && first->first.view() == symbol) Append(first, out);
}

std::optional<std::string> SymbolIndex::Find(const SymbolSet& set, const std::string& from,
                                             int steps, std::vector<Entry>& out) const {
  auto symbol = std::ranges::lower_bound(set.symbols(), from);
  auto prefix = std::ranges::upper_bound(set.prefixes(), from);
  if (prefix != set.prefixes().begin() && from.starts_with(*std::prev(prefix))) --prefix;

  const MutexLock lock(mutex_);
  while (symbol != set.symbols().end() || prefix != set.prefixes().end()) {
    if (prefix == set.prefixes().end() || (symbol != set.symbols().end() && *symbol < *prefix)) {
      if (--steps < 0) return *symbol;
      AppendIfAny(*symbol++, out);
      continue;
    }
    const std::string& first = std::max(from, *prefix);
    if (--steps < 0) return first;
    for (At at = homes_.lower_bound(first);
         at != homes_.end() && at->first.view().starts_with(*prefix); at = Append(at, out)) {
      if (--steps < 0) return std::string(at->first.view());
    }
    ++prefix;
  }
  return std::nullopt;
}

std::optional<std::string_view> SymbolIndex::FirstFolded(const std::string& from) const {
  std::optional<std::string_view> first;
  if (const auto plain = homes_.lower_bound(from); plain != homes_.end())
    first = plain->first.view();
  const auto other = folded_.lower_bound({from, ""});
  if (other != folded_.end() && (!first || other->first < *first)) first = other->first;
  return first;
}

void SymbolIndex::FindFolded(const std::string& folded, std::vector<Entry>& out) const {
  AppendIfAny(folded, out);
  auto other = folded_.lower_bound({folded, ""});
  for (int n = 0; n < kMaxSpellings && other != folded_.end() && other->first == folded; ++n) {
    AppendIfAny(other->second, out);
    ++other;
  }
}

void SymbolIndex::FindNear(std::string_view wanted, std::vector<Entry>& out) const {
  for (const std::string& stem : Stems(FoldWanted(wanted))) {
    const MutexLock lock(mutex_);
    FindFolded(stem, out);
    if (stem.size() + 1 < kShortestTypo || stem.size() >= kLongestTypo) continue;
    // Tries in each place the characters that some symbol has there, as in a trie.
    for (size_t place = 0; place <= stem.size(); ++place) {
      const std::string start = stem.substr(0, place);
      for (int c = 0; c <= 0xff; ++c) {
        const auto next = FirstFolded(start + static_cast<char>(c));
        if (!next || !next->starts_with(start)) break;
        c = static_cast<unsigned char>((*next)[place]);
        FindFolded(start + static_cast<char>(c) + stem.substr(place), out);
      }
    }
  }
}

}  // namespace tickgate::dispatch
