#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

// Counts one topic's bad records, and the ways in which its producers break the feed's rules.
// Thread-safe.
class FeedRules {
 public:
  // Keys past this many are not compared with the others.
  static constexpr size_t kMaxKeys = 200'000;

  void OnFaults(market::Faults faults);
  // A partition has got its first record of this key.
  void OnNewKey(std::string_view key, int32_t partition);
  void OnOptionNotKeyedByRoot() { option_key_.fetch_add(1, std::memory_order_relaxed); }
  void OnTimeBackwards() { time_backwards_.fetch_add(1, std::memory_order_relaxed); }
  void OnPartitionCountChanged() { partition_count_changed_.fetch_add(1); }
  // The topic was deleted, so its keys start afresh.
  void ForgetKeys();

  std::map<std::string, int64_t> BadRecords() const;
  std::map<std::string, int64_t> Violations() const;

 private:
  struct FirstSeen {
    int32_t partition = 0;
    bool split = false;
  };

  int64_t Count(market::Fault fault) const { return faults_[static_cast<size_t>(fault)].load(); }

  std::array<std::atomic<int64_t>, market::kFaultCount> faults_{};
  std::atomic<int64_t> option_key_ = 0;
  std::atomic<int64_t> time_backwards_ = 0;
  std::atomic<int64_t> partition_count_changed_ = 0;
  std::atomic<int64_t> key_split_ = 0;
  std::atomic<int64_t> key_variant_ = 0;

  Mutex mutex_;
  // By the hash of the key.
  absl::flat_hash_map<size_t, FirstSeen> keys_ ABSL_GUARDED_BY(mutex_);
  // The hashes of the keys in upper case and without white space.
  absl::flat_hash_set<size_t> spellings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::dispatch
