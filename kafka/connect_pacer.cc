#include "kafka/connect_pacer.h"

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace tickgate::kafka {
namespace {

// Short at first, for the next attempt may be at the host's other address. The longest is below
// librdkafka's own back-off, during which the thread can serve other work and so should wait there.
constexpr int64_t kShortestPauseNs = 5 * kMillisecond;
constexpr int64_t kLongestPauseNs = 350 * kMillisecond;

thread_local int64_t pause_ns = 0;
thread_local int64_t attempted_ns = 0;

}  // namespace

void ConnectPacer::BeforeAttempt() {
  const MutexLock lock(mutex_);
  while (!stopping_ && stopped_.WaitUntil(mutex_, attempted_ns + pause_ns)) {
  }
  attempted_ns = MonotonicNs();
  pause_ns = std::clamp(2 * pause_ns, kShortestPauseNs, kLongestPauseNs);
}

void ConnectPacer::OnConnected() { pause_ns = 0; }

void ConnectPacer::Stop() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  stopped_.NotifyAll();
}

}  // namespace tickgate::kafka
