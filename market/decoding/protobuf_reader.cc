#include "market/decoding/protobuf_reader.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/unknown_field_set.h>

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/text.h"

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

}  // namespace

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
