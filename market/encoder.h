// From a Kafka record to the bytes of a v1::Update.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "market/input.h"
#include "market/occ.h"
#include "market/topic.h"

namespace tickgate::market {

// A metric label, such as "no_key".
std::string_view FaultName(Fault fault);
// The cause and the remedy, for a record whose update does not say more.
std::string_view FaultAdvice(Fault fault);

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
  // must.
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
