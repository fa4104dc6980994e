#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "gateway/cache/follower.h"
#include "gateway/history/range_reader.h"
#include "gateway/ingest/cluster_watch.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// Keeps the history cache true to Kafka, and fills its gaps from there, newest first. One thread
// calls Step, which blocks; any may call the rest.
class CacheKeeper {
 public:
  struct Parts {
    HistoryCache& cache;
    const CacheFollower& follower;
    dispatch::Lanes& lanes;
    ClusterWatch& cluster;
    kafka::Admin& admin;
    const ReaderFactory& make_reader;
    const Clock& clock;
  };

  explicit CacheKeeper(Parts parts) : parts_(parts), reader_(parts.make_reader) {}

  // Returns the pause before the next.
  absl::Duration Step();
  // Makes a Step end soon.
  void Stop() { stopping_ = true; }

  // Whether it has tried to check every partition that the lanes have.
  bool settled() const;
  void Report(v1::GetStatusResponse& status) const;

 private:
  using States = std::vector<dispatch::PartitionState>;
  struct Policy {
    int64_t ask_at_ns = 0;
    int failures = 0;
    bool known = false;
    std::string problem;  // Why the topic is not cached.
  };

  void CheckPolicies(const States& states);
  void Trim(const LogBounds& bounds);
  // Has the cache trust these, with what it holds of them if Kafka has the same tail.
  void Verify(const States& states, const LogBounds& bounds);
  // Up to one segment. Returns its size.
  int64_t Backfill(const States& states, const LogBounds& bounds);
  // The time from which the cache has all of the topic's owned partitions, or zero.
  int64_t StartOf(const ServedTopic& served, const LogBounds& bounds) const;

  const Parts parts_;
  RangeReader reader_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int64_t> backfilled_ = 0;
  bool loaded_ = false;
  int64_t bytes_per_offset_ = 256;
  int64_t fill_at_ns_ = 0;

  mutable Mutex mutex_;
  std::map<std::string, Policy, std::less<>> policies_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<uint64_t> tried_ ABSL_GUARDED_BY(mutex_);  // Tenures.
  BoundsRef bounds_ ABSL_GUARDED_BY(mutex_);
  std::string problem_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
