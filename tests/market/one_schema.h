// A registry of one schema, and the pieces of Avro. For tests, fuzzers and benchmarks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "market/schema_source.h"

namespace tickgate::market {

inline constexpr std::string_view kFrame{"\0\0\0\0\7", 5};

class OneSchema final : public SchemaSource {
 public:
  explicit OneSchema(absl::StatusOr<WriterSchemaRef> schema) : schema_(std::move(schema)) {}

  absl::StatusOr<WriterSchemaRef> Find(std::string_view /*id*/, std::string_view /*topic*/,
                                       bool /*waits*/) override {
    return schema_;
  }
  bool HoldsBack(std::string_view /*topic*/) const override { return false; }

 private:
  const absl::StatusOr<WriterSchemaRef> schema_;
};

inline std::string AvroLong(int64_t value) {
  std::string bytes;
  uint64_t bits = static_cast<uint64_t>(value) << 1 ^ (value < 0 ? UINT64_MAX : 0);
  for (; bits >= 0x80; bits >>= 7) bytes += static_cast<char>(bits | 0x80);
  return bytes + static_cast<char>(bits);
}

inline std::string AvroDouble(double value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

inline std::string AvroText(std::string_view text) {
  return AvroLong(std::ssize(text)).append(text);
}

}  // namespace tickgate::market
