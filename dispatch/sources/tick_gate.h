#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "dispatch/rows/split_keys.h"
#include "dispatch/streams/coverage.h"

namespace tickgate::dispatch {

// Each member of a group conflates its own partitions, so a key that two of them have would come
// twice in an interval. The sources of one conflated stream pass this gate. Their updates go
// straight through until such a repeat. From then they wait for the stream's next tick, at which
// only the latest of each row is sent. Thread-safe.
class TickGate : public std::enable_shared_from_this<TickGate> {
 public:
  struct Options {
    int64_t interval_ns = 0;
    int64_t max_bytes = 0;  // More than this does not wait for the tick.
    Waker wake;
  };

  TickGate(Options options, const Clock& clock, Resources& resources);

  // Puts the cover's source behind the gate.
  void Guard(Cover& cover);

 private:
  class Gated;
  struct Sent {
    int64_t at_ns = 0;
    int64_t time_ns = 0;  // Of its record.
    int64_t dropped = 0;  // Older updates that have come since, for the next one's `skipped`.
    int32_t partition = 0;
    bool split = false;
  };
  using SentRows = absl::flat_hash_map<size_t, Sent>;  // By the hash of the row's name.

  void Admit(Gated& source, ChunkRef chunk) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Pass(Gated& source, ChunkRef chunk) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  ChunkRef OnlyLatest(const Chunk& chunk, const LatestRows& latest)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsRow(const LatestRows::Version& version) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Sent& LastSent(const LatestRows::Version& version) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  const Clock& clock_;
  Resources& resources_;

  mutable Mutex mutex_;
  std::vector<Gated*> sources_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string_view> option_topics_ ABSL_GUARDED_BY(mutex_);
  SentRows sent_ ABSL_GUARDED_BY(mutex_);
  SentRows sent_before_ ABSL_GUARDED_BY(mutex_);  // In the interval before `sent_since_ns_`.
  int64_t sent_since_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t shut_until_ns_ ABSL_GUARDED_BY(mutex_) = 0;  // Zero while updates go straight through.
  int64_t waiting_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Charge charge_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::dispatch
