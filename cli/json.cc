#include "cli/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "google/protobuf/descriptor.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr int kSingular = -1;

std::string MessageAsJson(const Message& message, bool selected);

// The fewest digits that read back as the same double.
std::string Number(double value) {
  if (!std::isfinite(value)) return "null";
  const bool plain = std::abs(value) >= 1e-6 && std::abs(value) < 1e15;
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value,
                                     plain ? std::chars_format::fixed : std::chars_format::general)
                           .ptr};
}

std::string Element(const Message& message, const FieldDescriptor* field, int index,
                    bool selected = false) {
  const Reflection& r = *message.GetReflection();
  const bool one = index == kSingular;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return absl::StrCat(one ? r.GetInt32(message, field)
                              : r.GetRepeatedInt32(message, field, index));
    case FieldDescriptor::CPPTYPE_INT64:
      return absl::StrCat(one ? r.GetInt64(message, field)
                              : r.GetRepeatedInt64(message, field, index));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return Number(one ? r.GetDouble(message, field) : r.GetRepeatedDouble(message, field, index));
    case FieldDescriptor::CPPTYPE_BOOL:
      return (one ? r.GetBool(message, field) : r.GetRepeatedBool(message, field, index)) ? "true"
                                                                                          : "false";
    case FieldDescriptor::CPPTYPE_ENUM:
      return JsonString(
          (one ? r.GetEnum(message, field) : r.GetRepeatedEnum(message, field, index))->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return JsonString(one ? r.GetString(message, field)
                            : r.GetRepeatedString(message, field, index));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return MessageAsJson(
          one ? r.GetMessage(message, field) : r.GetRepeatedMessage(message, field, index),
          selected);
    default:
      return "null";  // The protocol has no field of another type.
  }
}

std::string Repeated(const Message& message, const FieldDescriptor* field) {
  const Reflection& reflection = *message.GetReflection();
  std::vector<std::string> items;
  for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
    if (!field->is_map()) {
      items.push_back(Element(message, field, i));
      continue;
    }
    const Message& entry = reflection.GetRepeatedMessage(message, field, i);
    items.push_back(absl::StrCat(FieldAsJson(entry, *field->message_type()->map_key()), ":",
                                 FieldAsJson(entry, *field->message_type()->map_value())));
  }
  if (!field->is_map()) return absl::StrCat("[", absl::StrJoin(items, ","), "]");
  std::ranges::sort(items);
  return absl::StrCat("{", absl::StrJoin(items, ","), "}");
}

// Whether the field is left out when it has its default value.
bool MayBeAbsent(const FieldDescriptor& field, bool selected) {
  const bool is_left_view = field.containing_type() == v1::Update::descriptor() &&
                            field.number() == v1::Update::kLeftViewFieldNumber;
  return field.has_presence() || field.type() == FieldDescriptor::TYPE_STRING || is_left_view ||
         (selected && field.enum_type() != nullptr);
}

std::string MessageAsJson(const Message& message, bool selected) {
  const auto& type = *message.GetDescriptor();
  const Reflection& reflection = *message.GetReflection();
  if (&type == v1::Value::descriptor()) {
    const FieldDescriptor* set = reflection.GetOneofFieldDescriptor(message, type.oneof_decl(0));
    return set == nullptr ? "null" : FieldAsJson(message, *set);
  }
  std::string out = "{";
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    const bool may_be_absent = MayBeAbsent(*field, selected);
    if (!field->is_repeated() && may_be_absent && !reflection.HasField(message, field)) continue;
    absl::StrAppend(&out, out.size() > 1 ? ",\"" : "\"", field->name());
    if (field->is_repeated()) {
      absl::StrAppend(&out, "\":", Repeated(message, field));
    } else if (field->type() == FieldDescriptor::TYPE_BYTES &&
               !IsUtf8(reflection.GetString(message, field))) {
      absl::StrAppend(&out, "_base64\":\"",
                      absl::Base64Escape(reflection.GetString(message, field)), "\"");
    } else {
      absl::StrAppend(&out, "\":", Element(message, field, kSingular, selected));
    }
  }
  return out += '}';
}

}  // namespace

void AppendJsonLine(const Message& message, std::string& out, bool selected) {
  absl::StrAppend(&out, MessageAsJson(message, selected), "\n");
}

std::string FieldAsJson(const Message& message, const FieldDescriptor& field) {
  return Element(message, &field, kSingular);
}

}  // namespace tickgate::cli
