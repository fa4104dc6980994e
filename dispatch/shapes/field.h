// The fields that a request can name, and their values in typed updates.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "market/topic.h"

namespace tickgate::dispatch {

// An integer or a double, in one form in which any two compare exactly. Never NaN.
struct Number {
  static Number Of(int64_t integer);
  Number Absolute() const { return nearest < 0 ? Number{-nearest, -rest} : *this; }
  auto operator<=>(const Number&) const = default;

  double nearest = 0;
  int32_t rest = 0;  // What an integer has beyond `nearest`.
};

// What one update has in a field.
struct Operand {
  enum class Type : uint8_t {
    kUnread,
    kNone,     // Absent, or nothing that compares.
    kUnknown,  // Absent from a tombstone, or from a record that could not be decoded whole.
    kNumber,   // Times and enums too.
    kBool,
    kText,
  };

  Type type = Type::kUnread;
  bool typed = false;  // It is not a member of `fields`.
  Number number;
  std::string_view text;
};

// A name stands for a typed field on the kinds of topic that have one, and for a member of `fields`
// on the others.
class Field {
 public:
  explicit Field(std::string name);

  const std::string& name() const { return name_; }
  bool IsTyped(market::Kind kind) const { return numbers_[static_cast<size_t>(kind)] != 0; }
  // Zero unless the kind's body has it.
  int NumberInBody(market::Kind kind) const { return of_update_ ? 0 : NumberIn(kind); }
  // Null if no kind has it. All that do give it the same type.
  const google::protobuf::FieldDescriptor* typed() const { return typed_; }
  // `update` is a typed Update, which the result views.
  Operand Read(market::Kind kind, std::string_view update) const;

 private:
  int NumberIn(market::Kind kind) const { return numbers_[static_cast<size_t>(kind)]; }

  std::string name_;
  std::array<int, static_cast<size_t>(market::Kind::kFields) + 1> numbers_{};  // By kind.
  bool of_update_ = false;  // The numbers are in Update itself, not in its body.
  const google::protobuf::FieldDescriptor* typed_ = nullptr;
};

// Of the field of Update that holds the kind's body, or zero.
int BodyNumber(market::Kind kind);
// The names that are typed on this kind of topic.
std::vector<std::string> TypedNames(market::Kind kind);
// Whether an int64 field holds nanoseconds since the epoch.
bool IsTime(const google::protobuf::FieldDescriptor& field);

}  // namespace tickgate::dispatch
