#include "dispatch/topics/feed_rules.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/wire.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

using market::Bit;
using market::Fault;

constexpr size_t kExampleKeyBytes = 128;

std::string Spelling(std::string_view symbol) {
  std::string folded;
  for (const char c : symbol) {
    if (!absl::ascii_isspace(c)) folded.push_back(absl::ascii_toupper(c));
  }
  return folded;
}

FeedRules::Example ExampleOf(std::string_view key, int32_t partition, int64_t offset,
                             std::string_view error) {
  return {Printable(key.substr(0, kExampleKeyBytes)), partition, offset, std::string(error),
          absl::GetCurrentTimeNanos()};
}

// What may be the symbol: the last string of a JSON key, or the text that ends a binary one.
std::string_view SymbolInside(std::string_view key) {
  if (key.starts_with("Struct{") && key.ends_with('}'))
    return key.substr(0, key.size() - 1).substr(key.rfind('=') + 1);
  if (const size_t close = key.rfind('"'); close != std::string_view::npos) {
    key = key.substr(0, close);
    return key.substr(key.rfind('"') + 1);
  }
  const auto other = std::find_if_not(key.rbegin(), key.rend(), absl::ascii_isgraph);
  return key.substr(key.rend() - other);
}

struct Findings {
  std::string_view error;
  std::string_view symbol;  // The payload's, if it is not the key.
};

Findings ReadUpdate(std::string_view update) {
  Findings findings;
  WireReader reader(FirstContents(update));
  for (WireField field; reader.Next(field);) {
    if (field.number == v1::Update::kDecodeErrorFieldNumber) findings.error = field.bytes;
    if (field.number != v1::Update::kFieldsFieldNumber) continue;
    const MapEntry entry = ReadMapEntry(field.bytes);
    if (absl::EqualsIgnoreCase(entry.key, "symbol")) findings.symbol = FirstContents(entry.value);
  }
  return findings;
}

}  // namespace

bool FeedRules::AffordsChecking(int64_t records, int64_t now_ns) {
  // Two lanes may overwrite each other's step, which only has a few more checked.
  const int64_t paid_until_ns = std::max(checks_paid_until_ns_.load(), now_ns - (10 * kSecond)) +
                                (records * (kSecond / kChecksPerSecond));
  if (paid_until_ns > now_ns) return false;
  checks_paid_until_ns_ = paid_until_ns;
  return true;
}

void FeedRules::Describe(const market::Input& input, market::Faults faults,
                         std::string_view update) {
  constexpr market::Faults kNotInTheError =
      market::kTimeFaults | Bit(Fault::kWrappedKey) | Bit(Fault::kKeyMismatch);
  const Findings findings = ReadUpdate(update);
  const MutexLock lock(mutex_);
  const auto note_rowless = [&](std::string_view symbol, Fault fault) {
    mutex_.AssumeHeld();
    if (symbol.empty() || symbol.size() > market::kMaxKeyBytes) return;
    if (rowless_.size() == kMaxRowless) rowless_.clear();
    rowless_[symbol] = fault;
  };
  for (size_t i = 0; i < market::kFaultCount; ++i) {
    const auto fault = static_cast<Fault>(i);
    if ((faults & Bit(fault)) == 0) continue;
    const bool is_told = (Bit(fault) & kNotInTheError) == 0 && !findings.error.empty();
    examples_[market::FaultName(fault)] = ExampleOf(input.key, input.partition, input.offset,
                                                    is_told ? findings.error : FaultAdvice(fault));
    if ((input.route.faults & Bit(fault)) != 0) {
      note_rowless(SymbolInside(input.key), fault);
      note_rowless(findings.symbol, fault);
    } else if (input.route.faults == 0 && fault == Fault::kKeyMismatch) {
      note_rowless(findings.symbol, fault);
    } else if (input.contract == nullptr && (Bit(fault) & kNotInTheError) == 0) {
      note_rowless(input.route.symbol, fault);
    }
  }
}

void FeedRules::OnFaults(market::Faults faults) {
  for (size_t i = 0; i < faults_.size(); ++i) {
    if ((faults & market::Bit(static_cast<Fault>(i))) != 0) {
      faults_[i].fetch_add(1, std::memory_order_relaxed);
    }
  }
}

void FeedRules::OnNewKey(std::string_view key, int32_t partition, int64_t offset) {
  const size_t hash = absl::HashOf(key);
  const MutexLock lock(mutex_);
  if (const auto found = keys_.find(hash); found != keys_.end()) {
    FirstSeen& first = found->second;
    if (first.partition == partition || std::exchange(first.split, true)) return;
    ++key_split_;
    examples_["key_split"] =
        ExampleOf(key, partition, offset,
                  absl::StrCat("the key is on partition ", first.partition,
                               " too; have every producer partition by Murmur2"));
  } else if (keys_.size() < kMaxKeys) {
    keys_[hash].partition = partition;
    if (spellings_.insert(absl::HashOf(Spelling(key))).second) return;
    ++key_variant_;
    examples_["key_variant"] =
        ExampleOf(key, partition, offset,
                  "another key differs from it only in case or white space, and is another "
                  "symbol; spell each symbol one way");
  }
}

void FeedRules::ForgetKeys() {
  const MutexLock lock(mutex_);
  keys_ = {};
  spellings_ = {};
  rowless_ = {};
}

std::map<std::string_view, FeedRules::Example> FeedRules::Examples() const {
  const MutexLock lock(mutex_);
  return examples_;
}

std::optional<Fault> FeedRules::WhyNoRow(std::string_view symbol) const {
  const MutexLock lock(mutex_);
  const auto found = rowless_.find(symbol);
  return found != rowless_.end() ? std::optional(found->second) : std::nullopt;
}

std::map<std::string, int64_t> FeedRules::BadRecords() const {
  std::map<std::string, int64_t> counts;
  for (size_t i = 0; i < faults_.size(); ++i) {
    const auto fault = static_cast<Fault>(i);
    if ((Bit(fault) & market::kTimeFaults) != 0) continue;
    counts[std::string(market::FaultName(fault))] = Count(fault);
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
                          Count(Fault::kBadMember) + Count(Fault::kNoContract) +
                          Count(Fault::kNoMatch) + Count(Fault::kNoSchema) +
                          Count(Fault::kBadEncoding)},
      {"wrapped_key", Count(Fault::kWrappedKey)},
      {"event_time_far", Count(Fault::kFarEventTime)},
      {"kafka_time_bad", Count(Fault::kBadKafkaTime)},
      {"partition_count_changed", partition_count_changed_.load()},
  };
}

}  // namespace tickgate::dispatch
