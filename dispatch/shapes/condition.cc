#include "dispatch/shapes/condition.h"

#include <cmath>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "dispatch/topics/quote.h"
#include "market/occ.h"
#include "market/timestamp.h"

namespace tickgate::dispatch {
namespace {

using absl::StrCat;
using google::protobuf::FieldDescriptor;

constexpr size_t kMaxTextBytes = 1'024;

std::optional<Number> NumberOf(const v1::Value& value) {
  if (value.has_int_value()) return Number::Of(value.int_value());
  return value.has_double_value() ? std::optional(Number{value.double_value()}) : std::nullopt;
}

std::string Spell(const v1::Value& value) {
  if (value.has_string_value()) return StrCat("the text ", Quote(value.string_value()));
  return value.has_bool_value() ? "true or false" : "a number";
}

// Whether no absolute value can pass. The numbers are sorted.
bool IsBelowZero(v1::Op op, const std::vector<Number>& numbers) {
  if (op == v1::OP_LT) return numbers.back() <= Number();
  return (op == v1::OP_LE || op == v1::OP_EQ || op == v1::OP_IN) && numbers.back() < Number();
}

}  // namespace

absl::StatusOr<Condition> Condition::Parse(const v1::Condition& given) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(StrCat("the condition on ", Quote(given.field()), " ", why));
  };
  if (given.op() == v1::OP_UNSPECIFIED || !v1::Op_IsValid(given.op())) {
    return refuse("has no op that this gateway knows");
  }
  if (given.values().empty()) return refuse("has no value");
  if (given.values_size() > 1 && given.op() != v1::OP_IN && given.op() != v1::OP_NOT_IN) {
    return refuse("has several values, which only OP_IN and OP_NOT_IN take");
  }
  Condition condition(given);
  for (const v1::Value& value : given.values()) {
    if (const std::string why = condition.AddForMember(value); !why.empty()) return refuse(why);
    if (condition.field_.typed() == nullptr || !condition.mismatch_.ok()) continue;
    if (const std::string why = condition.AddForTyped(value); !why.empty()) {
      condition.mismatch_ = refuse("can never hold: " + why);
      condition.for_typed_ = {};
    }
  }
  for (Values* values : {&condition.for_member_, &condition.for_typed_}) {
    std::ranges::sort(values->numbers, std::less<>());
    std::ranges::sort(values->bools, std::less<>());
    std::ranges::sort(values->texts);
  }
  if (given.absolute() && IsBelowZero(given.op(), condition.for_member_.numbers)) {
    return refuse("can never hold: an absolute value is not negative");
  }
  return condition;
}

std::string Condition::AddForMember(const v1::Value& value) {
  if (const std::optional<Number> number = NumberOf(value)) {
    if (std::isnan(number->nearest)) return "can never hold: nothing compares with NaN";
    for_member_.numbers.push_back(*number);
    return "";
  }
  if (!value.has_string_value() && !value.has_bool_value()) {
    return "has a value that is not a number, text, true or false";
  }
  if (absolute_) return "can never hold: an absolute value is a number, not " + Spell(value);
  if (value.has_bool_value()) {
    for_member_.bools.push_back({value.bool_value() ? 1.0 : 0.0});
    return orders() ? "can never hold: true and false have no order" : "";
  }
  if (value.string_value().size() > kMaxTextBytes) {
    return StrCat("has text of more than ", kMaxTextBytes, " bytes");
  }
  for_member_.texts.push_back(value.string_value());
  return "";
}

std::string Condition::AddForTyped(const v1::Value& value) {
  const FieldDescriptor& field = *field_.typed();
  if (field.enum_type() != nullptr) return AddWord(value.string_value());
  if (field.type() == FieldDescriptor::TYPE_STRING) {
    return value.has_string_value() ? AddText(value.string_value())
                                    : "the field is text, not " + Spell(value);
  }
  std::optional<Number> number = NumberOf(value);
  if (IsTime(field) && value.has_string_value()) {
    const auto time_ns = market::ParseTimestamp(value.string_value(), std::nullopt).value;
    if (time_ns) number = Number::Of(*time_ns);
  }
  if (number) {
    for_typed_.numbers.push_back(*number);
    return "";
  }
  return StrCat("the field is ",
                IsTime(field) ? "a time, in nanoseconds or as 2025-10-28T10:00:00Z" : "a number",
                ", not ", Spell(value));
}

std::string Condition::AddWord(const std::string& word) {
  const auto& words = *field_.typed()->enum_type();
  const size_t prefix = words.value(0)->name().size() - std::string_view("UNSPECIFIED").size();
  std::vector<std::string_view> known;
  for (int i = 1; i < words.value_count(); ++i) {
    const std::string_view full = words.value(i)->name();
    known.push_back(full.substr(prefix));
    if (!absl::EqualsIgnoreCase(word, full) && !absl::EqualsIgnoreCase(word, known.back()))
      continue;
    for_typed_.numbers.push_back(Number::Of(words.value(i)->number()));
    return orders() ? "the field's values have no order" : "";
  }
  return "the field is one of the names " + absl::StrJoin(known, ", ");
}

// Dates and contracts are held in one spelling.
std::string Condition::AddText(const std::string& text) {
  std::string& held = for_typed_.texts.emplace_back(text);
  if (field_.name() == "expiry" && !market::ParseExpiry(text)) {
    return StrCat("the field is a date as YYYY-MM-DD, not ", Quote(text));
  }
  if (field_.name() != "chain" && field_.name() != "contract") return "";
  const std::optional<market::Contract> contract = market::ParseOcc(text);
  if (contract) held = contract->symbol();
  if (contract || orders()) return "";
  return StrCat("the field is an OCC symbol, such as SPXW251028C06875000, not ", Quote(text));
}

}  // namespace tickgate::dispatch
