#include "market/decoding/protobuf_reader.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

#include <bit>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/text.h"
#include "base/wire.h"

namespace tickgate::market {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr int kSingular = -1;

bool SendField(const Message& message, const Reflection& reflection, const FieldDescriptor* field,
               ValueSink& sink);

bool SendValue(const Message& message, const Reflection& reflection, const FieldDescriptor* field,
               int index, ValueSink& sink) {
#define GET(Type)                                            \
  (index == kSingular ? reflection.Get##Type(message, field) \
                      : reflection.GetRepeated##Type(message, field, index))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return sink.Int(GET(Int32));
    case FieldDescriptor::CPPTYPE_INT64:
      return sink.Int(GET(Int64));
    case FieldDescriptor::CPPTYPE_UINT32:
      return sink.Int(GET(UInt32));
    case FieldDescriptor::CPPTYPE_UINT64:
      return sink.Unsigned(GET(UInt64));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return sink.Double(GET(Double));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return sink.Float(GET(Float));
    case FieldDescriptor::CPPTYPE_BOOL:
      return sink.Bool(GET(Bool));
    case FieldDescriptor::CPPTYPE_ENUM: {
      if (field->enum_type()->full_name() == "google.protobuf.NullValue") return sink.Null();
      const int number = GET(EnumValue);
      const auto* value = field->enum_type()->FindValueByNumber(number);
      return value != nullptr ? sink.Text(value->name()) : sink.Int(number);
    }
    case FieldDescriptor::CPPTYPE_STRING: {
      const std::string text = GET(String);
      return field->type() == FieldDescriptor::TYPE_BYTES ? sink.Bytes(text)
                                                          : sink.CheckedText(text);
    }
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return SendMessage(GET(Message), /*is_record=*/false, sink);
  }
#undef GET
  return false;
}

bool SendEntry(const Message& entry, ValueSink& sink) {
  const Reflection& reflection = *entry.GetReflection();
  const FieldDescriptor* key = entry.GetDescriptor()->map_key();
  std::string name;
  if (key->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    name = reflection.GetString(entry, key);
    if (!IsUtf8(name)) return sink.Fail("a key is not UTF-8");
  } else {
    JsonSink digits;
    digits.Start(/*max_depth=*/0, /*max_bytes=*/0);
    SendValue(entry, reflection, key, kSingular, digits);
    name = digits.Finish();
  }
  return sink.Name(name) &&
         SendValue(entry, reflection, entry.GetDescriptor()->map_value(), kSingular, sink);
}

bool SendField(const Message& message, const Reflection& reflection, const FieldDescriptor* field,
               ValueSink& sink) {
  if (!field->is_repeated()) return SendValue(message, reflection, field, kSingular, sink);
  if (!(field->is_map() ? sink.BeginMap() : sink.Begin('['))) return false;
  for (int i = 0, size = reflection.FieldSize(message, field); i < size; ++i) {
    if (!(field->is_map() ? SendEntry(reflection.GetRepeatedMessage(message, field, i), sink)
                          : SendValue(message, reflection, field, i, sink))) {
      return false;
    }
  }
  return sink.End(field->is_map() ? '}' : ']');
}

// A field that has no presence is always there: missing from the bytes, it is zero.
bool IsThere(const Message& message, const Reflection& reflection, const FieldDescriptor* field) {
  if (field->is_repeated()) return reflection.FieldSize(message, field) > 0;
  return !field->has_presence() || reflection.HasField(message, field);
}

// Nothing unless the message is of a type that stands for a value. Those types are never taken from
// a schema's text, so they have their usual fields.
std::optional<bool> SendWellKnown(const Message& message, const Reflection& reflection,
                                  const Descriptor& type, ValueSink& sink) {
  if (type.containing_type() != nullptr) return std::nullopt;
  const std::string_view name = type.full_name();
  const auto int32 = [&](int index) { return reflection.GetInt32(message, type.field(index)); };
  if (name == "google.type.Date") {
    return sink.Text(absl::StrFormat("%04d-%02d-%02d", int32(0), int32(1), int32(2)));
  }
  if (name == "confluent.type.Decimal") {
    return sink.Decimal(reflection.GetString(message, type.field(0)), int32(2));
  }
  if (name == "google.protobuf.Timestamp" || name == "google.protobuf.Duration") {
    const absl::Duration span =
        absl::Seconds(reflection.GetInt64(message, type.field(0))) + absl::Nanoseconds(int32(1));
    const int64_t nanos = absl::ToInt64Nanoseconds(span);
    if (name.ends_with("Duration")) return sink.Int(nanos);
    if (absl::Nanoseconds(nanos) == span) return sink.Int(nanos, Logical::kNanos);
    return sink.Int(absl::ToInt64Milliseconds(span), Logical::kMillis);
  }
  if (name == "google.protobuf.Value") {
    const FieldDescriptor* kind = reflection.GetOneofFieldDescriptor(message, type.oneof_decl(0));
    return kind != nullptr ? SendField(message, reflection, kind, sink) : sink.Null();
  }
  if (name == "google.protobuf.Struct" || name == "google.protobuf.ListValue" ||
      name == "google.type.Decimal" || type.file()->name() == "google/protobuf/wrappers.proto") {
    return SendField(message, reflection, type.field(0), sink);
  }
  return std::nullopt;
}

// Protobuf sets aside a field of the wrong type as if it were unknown, and it would then read as 0.
bool CheckUnknownFields(const Message& message, const google::protobuf::UnknownFieldSet& unknown,
                        ValueSink& sink) {
  for (int i = 0; i < unknown.field_count(); ++i) {
    const auto* field = message.GetDescriptor()->FindFieldByNumber(unknown.field(i).number());
    // So is a value that a proto2 enum lacks, which leaves the field absent.
    if (field == nullptr || (field->enum_type() != nullptr && field->enum_type()->is_closed())) {
      continue;
    }
    return sink.Fail(absl::StrCat("the field ", field->name().substr(0, 64), " has another type"));
  }
  return true;
}

bool HasKnownFields(const Message& message) {
  std::vector<const FieldDescriptor*> known;
  message.GetReflection()->ListFields(message, &known);
  return !known.empty();
}

// Of a google.protobuf.Timestamp. Nothing unless it is well formed, and between 1970 and 2242.
std::optional<uint64_t> ReadNanos(std::string_view bytes) {
  uint64_t seconds = 0;
  uint64_t nanos = 0;
  WireReader reader(bytes);
  for (WireField field; !reader.rest().empty();) {
    const char tag = reader.rest().front();
    if ((tag != 1 << 3 && tag != 2 << 3) || !reader.Next(field)) return std::nullopt;
    (field.number == 1 ? seconds : nanos) = field.bits;
  }
  if (seconds >> 33 != 0 || nanos >= 1'000'000'000) return std::nullopt;
  return (seconds * 1'000'000'000) + nanos;
}

uint8_t WireTypeOf(FieldDescriptor::Type type) {
  switch (type) {
    case FieldDescriptor::TYPE_DOUBLE:
    case FieldDescriptor::TYPE_FIXED64:
    case FieldDescriptor::TYPE_SFIXED64:
      return 1;
    case FieldDescriptor::TYPE_STRING:
    case FieldDescriptor::TYPE_BYTES:
    case FieldDescriptor::TYPE_MESSAGE:
      return 2;
    case FieldDescriptor::TYPE_FLOAT:
    case FieldDescriptor::TYPE_FIXED32:
    case FieldDescriptor::TYPE_SFIXED32:
      return 5;
    default:
      return 0;
  }
}

bool IsUsual(const FieldDescriptor& field) {
  constexpr int kMaxNumber = 1'000;
  const Descriptor* inner = field.message_type();
  return field.number() <= kMaxNumber && !field.is_repeated() &&
         field.real_containing_oneof() == nullptr &&
         (field.enum_type() == nullptr ||
          (!field.enum_type()->is_closed() &&
           field.enum_type()->file()->package() != "google.protobuf")) &&
         (inner == nullptr || (field.type() == FieldDescriptor::TYPE_MESSAGE &&
                               inner->file()->name() == "google/protobuf/timestamp.proto"));
}

}  // namespace

ScalarMessage::ScalarMessage(const Descriptor& type) {
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (!IsUsual(*field)) {
      fields_.clear();
      return;
    }
    fields_.push_back({std::string(field->name()), field, field->type(), WireTypeOf(field->type()),
                       field->has_presence()});
  }
  for (Field& field : fields_) {
    const auto number = static_cast<size_t>(field.descriptor->number());
    if (number >= by_number_.size()) by_number_.resize(number + 1);
    by_number_[number] = &field;
  }
}

bool ScalarMessage::Scan(std::string_view bytes) {
  for (Field& field : fields_) {
    field.seen = false;
    field.bits = 0;
    field.bytes = {};
  }
  WireReader reader(bytes);
  for (WireField read; !reader.rest().empty();) {
    const int wire_type = reader.rest().front() & 7;
    if (!reader.Next(read) || read.number >= by_number_.size()) return false;
    Field* field = by_number_[read.number];
    if (field == nullptr || field->wire_type != wire_type || field->seen) return false;
    field->seen = true;
    field->bits = read.bits;
    field->bytes = read.bytes;
    if (field->type != FieldDescriptor::TYPE_MESSAGE) continue;
    const std::optional<uint64_t> nanos = ReadNanos(read.bytes);
    if (!nanos) return false;
    field->bits = *nanos;
  }
  return true;
}

bool ScalarMessage::SendField(const Field& field, ValueSink& sink) {
  if (!field.seen && field.has_presence) return sink.Null();
  const uint64_t bits = field.bits;
  const auto low = static_cast<uint32_t>(bits);
  switch (field.type) {
    case FieldDescriptor::TYPE_DOUBLE:
      return sink.Double(std::bit_cast<double>(bits));
    case FieldDescriptor::TYPE_FLOAT:
      return sink.Float(std::bit_cast<float>(low));
    case FieldDescriptor::TYPE_INT32:
    case FieldDescriptor::TYPE_SFIXED32:
      return sink.Int(static_cast<int32_t>(low));
    case FieldDescriptor::TYPE_UINT32:
    case FieldDescriptor::TYPE_FIXED32:
      return sink.Int(low);
    case FieldDescriptor::TYPE_UINT64:
    case FieldDescriptor::TYPE_FIXED64:
      return sink.Unsigned(bits);
    case FieldDescriptor::TYPE_SINT32:
      return sink.Int(static_cast<int32_t>((low >> 1) ^ -(low & 1)));
    case FieldDescriptor::TYPE_SINT64:
      return sink.Int(static_cast<int64_t>((bits >> 1) ^ -(bits & 1)));
    case FieldDescriptor::TYPE_BOOL:
      return sink.Bool(bits != 0);
    case FieldDescriptor::TYPE_STRING:
      return sink.CheckedText(field.bytes);
    case FieldDescriptor::TYPE_BYTES:
      return sink.Bytes(field.bytes);
    case FieldDescriptor::TYPE_MESSAGE:
      return sink.Int(static_cast<int64_t>(bits), Logical::kNanos);
    case FieldDescriptor::TYPE_ENUM: {
      const auto* value = field.descriptor->enum_type()->FindValueByNumber(static_cast<int>(low));
      return value != nullptr ? sink.Text(value->name()) : sink.Int(static_cast<int32_t>(low));
    }
    default:
      return sink.Int(static_cast<int64_t>(bits));
  }
}

std::optional<bool> ScalarMessage::Send(std::string_view bytes, ValueSink& sink) {
  if (fields_.empty() || !Scan(bytes)) return std::nullopt;
  if (!sink.Begin('{')) return false;
  for (const Field& field : fields_) {
    if (!sink.OwnedName(field.name) || !SendField(field, sink)) return false;
  }
  return sink.End('}');
}

bool SendMessage(const Message& message, bool is_record, ValueSink& sink) {
  const Descriptor& type = *message.GetDescriptor();
  const Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    if (!CheckUnknownFields(message, unknown, sink)) return false;
    if (is_record && !HasKnownFields(message))
      return sink.Fail("it has none of the message's fields");
  }
  if (const std::string_view file = type.file()->name();
      file.starts_with("google/") || file.starts_with("confluent/")) {
    if (const auto sent = SendWellKnown(message, reflection, type, sink)) return *sent;
  }
  if (!sink.Begin('{')) return false;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (!sink.Name(field->name())) return false;
    if (!(IsThere(message, reflection, field) ? SendField(message, reflection, field, sink)
                                              : sink.Null())) {
      return false;
    }
  }
  return sink.End('}');
}

}  // namespace tickgate::market
