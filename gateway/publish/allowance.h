#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/mutex.h"
#include "gateway/config/options.h"

namespace tickgate::gateway {

// The limits on publishing: each principal's records a second, of which it may use one second's at
// once, and everyone's bytes on their way to Kafka. Thread-safe.
class Allowance {
 public:
  explicit Allowance(const Limits& limits)
      : rate_(limits.publish_rate), max_bytes_(limits.publish_bytes) {}

  // Takes from both, or fails as ResourceExhausted, names the limit and takes nothing.
  absl::Status Take(const std::string& principal, int64_t records, int64_t bytes, int64_t now_ns);
  void Return(int64_t bytes);

 private:
  const int64_t rate_;
  const int64_t max_bytes_;

  Mutex mutex_;
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // When each principal has its whole second's records again.
  absl::flat_hash_map<std::string, int64_t> refilled_ns_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
