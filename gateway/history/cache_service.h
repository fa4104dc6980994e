#pragma once

#include <atomic>
#include <cstdint>

#include "base/threads.h"
#include "gateway/history/cache_keeper.h"

namespace tickgate::gateway {

// The threads that fill a history cache. Thread-safe.
class CacheService {
 public:
  // The most memory that it and the cache take: two open segments and one from Kafka, each with
  // room to grow, a reader, blocks, and the files' indexes and symbols.
  static int64_t MemoryBytes(int64_t cache_bytes) {
    return (7 * SegmentBytes(cache_bytes)) + RangeReader::kPrefetchBytes +
           (2 * state::SortedFile::kCacheBytes);
  }

  CacheService(HistoryCache& cache, dispatch::Lanes& lanes, ClusterWatch& cluster,
               kafka::Admin& admin, const ReaderFactory& make_reader, const Clock& clock)
      : follower_(cache, lanes, clock),
        keeper_({cache, follower_, lanes, cluster, admin, make_reader, clock}) {
    following_.Start(
        "tg-cache",
        [this] { return follower_.Follow() ? absl::ZeroDuration() : absl::Milliseconds(100); },
        kNice);
    keeping_.Start("tg-backfill", [this] { return keeper_.Step(); }, kNice);
  }
  // Saves what it has.
  ~CacheService() {
    keeper_.Stop();
    keeping_.RequestStop();
    following_.Stop();
    follower_.Follow(/*last=*/true);
    keeping_.Stop();
  }

  // The lanes have other partitions.
  void Poke() { keeping_.Poke(); }
  // True at first, for a few seconds at most, while requests would miss a cache that has their
  // records.
  bool IsStarting() {
    if (started_) return false;
    int64_t first_ns = 0;
    first_asked_ns_.compare_exchange_strong(first_ns, MonotonicNs());
    started_ = keeper_.settled() || MonotonicNs() - first_asked_ns_ > 3 * kSecond;
    return !started_;
  }
  void Report(v1::GetStatusResponse& status) const { keeper_.Report(status); }

 private:
  // No lower. A process is gone only when its last thread has been given a core and has freed the
  // memory, which at 15 takes many seconds on an overloaded machine.
  static constexpr int kNice = 5;

  CacheFollower follower_;
  CacheKeeper keeper_;
  std::atomic<bool> started_ = false;
  std::atomic<int64_t> first_asked_ns_ = 0;
  Loop following_;
  Loop keeping_;
};

}  // namespace tickgate::gateway
