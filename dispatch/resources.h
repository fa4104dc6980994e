// What all lanes and streams of a gateway share: memory budgets, a clock and counters.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/clock.h"

namespace tickgate::dispatch {

// Counts against a limit. Those who charge it decide what to do when it is spent. Thread-safe.
class Budget {
 public:
  explicit Budget(int64_t limit) : limit_(limit) {}

  void Add(int64_t amount) { used_.fetch_add(amount, std::memory_order_relaxed); }
  int64_t used() const { return used_.load(std::memory_order_relaxed); }
  int64_t limit() const { return limit_; }
  // How far it is past three quarters of the limit.
  int64_t excess() const { return used() - (limit_ / 4 * 3); }
  bool tight() const { return excess() > 0; }
  bool spent() const { return used() > limit_; }

 private:
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

// One holder's part of a budget, given back when it goes. One thread sets it; any may read it.
class Charge {
 public:
  explicit Charge(Budget& budget) : budget_(budget) {}
  ~Charge() { Set(0); }

  void Set(int64_t amount) {
    const int64_t before = this->amount();
    if (amount == before) return;
    amount_.store(amount, std::memory_order_relaxed);
    budget_.Add(amount - before);
  }
  void Add(int64_t more) { Set(amount() + more); }
  int64_t amount() const { return amount_.load(std::memory_order_relaxed); }

 private:
  Budget& budget_;
  std::atomic<int64_t> amount_ = 0;
};

// A stream's share of memory: what it is charged at least, and may queue however full the buffers.
inline constexpr int64_t kStreamBytes = int64_t{64} << 10;

inline constexpr int64_t kForeverNs = std::numeric_limits<int64_t>::max();
inline const Clock kSystemClock;

struct Resources {
  // Whether a stream may have `bytes` of updates made for it now.
  bool MayMake(int64_t bytes) const { return bytes <= kStreamBytes || !buffered_bytes.spent(); }
  // The same for updates that have been made and counted, and may themselves have spent the budget.
  // If not, the stream lets them go, and waits until the buffers are no longer tight.
  bool MayKeep(int64_t bytes) const { return MayMake(bytes) || buffered_bytes.excess() <= bytes; }

  Budget buffered_bytes;  // Updates in outboxes and in writes.
  Budget rows;
  Budget row_bytes;
  Budget held_bytes;      // Rows that snapshots and conflated streams have yet to send.
  Budget stream_bytes;    // Requests, and what is made of them for as long as their streams last.
  int page_rows = 1'024;  // The most rows that one hold of a lane's lock deals with.
  const Clock& clock = kSystemClock;
  int64_t max_lag_ns = kForeverNs;  // An update that is later than this is not live.
  int64_t time_skew_ns = 0;         // How far record times may step back in an orderly log.
  // A replay in time order hands over to live once it has all that Kafka had this long ago.
  int64_t seam_ns = 2 * kSecond;

  // Set by a stream that waits for room in the buffers, and cleared by whoever makes some.
  std::atomic<bool> starved = false;

  std::atomic<int64_t> overflows = 0;
  std::atomic<int64_t> gaps = 0;
  std::atomic<int64_t> updates_conflated = 0;
  std::atomic<int64_t> rows_evicted = 0;
  std::atomic<int64_t> records_scanned = 0;
};

}  // namespace tickgate::dispatch
