// The schemas with which producers write Avro and Protobuf, and where they come from.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace tickgate::market {

class WriterSchema;
// Null for a JSON Schema, whose records need none to be read.
using WriterSchemaRef = std::shared_ptr<const WriterSchema>;

// A schema registry. Thread-safe, and no call waits for it.
class SchemaSource {
 public:
  virtual ~SchemaSource() = default;

  // `id` is 4 bytes, or a GUID's 16. A schema that has been given once is always given. Unavailable
  // means that it is being fetched, and `waits` that the topic's records are held back until it
  // comes. Any other error is why the record cannot be decoded.
  virtual absl::StatusOr<WriterSchemaRef> Find(std::string_view id, std::string_view topic,
                                               bool waits) = 0;
  // Whether some of the topic's records have been held back for longer than a fetch should take.
  virtual bool HoldsBack(std::string_view topic) const = 0;
};

}  // namespace tickgate::market
