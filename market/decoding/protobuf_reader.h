#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "market/decoding/value_sink.h"

namespace tickgate::market {

// Sends a parsed message as an object, under its fields' own names. Times, dates, decimals,
// wrappers and Struct are sent as the values that they stand for. A whole record, unlike a part
// of one, is refused if all its fields are unknown.
bool SendMessage(const google::protobuf::Message& message, bool is_record, ValueSink& sink);

// The short way for the usual message, of single scalars and times. Reflection takes four times as
// long. It sends what SendMessage would. One thread uses it.
class ScalarMessage {
 public:
  explicit ScalarMessage(const google::protobuf::Descriptor& type);

  // Nothing, and nothing is sent, unless both the type and the bytes are of the usual kind.
  std::optional<bool> Send(std::string_view bytes, ValueSink& sink);

 private:
  struct Field {
    std::string name;
    const google::protobuf::FieldDescriptor* descriptor = nullptr;
    google::protobuf::FieldDescriptor::Type type{};
    uint8_t wire_type = 0;
    bool has_presence = false;
    // Of the record in hand.
    bool seen = false;
    uint64_t bits = 0;
    std::string_view bytes;
  };

  bool Scan(std::string_view bytes);
  static bool SendField(const Field& field, ValueSink& sink);

  std::vector<Field> fields_;  // Empty if the type is not of the usual kind.
  std::vector<Field*> by_number_;
};

}  // namespace tickgate::market
