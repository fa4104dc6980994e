#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  // Symbols whose records make no row. At this many it starts afresh.
  static constexpr size_t kMaxRowless = 10'000;
  // So many records a second are decoded only to be checked, and ten seconds' worth at once.
  static constexpr int64_t kChecksPerSecond = 10'000;

  struct Example {
    std::string key;
    int32_t partition = 0;
    int64_t offset = 0;
    std::string error;
    int64_t seen_ns = 0;
  };

  // Whether all of so many records may be checked. The time is the monotonic clock's.
  bool AffordsChecking(int64_t records, int64_t now_ns);
  void OnUnchecked(int64_t records) { unchecked_.fetch_add(records, std::memory_order_relaxed); }
  void OnFaults(market::Faults faults);
  // Keeps the record as the example of its faults. `update` is its typed one, as encoded.
  void Describe(const market::Input& input, market::Faults faults, std::string_view update);
  // A partition has got its first record of this key.
  void OnNewKey(std::string_view key, int32_t partition, int64_t offset);
  void OnOptionNotKeyedByRoot() { option_key_.fetch_add(1, std::memory_order_relaxed); }
  void OnTimeBackwards() { time_backwards_.fetch_add(1, std::memory_order_relaxed); }
  void OnPartitionCountChanged() { partition_count_changed_.fetch_add(1); }
  // The topic was deleted, so its keys start afresh.
  void ForgetKeys();

  int64_t Count(market::Fault fault) const { return faults_[static_cast<size_t>(fault)].load(); }
  int64_t unchecked() const { return unchecked_; }
  std::map<std::string, int64_t> BadRecords() const;
  std::map<std::string, int64_t> Violations() const;
  // By reason.
  std::map<std::string_view, Example> Examples() const;
  // What has kept records that are meant for the symbol from being its row.
  std::optional<market::Fault> WhyNoRow(std::string_view symbol) const;

 private:
  struct FirstSeen {
    int32_t partition = 0;
    bool split = false;
  };

  std::array<std::atomic<int64_t>, market::kFaultCount> faults_{};
  std::atomic<int64_t> option_key_ = 0;
  std::atomic<int64_t> time_backwards_ = 0;
  std::atomic<int64_t> partition_count_changed_ = 0;
  std::atomic<int64_t> key_split_ = 0;
  std::atomic<int64_t> key_variant_ = 0;
  std::atomic<int64_t> unchecked_ = 0;
  std::atomic<int64_t> checks_paid_until_ns_ = std::numeric_limits<int64_t>::min();

  mutable Mutex mutex_;
  // By the hash of the key.
  absl::flat_hash_map<size_t, FirstSeen> keys_ ABSL_GUARDED_BY(mutex_);
  // The hashes of the keys in upper case and without white space.
  absl::flat_hash_set<size_t> spellings_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string_view, Example> examples_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, market::Fault> rowless_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::dispatch
