#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/threads.h"
#include "dispatch/streams/stream.h"

namespace tickgate::gateway {

// The threads that write to clients, and the pace at which they do. A write costs tens of
// microseconds whatever it holds. So when writes take more than their share of the time, each
// stream's are spaced out until they do not, and carry more each. Thread-safe.
class Writers {
 public:
  // `threads` is how many `tasks` has.
  Writers(Executor& tasks, int threads);

  Executor& tasks() { return tasks_; }
  // The least time between two writes to one stream. Zero unless the gateway is busy.
  int64_t spacing_ns() const { return spacing_ns_.load(std::memory_order_relaxed); }
  // How long ingest may wait for a larger batch, which then costs every stream less.
  int64_t linger_ns() const { return spacing_ns() < 2 * kMillisecond ? 0 : spacing_ns() / 6; }
  void OnWrite(const dispatch::Response& response, int64_t now_ns);
  // Time spent on a write that spacing could have joined with another. Zero for any other write.
  void OnSpent(int64_t spent_ns, int64_t now_ns);

  void Report(v1::GetStatusResponse& status) const;

 private:
  static constexpr std::array<int64_t, 15> kLatencyBoundsUs = {
      25,     50,     100,    250,     500,     1'000,     2'500,     5'000,
      10'000, 25'000, 50'000, 100'000, 250'000, 1'000'000, 10'000'000};

  const double affordable_cores_;
  std::atomic<int64_t> spacing_ns_ = 0;
  std::atomic<int64_t> window_start_ns_ = 0;
  std::atomic<int64_t> window_spent_ns_ = 0;

  std::atomic<int64_t> responses_ = 0;
  std::atomic<int64_t> updates_ = 0;
  std::atomic<int64_t> bytes_ = 0;
  std::array<std::atomic<int64_t>, kLatencyBoundsUs.size() + 1> latencies_{};
  std::atomic<double> latency_sum_seconds_ = 0;

  Executor& tasks_;
};

}  // namespace tickgate::gateway
