#pragma once

#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "dispatch/topics/position.h"
#include "dispatch/topics/symbol_set.h"

namespace tickgate::dispatch {

// Which symbols scans of Kafka have met on each partition, so that the next request for another
// need not scan those offsets again. It starts afresh past kMaxSymbols. Thread-safe.
class Sightings {
 public:
  static constexpr size_t kMaxSymbols = 1'000'000;

  struct Scan {
    int64_t from = 0;
    int64_t to = 0;
    int32_t epoch = kafka::kNoEpoch;        // Of its last record.
    absl::flat_hash_set<uint32_t> symbols;  // By HashSymbol.
  };

  // The partition's owner has read it up to `head` in this tenure. Zero if nobody vouches for it.
  void Vouch(const Partition& partition, uint64_t tenure, int64_t head);
  // To be taken before a scan begins, and passed to Note.
  int64_t generation() const;
  void Note(const Partition& partition, const Scan& scan, int64_t generation);

  // Of the offsets from a position up to `to`: the symbols are absent before `from`, and from there
  // nothing is known before `to`.
  struct Unknown {
    int64_t from;
    int64_t to;
  };
  Unknown Find(const SymbolSet& symbols, const StreamPosition& at, int64_t to) const;

 private:
  struct Known {
    uint64_t tenure = 0;
    int64_t head = 0;
    int64_t generation = 0;  // Of the tenure's start.
    int32_t epoch = kafka::kNoEpoch;
    absl::btree_map<int64_t, int64_t> scanned;  // From each range's end to its start.
    absl::flat_hash_set<uint32_t> symbols;
  };

  mutable Mutex mutex_;
  absl::flat_hash_map<const Partition*, Known> known_ ABSL_GUARDED_BY(mutex_);
  int64_t generation_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t symbols_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tickgate::dispatch
