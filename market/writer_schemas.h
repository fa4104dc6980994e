// From a schema's text to something that can read records.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "market/schema_source.h"

namespace tickgate::market {

// Of a schema together with those that it refers to.
inline constexpr size_t kMaxSchemaBytes = size_t{1} << 20;
inline constexpr size_t kMaxSchemaReferences = 100;
inline constexpr int kMaxSchemaDepth = 128;  // Of an Avro schema's JSON.

struct SchemaText {
  std::string name;  // By which others refer to it.
  std::string text;
};

// The schema is the last of `texts`, and each comes after those that it refers to.
absl::StatusOr<WriterSchemaRef> ParseAvroSchema(std::span<const SchemaText> texts);
// A text is a .proto file, or its descriptor in base 64.
absl::StatusOr<WriterSchemaRef> ParseProtobufSchema(std::span<const SchemaText> texts);
// One message of a FileDescriptorSet, for records that do not say which they hold.
absl::StatusOr<WriterSchemaRef> LoadProtobufMessage(std::string_view descriptors,
                                                    const std::string& message);

// "7", or a GUID in its usual form.
std::string SchemaIdText(std::string_view id);

}  // namespace tickgate::market
