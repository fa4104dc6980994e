#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "dispatch/shapes/field.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

// One test of a field. Immutable.
class Condition {
 public:
  // InvalidArgument if it is malformed, or could hold on no kind of topic.
  static absl::StatusOr<Condition> Parse(const v1::Condition& given);

  const Field& field() const { return field_; }
  // InvalidArgument if the kind has the field, with a type that the values are not.
  absl::Status Check(market::Kind kind) const {
    return field_.IsTyped(kind) ? mismatch_ : absl::OkStatus();
  }

  bool Holds(const Operand& operand) const {
    const Values& values = operand.typed ? for_typed_ : for_member_;
    if (operand.type == Operand::Type::kNumber) [[likely]] {
      return Compare(absolute_ ? operand.number.Absolute() : operand.number, values.numbers);
    }
    if (operand.type == Operand::Type::kText) return Compare(operand.text, values.texts);
    if (operand.type == Operand::Type::kBool) return Compare(operand.number, values.bools);
    return operand.type == Operand::Type::kUnknown;
  }

 private:
  // Each list is sorted.
  struct Values {
    std::vector<Number> numbers;
    std::vector<Number> bools;
    std::vector<std::string> texts;
  };

  explicit Condition(const v1::Condition& given)
      : field_(given.field()), op_(given.op()), absolute_(given.absolute()) {}

  // Each returns why the value does not fit, or nothing.
  std::string AddForMember(const v1::Value& value);
  std::string AddForTyped(const v1::Value& value);
  std::string AddWord(const std::string& word);
  std::string AddText(const std::string& text);
  bool orders() const { return op_ >= v1::OP_LT && op_ <= v1::OP_GE; }

  template <typename One, typename Value>
  bool Compare(const One& one, const std::vector<Value>& values) const {
    if (values.empty()) return false;
    switch (op_) {
      case v1::OP_LT:
        return one < values[0];
      case v1::OP_LE:
        return one <= values[0];
      case v1::OP_GT:
        return one > values[0];
      case v1::OP_GE:
        return one >= values[0];
      default:
        return std::binary_search(values.begin(), values.end(), one) ==
               (op_ == v1::OP_EQ || op_ == v1::OP_IN);
    }
  }

  Field field_;
  v1::Op op_;
  bool absolute_;
  Values for_member_;
  Values for_typed_;
  absl::Status mismatch_;
};

}  // namespace tickgate::dispatch
