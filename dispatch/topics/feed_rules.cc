#include "dispatch/topics/feed_rules.h"

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"

namespace tickgate::dispatch {
namespace {

using market::Fault;

std::string Spelling(std::string_view symbol) {
  std::string folded;
  for (const char c : symbol) {
    if (!absl::ascii_isspace(c)) folded.push_back(absl::ascii_toupper(c));
  }
  return folded;
}

}  // namespace

void FeedRules::OnFaults(market::Faults faults) {
  for (size_t i = 0; i < faults_.size(); ++i) {
    if ((faults & market::Bit(static_cast<Fault>(i))) != 0) {
      faults_[i].fetch_add(1, std::memory_order_relaxed);
    }
  }
}

void FeedRules::OnNewKey(std::string_view key, int32_t partition) {
  const size_t hash = absl::HashOf(key);
  const MutexLock lock(mutex_);
  if (const auto found = keys_.find(hash); found != keys_.end()) {
    FirstSeen& first = found->second;
    if (first.partition != partition && !std::exchange(first.split, true)) ++key_split_;
  } else if (keys_.size() < kMaxKeys) {
    keys_[hash].partition = partition;
    if (!spellings_.insert(absl::HashOf(Spelling(key))).second) ++key_variant_;
  }
}

void FeedRules::ForgetKeys() {
  const MutexLock lock(mutex_);
  keys_ = {};
  spellings_ = {};
}

std::map<std::string, int64_t> FeedRules::BadRecords() const {
  std::map<std::string, int64_t> counts;
  for (size_t i = 0; i < faults_.size(); ++i) {
    counts[std::string(market::FaultName(static_cast<Fault>(i)))] = faults_[i].load();
  }
  return counts;
}

std::map<std::string, int64_t> FeedRules::Violations() const {
  return {
      {"no_key", Count(Fault::kNoKey) + Count(Fault::kKeyNotUtf8) + Count(Fault::kKeyTooLong)},
      {"key_variant", key_variant_.load()},
      {"key_mismatch", Count(Fault::kKeyMismatch)},
      {"key_split", key_split_.load()},
      {"option_key", option_key_.load()},
      {"time_backwards", time_backwards_.load()},
      {"undecodable", Count(Fault::kNotJson) + Count(Fault::kTooDeep) + Count(Fault::kTooLarge) +
                          Count(Fault::kBadMember) + Count(Fault::kNoContract)},
      {"partition_count_changed", partition_count_changed_.load()},
  };
}

}  // namespace tickgate::dispatch
