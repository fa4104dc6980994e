// Topics, their kinds, and how their payloads are to be read.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "market/schema_source.h"
#include "market/timestamp.h"

namespace tickgate::market {

// The numbers are those of v1::Kind.
enum class Kind : uint8_t { kTbbo = 1, kBar = 2, kImbalance = 3, kOption = 4, kFields = 5 };

std::string_view KindName(Kind kind);
absl::StatusOr<Kind> ParseKind(std::string_view name);

struct TopicSettings {
  bool unwraps() const { return unwrap.value_or(kind != Kind::kFields); }

  Kind kind = Kind::kFields;
  // A payload member's name to the typed field that it fills.
  std::map<std::string, std::string> spellings;
  // For times that name no zone. Without it they are ambiguous.
  std::optional<absl::TimeZone> time_zone;
  // Prices are divided by it.
  double price_scale = 1;
  // How far back a gateway with no checkpoint reads to restore the topic's rows.
  absl::Duration look_back = absl::Minutes(10);
  // Of its bars, if its name says.
  absl::Duration bar_interval;
  // It comes in bursts, and gets a lane of its own so as not to hold up ticks.
  bool bulk = false;
  // Of times that are numbers.
  TimeUnit time_unit = TimeUnit::kBySize;
  // The member that holds the symbol, in a key that is JSON or a record.
  std::string key_member;
  // Whether to take records out of Kafka Connect's and Debezium's envelopes.
  std::optional<bool> unwrap;
  // What the payloads are, if Protobuf that no registry describes.
  WriterSchemaRef message;
  std::shared_ptr<SchemaSource> schemas;  // Null without a registry.
};

// What the topic's name implies.
TopicSettings DefaultSettings(std::string_view topic);
// Fails, naming it, on a spelling for a field that the kind lacks or a scale that is not positive.
absl::Status Validate(const TopicSettings& settings);

std::span<const std::string_view> StandardTopics();

}  // namespace tickgate::market
