#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

// The names that one topic's records have had in `fields`, from a sample: every record of a slow
// topic, and 100 a second of a fast one. Thread-safe.
class MemberNames {
 public:
  static constexpr size_t kMaxNames = 2'000;

  // Whether it would like another record. The time is the monotonic clock's.
  bool IsDue(int64_t now_ns) const { return due_ns_.load(std::memory_order_relaxed) <= now_ns; }
  void Sample(const market::Schema& schema, const market::Input& input, int64_t now_ns);
  std::vector<std::string> All() const;

 private:
  std::atomic<int64_t> due_ns_ = std::numeric_limits<int64_t>::min();
  mutable Mutex mutex_;
  absl::flat_hash_set<std::string> names_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::dispatch
