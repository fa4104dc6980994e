// What all lanes and streams of a gateway share: memory budgets and counters.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace tickgate::dispatch {

// Counts against a limit. Those who charge it decide what to do when it is spent. Thread-safe.
class Budget {
 public:
  explicit Budget(int64_t limit) : limit_(limit) {}

  void Add(int64_t amount) { used_.fetch_add(amount, std::memory_order_relaxed); }
  int64_t used() const { return used_.load(std::memory_order_relaxed); }
  int64_t limit() const { return limit_; }
  bool tight() const { return used() > limit_ / 4 * 3; }
  bool spent() const { return used() > limit_; }

 private:
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

struct Resources {
  Budget buffered_bytes;  // Updates in outboxes and in writes.
  Budget rows;
  Budget row_bytes;
  Budget snapshot_bytes;  // Rows that unfinished snapshots keep alive.

  std::atomic<int64_t> overflows = 0;
  std::atomic<int64_t> gaps = 0;
  std::atomic<int64_t> updates_conflated = 0;
  std::atomic<int64_t> rows_evicted = 0;
  std::atomic<int64_t> records_scanned = 0;
};

}  // namespace tickgate::dispatch
