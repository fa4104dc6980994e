#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "base/clock.h"
#include "dispatch/topics/catalog.h"

namespace tickgate::gateway {

// Where Kafka has lately been slow to give records, or has refused to. With it, only the first
// reader to come there finds out by waiting. It has at most one entry for each partition. Not
// thread-safe.
class Obstacles {
 public:
  static constexpr int64_t kSlowForNs = 60 * kSecond;
  static constexpr int64_t kDeniedForNs = 2 * kSecond;

  // It is the older records that are in tiered storage, so lower offsets count as slow too.
  void NoteSlow(const dispatch::Partition& partition, int64_t offset, int64_t now_ns);
  void NoteQuick(const dispatch::Partition& partition, int64_t offset);
  void NoteDenied(const dispatch::Partition& partition, int64_t now_ns);

  bool IsSlow(const dispatch::Partition& partition, int64_t offset, int64_t now_ns) const;
  bool IsDenied(const dispatch::Partition& partition, int64_t now_ns) const;
  // False only if nothing is slow or denied.
  bool MayHaveAny(int64_t now_ns) const { return now_ns < clear_ns_; }

 private:
  struct Entry {
    int64_t slow_offset = 0;
    int64_t slow_until_ns = 0;
    int64_t denied_until_ns = 0;
  };

  absl::flat_hash_map<const dispatch::Partition*, Entry> entries_;
  int64_t clear_ns_ = 0;
};

}  // namespace tickgate::gateway
