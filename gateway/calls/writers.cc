#include "gateway/calls/writers.h"

#include <algorithm>

namespace tickgate::gateway {
namespace {

// Below this, spacing would save CPU that nobody needs, at the price of delay.
constexpr double kShareOfEachThread = 0.6;
// A write that seems to take longer was interrupted.
constexpr int64_t kLongestWriteNs = 300'000;
constexpr int64_t kWindowNs = 25 * kMillisecond;
constexpr double kMinSpacingNs = 100'000;
constexpr double kMaxSpacingNs = 25 * kMillisecond;

}  // namespace

Writers::Writers(Executor& tasks, int threads)
    : affordable_cores_(kShareOfEachThread * threads), tasks_(tasks) {}

void Writers::OnWrite(const dispatch::Response& response, int64_t now_ns) {
  int64_t updates = 0;
  size_t bytes = response.tail.size();
  double seconds = 0;
  std::array<int64_t, kLatencyBoundsUs.size() + 1> latencies{};
  for (const dispatch::ChunkRef& chunk : response.chunks) {
    const dispatch::Chunk::Contents& contents = chunk->contents();
    updates += contents.updates;
    bytes += contents.bytes.size();
    if (contents.times.polled_ns == 0) continue;
    const int64_t took_ns = std::max<int64_t>(now_ns - contents.times.polled_ns, 0);
    latencies[std::ranges::lower_bound(kLatencyBoundsUs, took_ns / 1'000) -
              kLatencyBoundsUs.begin()] += contents.updates;
    seconds += static_cast<double>(took_ns) / 1e9 * static_cast<double>(contents.updates);
  }
  for (size_t i = 0; i < latencies.size(); ++i) {
    if (latencies[i] > 0) latencies_[i] += latencies[i];
  }
  if (seconds > 0) latency_sum_seconds_ += seconds;
  ++responses_;
  updates_ += updates;
  bytes_ += static_cast<int64_t>(bytes);
}

void Writers::OnSpent(int64_t spent_ns, int64_t now_ns) {
  window_spent_ns_ += std::min(spent_ns, kLongestWriteNs);
  int64_t start_ns = window_start_ns_.load(std::memory_order_relaxed);
  if (now_ns - start_ns < kWindowNs ||
      !window_start_ns_.compare_exchange_strong(start_ns, now_ns)) {
    return;
  }
  const double load = static_cast<double>(window_spent_ns_.exchange(0)) /
                      static_cast<double>(now_ns - start_ns) / affordable_cores_;
  auto spacing = static_cast<double>(spacing_ns());
  if (load > 1) {
    spacing =
        std::min(std::max(spacing, kMinSpacingNs) * std::min(load * load, 8.0), kMaxSpacingNs);
  } else {
    spacing *= now_ns - start_ns > 4 * kWindowNs ? load : std::max(load, 0.8);
  }
  spacing_ns_ = spacing < kMinSpacingNs / 2 ? 0 : static_cast<int64_t>(spacing);
}

void Writers::Report(v1::GetStatusResponse& status) const {
  status.mutable_totals()->set_responses_sent(responses_);
  status.mutable_totals()->set_updates_sent(updates_);
  status.mutable_totals()->set_bytes_sent(bytes_);
  v1::Histogram& histogram = *status.mutable_latency_seconds();
  for (const int64_t bound : kLatencyBoundsUs)
    histogram.add_upper_bounds(static_cast<double>(bound) / 1e6);
  for (const auto& count : latencies_) histogram.add_counts(count);
  histogram.set_sum(latency_sum_seconds_);
}

}  // namespace tickgate::gateway
