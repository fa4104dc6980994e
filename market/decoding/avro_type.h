// An Avro schema, as its reader walks it.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "market/decoding/value_sink.h"
#include "market/writer_schemas.h"

namespace tickgate::market {

struct AvroType {
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kLong,  // Or int, which is written alike.
    kFloat,
    kDouble,
    kBytes,
    kString,
    kFixed,
    kEnum,
    kArray,
    kMap,
    kRecord,
    kUnion,
  };

  Kind kind = Kind::kNull;
  Logical logical = Logical::kNone;
  bool local = false;    // A time with no zone.
  bool decimal = false;  // Of bytes, fixed, or Debezium's record of a scale and a value.
  int64_t scale = 0;
  int64_t size = 0;                // Of a fixed.
  std::vector<std::string> names;  // Of a record's fields, or an enum's symbols.
  // A record's fields, a union's branches, or the one type of an array's or a map's items. Only
  // through a record does a type contain itself, and no union holds a union.
  std::vector<const AvroType*> children;
};

// As ParseAvroSchema. The result is one of `types`, which must stay where it is.
absl::StatusOr<const AvroType*> ParseAvroTypes(std::span<const SchemaText> texts,
                                               std::deque<AvroType>& types);

}  // namespace tickgate::market
