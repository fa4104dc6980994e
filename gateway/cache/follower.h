#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "dispatch/lanes/lanes.h"
#include "gateway/cache/history_cache.h"

namespace tickgate::gateway {

// Of records, before they are compressed.
inline int64_t SegmentBytes(int64_t cache_bytes) {
  return std::min(cache_bytes / 8, int64_t{16} << 20);
}

// Fills the cache from the lanes' rings, so that ingest never waits for it. What has left a ring
// before it came is a gap, for the CacheKeeper. A segment that is not yet full is saved now and
// then, each time in place of the last. One thread calls Follow; any may call the rest.
class CacheFollower {
 public:
  CacheFollower(HistoryCache& cache, dispatch::Lanes& lanes, const Clock& clock)
      : cache_(cache), lanes_(lanes), clock_(clock) {}

  // Returns whether there is more at once. With `last`, it takes and saves all that there is.
  bool Follow(bool last = false);

  // The offset from which the partition is its business. Nothing if it is not following it yet.
  std::optional<int64_t> Ceiling(const dispatch::Partition& partition, uint64_t tenure) const;
  // Why the last save failed, or else empty.
  std::string problem() const;

 private:
  // Bulk topics have one of their own, so that a run is long enough to hold a whole chain.
  struct Open {
    SegmentBuilder builder;
    absl::flat_hash_map<const dispatch::Partition*, Intake> intakes;
    int64_t file = 0;
    bool changed = false;
    int64_t save_at_ns = 0;
  };

  bool Take(dispatch::Lane& lane, Open& open);
  void Save(Open& open, bool full);
  void SetCeiling(const dispatch::Partition& partition, const Intake& intake);

  HistoryCache& cache_;
  dispatch::Lanes& lanes_;
  const Clock& clock_;
  const int64_t segment_bytes_ = SegmentBytes(cache_.files().limit());
  Open ticks_;
  Open bulk_;

  mutable Mutex mutex_;
  absl::flat_hash_map<const dispatch::Partition*, dispatch::Lane::Follower> ceilings_
      ABSL_GUARDED_BY(mutex_);
  std::string problem_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
