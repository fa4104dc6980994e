// The seam behind which the binary encodings lie.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "market/decoding/frame.h"
#include "market/decoding/value_sink.h"

namespace tickgate::market {

// Immutable, so threads share it.
class WriterSchema {
 public:
  // Reads records of one schema, which must outlive it. One thread uses it.
  class Reader {
   public:
    virtual ~Reader() = default;
    // False if the sink has stopped it, or has been told why the bytes do not fit.
    virtual bool Read(const Frame& frame, ValueSink& sink) = 0;
  };

  virtual ~WriterSchema() = default;
  virtual std::unique_ptr<Reader> NewReader() const = 0;
  // "Avro" or "Protobuf".
  virtual std::string_view encoding() const = 0;
  // Whether a record may be a Debezium envelope, as it has a field named `op`.
  virtual bool has_op() const = 0;
};

// Takes a variable-length, zigzag integer off the front, as in Avro and in a frame's indexes.
inline bool TakeZigZag(std::string_view& bytes, int64_t& value) {
  uint64_t bits = 0;
#pragma GCC unroll 10
  for (size_t i = 0; i < 10; ++i) {
    if (i == bytes.size()) break;
    bits |= static_cast<uint64_t>(bytes[i] & 0x7F) << (7 * i);
    if ((bytes[i] & 0x80) != 0) continue;
    bytes.remove_prefix(i + 1);
    value = static_cast<int64_t>((bits >> 1) ^ -(bits & 1));
    return true;
  }
  return false;
}

}  // namespace tickgate::market
