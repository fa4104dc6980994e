// From a payload in any encoding and envelope to its members.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "market/decoding/connect.h"
#include "market/decoding/json_reader.h"
#include "market/decoding/writer_schema.h"
#include "market/input.h"
#include "market/topic.h"

namespace tickgate::market {

// How one topic's payloads are read.
struct Dialect {
  Dialect(std::string topic, const TopicSettings& settings, PayloadLimits limits)
      : topic(std::move(topic)),
        spellings(settings),
        limits(limits),
        unwraps(settings.unwraps()),
        message(settings.message),
        schemas(settings.schemas) {}

  std::string topic;
  Spellings spellings;
  PayloadLimits limits;
  bool unwraps;
  WriterSchemaRef message;
  std::shared_ptr<SchemaSource> schemas;
};

// One thread uses it.
class PayloadReader {
 public:
  // As JsonReader::Read. The payload may have a folded header.
  Members Read(std::string_view payload, const Dialect& dialect, PlainWriter* plain = nullptr) {
    const Members members = payload.starts_with('{') ? ReadJson(payload, dialect, plain)
                                                     : ReadOther(payload, dialect, plain);
    // An envelope has no typed field, but for a time that a spelling may have found.
    const bool typed = (members.named & kTypedSlots) > uint32_t{1} << kTsEventSlot;
    return typed || !dialect.unwraps ? members : Unwrap(members, dialect, plain);
  }
  // After kNoSchema or kBadEncoding: the cause and the remedy.
  const std::string& problem() const { return problem_; }

  struct Decoder {
    WriterSchemaRef schema;
    std::unique_ptr<WriterSchema::Reader> reader;  // Null for JSON.
  };
  // As SchemaSource::Find. The result lasts until the next call.
  absl::StatusOr<const Decoder*> DecoderOf(const Frame& frame, const Dialect& dialect, bool waits);
  // A framed value of any type as padded JSON, until the next call. Empty if it cannot be read.
  std::string_view ToJson(const Frame& frame, const Decoder& decoder, const Dialect& dialect);

 private:
  Members ReadJson(std::string_view json, const Dialect& dialect, PlainWriter* plain) {
    return json_.Read(json, dialect.spellings, dialect.limits.max_depth, plain);
  }
  Members ReadText(std::string_view text, const Dialect& dialect, PlainWriter* plain);
  Members ReadOther(std::string_view payload, const Dialect& dialect, PlainWriter* plain);
  Members Unwrap(Members members, const Dialect& dialect, PlainWriter* plain);
  Members ReadInner(const Member& inner, const Member* schema, const Dialect& dialect,
                    PlainWriter* plain);
  const Decoder& Keep(std::string_view name, WriterSchemaRef schema);
  void StartJson(size_t source_bytes, const Dialect& dialect);
  Members Refuse(std::string_view schema);

  JsonReader json_;
  ConnectReader connect_;
  FlatSink flat_;
  JsonSink text_;
  std::string problem_;

  std::shared_ptr<SchemaSource> source_;  // Of those decoders that are kept by a schema's id.
  absl::flat_hash_map<std::string, Decoder> decoders_;
};

}  // namespace tickgate::market
