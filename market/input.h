// A record as it is handed to decoding, its limits, and what can be wrong with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "market/occ.h"

namespace tickgate::market {

// This many readable bytes must follow every payload handed to an Encoder.
inline constexpr size_t kPayloadPadding = 64;

struct PayloadLimits {
  // An update that would be larger travels without its body. A stock client takes 4 MiB.
  size_t max_bytes = (size_t{4} << 20) - (size_t{64} << 10);
  int max_depth = 32;
};

// What can be wrong with a record.
enum class Fault : uint8_t {
  kNoKey,
  kKeyNotUtf8,
  kKeyTooLong,
  kKeyMismatch,  // The payload's symbol differs from the key.
  kNotJson,
  kTooDeep,
  kTooLarge,
  kBadMember,
  kNoContract,  // An option record that names no readable contract.
  kWrappedKey,  // The key is JSON or binary, where a symbol's text is expected.
  kNoMatch,     // No member matches a typed field.
  kNoSchema,
  kBadEncoding,  // The bytes do not fit their schema.
  // These two break a rule of the feed, but the record is read in full.
  kFarEventTime,
  kBadKafkaTime,
};
inline constexpr size_t kFaultCount = 15;
// A bit per Fault.
using Faults = uint16_t;
constexpr Faults Bit(Fault fault) { return static_cast<Faults>(1U << static_cast<int>(fault)); }
inline constexpr Faults kTimeFaults = Bit(Fault::kFarEventTime) | Bit(Fault::kBadKafkaTime);

// Whether a record's Kafka time is unset, or was given in seconds or microseconds.
constexpr bool IsBadKafkaTime(int64_t time_ns) {
  const int64_t millis = time_ns / 1'000'000;
  return millis <= 0 || (millis >= 1'000'000'000 && millis < 4'200'000'000) ||
         millis >= INT64_MAX / 1'000'000;
}

inline constexpr size_t kMaxKeyBytes = 256;

// Where a record is routed. Found from the key alone.
struct Route {
  std::string_view
      symbol;  // A prefix of the key: all of it, its option root, or none if it is bad.
  Faults faults = 0;
};

struct Input {
  int32_t partition = 0;
  int32_t epoch = -1;  // Negative if unknown.
  int64_t offset = 0;
  int64_t time_ns = 0;
  bool tombstone = false;
  std::string_view key;
  std::string_view payload;            // Followed by kPayloadPadding readable bytes.
  Route route;                         // From RouteByKey.
  const Contract* contract = nullptr;  // From FindContract, on option topics.
};

}  // namespace tickgate::market
