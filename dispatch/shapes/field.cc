#include "dispatch/shapes/field.h"

#include <bit>
#include <cmath>
#include <utility>

#include "base/wire.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

using google::protobuf::FieldDescriptor;
using market::Kind;
using v1::Update;

constexpr std::array kKinds = {Kind::kTbbo, Kind::kBar, Kind::kImbalance, Kind::kOption,
                               Kind::kFields};

std::vector<const FieldDescriptor*> TypedFields(Kind kind) {
  const auto of_update = [](int number) { return Update::descriptor()->FindFieldByNumber(number); };
  std::vector fields = {of_update(Update::kSymbolFieldNumber),
                        of_update(Update::kKafkaTimeNsFieldNumber)};
  if (kind == Kind::kOption) fields.push_back(of_update(Update::kContractFieldNumber));
  if (kind == Kind::kFields) return fields;
  const auto& body = *of_update(BodyNumber(kind))->message_type();
  for (int i = 0; i < body.field_count(); ++i) fields.push_back(body.field(i));
  return fields;
}

Operand OfDouble(uint64_t bits) {
  const auto value = std::bit_cast<double>(bits);
  if (std::isnan(value)) return {Operand::Type::kNone};
  return {.type = Operand::Type::kNumber, .number = {value}};
}

Operand OfInteger(uint64_t bits) {
  return {.type = Operand::Type::kNumber, .number = Number::Of(static_cast<int64_t>(bits))};
}

Operand OfTyped(FieldDescriptor::Type type, const WireField& field) {
  Operand operand{.type = Operand::Type::kText, .text = field.bytes};
  if (type != FieldDescriptor::TYPE_STRING) {
    operand = type == FieldDescriptor::TYPE_DOUBLE ? OfDouble(field.bits) : OfInteger(field.bits);
  }
  operand.typed = true;
  return operand;
}

Operand OfValue(std::string_view value) {
  WireField field;
  WireReader(value).Next(field);
  switch (field.number) {
    case v1::Value::kIntValueFieldNumber:
      return OfInteger(field.bits);
    case v1::Value::kDoubleValueFieldNumber:
      return OfDouble(field.bits);
    case v1::Value::kStringValueFieldNumber:
      return {.type = Operand::Type::kText, .text = field.bytes};
    case v1::Value::kBoolValueFieldNumber:
      return {.type = Operand::Type::kBool, .number = {field.bits != 0 ? 1.0 : 0.0}};
    default:
      return {Operand::Type::kNone};
  }
}

}  // namespace

Number Number::Of(int64_t integer) {
  constexpr int64_t kExact = int64_t{1} << 53;
  const auto nearest = static_cast<double>(integer);
  if (integer >= -kExact && integer <= kExact) return {nearest};
  return {nearest, static_cast<int32_t>(integer - static_cast<__int128_t>(nearest))};
}

int BodyNumber(Kind kind) {
  return kind == Kind::kFields ? 0 : Update::kTbboFieldNumber + static_cast<int>(kind) - 1;
}

std::vector<std::string> TypedNames(Kind kind) {
  std::vector<std::string> names;
  for (const FieldDescriptor* field : TypedFields(kind)) names.emplace_back(field->name());
  return names;
}

bool IsTime(const FieldDescriptor& field) {
  const std::string_view name = field.name();
  return name.starts_with("ts_") || name.ends_with("_time_ns");
}

Field::Field(std::string name) : name_(std::move(name)) {
  for (const Kind kind : kKinds) {
    for (const FieldDescriptor* field : TypedFields(kind)) {
      if (field->name() != name_) continue;
      numbers_[static_cast<size_t>(kind)] = field->number();
      of_update_ = field->containing_type() == Update::descriptor();
      typed_ = field;
    }
  }
}

Operand Field::Read(Kind kind, std::string_view update) const {
  const auto number = static_cast<uint64_t>(NumberIn(kind));
  const auto body = static_cast<uint64_t>(number == 0 || of_update_ ? 0 : BodyNumber(kind));
  Operand operand{Operand::Type::kNone};
  WireReader reader(update);
  for (WireField field; reader.Next(field);) {
    if (field.number == body) {
      WireReader inner(field.bytes);
      for (WireField one; inner.Next(one);) {
        if (one.number == number) return OfTyped(typed_->type(), one);
      }
    } else if (number == 0 && field.number == Update::kFieldsFieldNumber) {
      const MapEntry member = ReadMapEntry(field.bytes);
      if (member.key == name_) return OfValue(member.value);
    } else if (of_update_ && field.number == number) {
      operand = OfTyped(typed_->type(), field);  // It comes before `deleted`.
    } else if (field.number == Update::kDeletedFieldNumber ||
               (field.number == Update::kDecodeErrorFieldNumber && !operand.typed)) {
      return {Operand::Type::kUnknown};
    }
  }
  return operand;
}

}  // namespace tickgate::dispatch
