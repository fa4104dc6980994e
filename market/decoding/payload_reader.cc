#include "market/decoding/payload_reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "market/writer_schemas.h"

namespace tickgate::market {
namespace {

using Error = Members::Error;

constexpr size_t kMaxDecoders = 256;
// A record's JSON may be this many times its size, which names and nulls can make it, or this
// large.
constexpr size_t kMaxGrowth = 256;
constexpr size_t kAlwaysAllowedBytes = size_t{64} << 10;

const Member* Named(const Members& members, std::string_view name) {
  const auto found = std::ranges::find(members.list, name, &Member::name);
  return found != members.list.end() ? &*found : nullptr;
}

// An object, or one that was serialized into a string.
bool HoldsObject(const Member* member) {
  return member != nullptr && member->text.starts_with('{');
}

}  // namespace

Members PayloadReader::ReadText(std::string_view text, const Dialect& dialect, PlainWriter* plain) {
  const std::string_view start = absl::StripLeadingAsciiWhitespace(text);
  if (start.starts_with("\"{")) return {.error = Error::kSerializedTwice};
  return ReadJson(text, dialect, plain);
}

const PayloadReader::Decoder& PayloadReader::Keep(std::string_view name, WriterSchemaRef schema) {
  if (decoders_.size() == kMaxDecoders) decoders_.clear();
  std::unique_ptr<WriterSchema::Reader> reader = schema != nullptr ? schema->NewReader() : nullptr;
  return decoders_.try_emplace(name, std::move(schema), std::move(reader)).first->second;
}

absl::StatusOr<const PayloadReader::Decoder*> PayloadReader::DecoderOf(const Frame& frame,
                                                                       const Dialect& dialect,
                                                                       bool waits) {
  static const auto* const kJson = new Decoder;
  if (frame.id.empty() || dialect.schemas == nullptr) {
    if (dialect.message == nullptr || frame.HoldsJson()) {
      if (frame.HoldsJson()) return kJson;
      return absl::NotFoundError("the gateway has no registry; start it with --schema-registry");
    }
    // Its address, which no id is as long as.
    const auto address = reinterpret_cast<uintptr_t>(dialect.message.get());
    const std::string_view name(reinterpret_cast<const char*>(&address), sizeof(address));
    const auto found = decoders_.find(name);
    return found != decoders_.end() ? &found->second : &Keep(name, dialect.message);
  }
  if (source_ != dialect.schemas) {
    source_ = dialect.schemas;
    decoders_.clear();
  }
  if (const auto found = decoders_.find(frame.id); found != decoders_.end()) return &found->second;
  const bool is_json = frame.HoldsJson();
  absl::StatusOr<WriterSchemaRef> schema =
      source_->Find(frame.id, dialect.topic, waits && !is_json);
  if (schema.ok()) return &Keep(frame.id, *std::move(schema));
  if (is_json) return kJson;
  return schema.status();
}

void PayloadReader::StartJson(size_t source_bytes, const Dialect& dialect) {
  text_.Start(dialect.limits.max_depth,
              std::min(kAlwaysAllowedBytes + (kMaxGrowth * source_bytes),
                       kAlwaysAllowedBytes + (2 * dialect.limits.max_bytes)));
}

std::string_view PayloadReader::ToJson(const Frame& frame, const Decoder& decoder,
                                       const Dialect& dialect) {
  StartJson(frame.body.size(), dialect);
  const bool read =
      decoder.reader != nullptr ? decoder.reader->Read(frame, text_) : text_.Number(frame.body);
  return read ? text_.Finish() : "";
}

Members PayloadReader::Refuse(std::string_view schema) {
  if (text_.too_deep()) return {.error = Error::kTooDeep};
  problem_ = absl::StrCat("the payload does not fit ", schema, ": ", text_.problem(),
                          "; check which schema the producer writes with");
  return {.error = Error::kBadEncoding};
}

Members PayloadReader::ReadOther(std::string_view payload, const Dialect& dialect,
                                 PlainWriter* plain) {
  std::optional<Frame> frame = FindFrame(payload);
  if (!frame) {
    if (dialect.message == nullptr) return ReadText(WithoutHeader(payload), dialect, plain);
    frame = Frame{.body = WithoutHeader(payload)};
  }
  const absl::StatusOr<const Decoder*> found = DecoderOf(*frame, dialect, /*waits=*/false);
  if (!found.ok()) {
    problem_ = absl::StrCat("the payload has a Confluent frame with schema id ",
                            SchemaIdText(frame->id), ", but ", found.status().message());
    return {.error = Error::kNoSchema};
  }
  const Decoder& decoder = **found;
  if (decoder.reader == nullptr) return ReadText(frame->body, dialect, plain);

  std::optional<PlainWriter> trial;
  if (plain != nullptr) trial = *plain;
  flat_.Start(dialect.spellings, trial ? &*trial : nullptr);
  if (decoder.reader->Read(*frame, flat_)) {
    if (trial) *plain = *trial;
    return flat_.Finish();
  }
  const std::string_view json = ToJson(*frame, decoder, dialect);
  if (!json.empty()) return ReadText(json, dialect, plain);
  return Refuse(
      frame->id.empty() || dialect.schemas == nullptr
          ? "the topic's Protobuf message"
          : absl::StrCat(decoder.schema->encoding(), " schema ", SchemaIdText(frame->id)));
}

// `inner` is a container, so nothing of its envelope has been given to `plain`.
Members PayloadReader::ReadInner(const Member& inner, const Member* schema, const Dialect& dialect,
                                 PlainWriter* plain) {
  if (inner.type == Member::Type::kString) return {.error = Error::kSerializedTwice};
  StartJson(inner.text.size(), dialect);
  if (schema == nullptr || !ConnectReader::HasLogicalTypes(schema->text)) {
    text_.Number(inner.text);
  } else if (!connect_.Read(schema->text, inner.text, text_)) {
    return Refuse("its Connect schema");
  }
  return ReadJson(text_.Finish(), dialect, plain);
}

Members PayloadReader::Unwrap(Members members, const Dialect& dialect, PlainWriter* plain) {
  const Member* schema = Named(members, "schema");
  if (const Member* payload = Named(members, "payload");
      HoldsObject(payload) && members.list.size() == (HoldsObject(schema) ? 2 : 1)) {
    members = ReadInner(*payload, schema, dialect, plain);
    if ((members.named & kTypedSlots) > uint32_t{1} << kTsEventSlot) return members;
  }
  const Member* op = Named(members, "op");
  if (op == nullptr) return members;
  if (op->text != "d") {
    const Member* after = Named(members, "after");
    return HoldsObject(after) ? ReadInner(*after, nullptr, dialect, plain) : members;
  }
  if (const Member* before = Named(members, "before"); HoldsObject(before)) {
    members = ReadInner(*before, nullptr, dialect, plain);
  }
  members.deleted = true;
  return members;
}

}  // namespace tickgate::market
