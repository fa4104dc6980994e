// From a Kafka record to the bytes of a v1::Update.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "market/occ.h"
#include "market/topic.h"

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
};
inline constexpr size_t kFaultCount = 9;
// A bit per Fault.
using Faults = uint16_t;
constexpr Faults Bit(Fault fault) { return static_cast<Faults>(1U << static_cast<int>(fault)); }
// A metric label, such as "no_key".
std::string_view FaultName(Fault fault);

inline constexpr size_t kMaxKeyBytes = 256;

// Where a record is routed. Found from the key alone.
struct Route {
  std::string_view
      symbol;  // A prefix of the key: all of it, its option root, or none if it is bad.
  Faults faults = 0;
};
Route RouteByKey(Kind kind, std::string_view key);

// A topic's name and settings, prepared for decoding. Immutable, so threads share it.
class Schema {
 public:
  // `settings` has passed Validate.
  Schema(std::string topic, TopicSettings settings, PayloadLimits limits = {});
  ~Schema();

  const std::string& topic() const { return topic_; }
  const TopicSettings& settings() const { return settings_; }
  const PayloadLimits& limits() const { return limits_; }

  struct Tables;
  const Tables& tables() const { return *tables_; }

 private:
  std::string topic_;
  TopicSettings settings_;
  PayloadLimits limits_;
  std::unique_ptr<const Tables> tables_;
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

struct Decoded {
  Faults faults = 0;     // Of the payload; the key's are in the Route.
  int64_t ts_event = 0;  // Zero if absent.
};

// Never fails: a bad record becomes an update that says what is wrong. One thread uses it.
class Encoder {
 public:
  Encoder();
  ~Encoder();

  // The contract of an option record, from its key or else its payload, decoding no more than it
  // must. A tombstone has an empty payload.
  std::optional<Contract> FindContract(const Schema& schema, std::string_view key,
                                       std::string_view payload);

  // Both append one element of SubscribeResponse.updates to `out`: tag, length and update.
  Decoded AppendTyped(const Schema& schema, const Input& input, std::string& out);
  static Decoded AppendRaw(const Schema& schema, const Input& input, std::string& out);

 private:
  struct Scratch;
  std::unique_ptr<Scratch> scratch_;
};

}  // namespace tickgate::market
