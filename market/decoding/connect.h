// Kafka Connect's JSON, in which a schema says what some strings and integers stand for.
#pragma once

#include <memory>
#include <string_view>

#include "market/decoding/value_sink.h"

namespace tickgate::market {

inline constexpr std::string_view kVariableScaleDecimal = "io.debezium.data.VariableScaleDecimal";

// Of the name of one of Connect's or Debezium's types.
Logical ConnectLogical(std::string_view name);

// One thread uses it.
class ConnectReader {
 public:
  ConnectReader();
  ~ConnectReader();

  // If not, the payload is plain JSON as it stands.
  static bool HasLogicalTypes(std::string_view schema);
  // Both are valid JSON.
  bool Read(std::string_view schema, std::string_view payload, ValueSink& sink);

 private:
  struct Parsers;
  std::unique_ptr<Parsers> parsers_;
};

}  // namespace tickgate::market
