#include "dispatch/sources/sightings.h"

#include <algorithm>

#include "dispatch/batches/batch.h"

namespace tickgate::dispatch {
namespace {

constexpr size_t kMaxRanges = 64;

}  // namespace

void Sightings::Vouch(const Partition& partition, uint64_t tenure, int64_t head) {
  const MutexLock lock(mutex_);
  Known& known = known_[&partition];
  if (known.tenure != tenure) {
    symbols_ -= known.symbols.size();
    known = {.tenure = tenure, .generation = ++generation_};
  }
  known.head = tenure != 0 ? std::max(known.head, head) : 0;
}

int64_t Sightings::generation() const {
  const MutexLock lock(mutex_);
  return generation_;
}

void Sightings::Note(const Partition& partition, const Scan& scan, int64_t generation) {
  const MutexLock lock(mutex_);
  const auto found = known_.find(&partition);
  if (found == known_.end() || found->second.generation > generation) return;
  Known& known = found->second;
  int64_t from = scan.from;
  int64_t to = std::min(scan.to, known.head);
  if (from >= to) return;
  for (auto next = known.scanned.lower_bound(from);
       next != known.scanned.end() && next->second <= to; next = known.scanned.erase(next)) {
    from = std::min(from, next->second);
    to = std::max(to, next->first);
  }
  known.scanned[to] = from;
  if (known.scanned.size() > kMaxRanges) known.scanned.erase(known.scanned.begin());
  known.epoch = std::max(known.epoch, scan.epoch);
  symbols_ -= known.symbols.size();
  known.symbols.insert(scan.symbols.begin(), scan.symbols.end());
  symbols_ += known.symbols.size();
  if (symbols_ <= kMaxSymbols) return;
  known_.clear();
  symbols_ = 0;
}

Sightings::Unknown Sightings::Find(const SymbolSet& symbols, const StreamPosition& at,
                                   int64_t to) const {
  const auto [offset, epoch] = at.position;
  Unknown unknown{offset, to};
  const MutexLock lock(mutex_);
  const auto found = known_.find(at.partition);
  if (found == known_.end() || !symbols.prefixes().empty()) return unknown;
  const Known& known = found->second;
  const auto range = known.scanned.upper_bound(offset);
  const auto was_met = [&](const std::string& symbol) {
    return known.symbols.contains(HashSymbol(symbol));
  };
  if (range == known.scanned.end() || std::ranges::any_of(symbols.symbols(), was_met))
    return unknown;
  if (range->second > offset) {
    unknown.to = std::min(range->second, to);
  } else if (epoch == kafka::kNoEpoch || epoch >= known.epoch) {
    // A position with an older epoch may be from before a truncation, which only Kafka can tell.
    unknown.from = std::min(range->first, to);
  }
  return unknown;
}

}  // namespace tickgate::dispatch
