// Where a reader of a binary or annotated encoding sends a record's values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "market/decoding/members.h"
#include "market/decoding/plain_writer.h"

namespace tickgate::market {

// What an integer stands for.
enum class Logical : uint8_t { kNone, kDate, kMillis, kMicros, kNanos };

// Takes the values in the order in which JSON would have them, and gives each the form that it has
// there. Every call returns whether to go on.
class ValueSink {
 public:
  virtual ~ValueSink() = default;

  // `bracket` is one of JSON's four.
  virtual bool Begin(char bracket) = 0;
  virtual bool End(char bracket) = 0;
  // An object whose names come from the record, and may be repeated.
  virtual bool BeginMap() = 0;
  // Before each value of an object. It is valid UTF-8, and lasts as long as the members do.
  virtual bool Name(std::string_view name) = 0;
  // The same, but quicker, as a string's buffer is never shorter than eight bytes.
  virtual bool OwnedName(const std::string& name) { return Name(name); }
  virtual bool Null() = 0;
  virtual bool Bool(bool value) = 0;
  virtual bool Int(int64_t value) = 0;
  virtual bool Double(double value) = 0;
  virtual bool Number(std::string_view json) = 0;
  virtual bool Text(std::string_view utf8) = 0;

  bool Unsigned(uint64_t value);
  // As the double that its shortest digits give.
  bool Float(float value);
  bool CheckedText(std::string_view bytes);
  // In base 64.
  bool Bytes(std::string_view bytes);
  // `unscaled` is big-endian, in two's complement.
  bool Decimal(std::string_view unscaled, int64_t scale);
  // A date as YYYY-MM-DD, a time as nanoseconds, and a `local` one as ISO 8601 without a zone.
  bool Int(int64_t value, Logical logical, bool local = false);

  // Always false. The first problem stays.
  bool Fail(std::string_view problem);
  const std::string& problem() const { return problem_; }

 protected:
  std::string problem_;
};

// Writes compact JSON.
class JsonSink final : public ValueSink {
 public:
  using ValueSink::Int;

  void Start(int max_depth, size_t max_bytes);
  // Followed by kPayloadPadding bytes.
  std::string_view Finish();
  bool too_deep() const { return depth_left_ < 0; }

  bool Begin(char bracket) override;
  bool End(char bracket) override;
  bool BeginMap() override { return Begin('{'); }
  bool Name(std::string_view name) override;
  bool Null() override { return Number("null"); }
  bool Bool(bool value) override { return Number(value ? "true" : "false"); }
  bool Int(int64_t value) override;
  bool Double(double value) override;
  bool Number(std::string_view json) override;
  bool Text(std::string_view utf8) override;

 private:
  // Puts a comma before the next item, if it needs one.
  bool Separate();

  std::string json_;
  int depth_left_ = 0;
  size_t max_bytes_ = 0;
};

// The short way for the usual record: it gives the members that a JsonReader would find in a
// JsonSink's text. It stops, with no problem, at a container inside the record or at a slot that is
// named twice.
class FlatSink final : public ValueSink {
 public:
  using ValueSink::Int;

  // `plain` may be null.
  void Start(const Spellings& spellings, PlainWriter* plain);
  Members Finish() { return {.list = members_, .named = named_}; }

  bool Begin(char bracket) override;
  bool End(char /*bracket*/) override { return true; }
  bool BeginMap() override { return false; }
  bool Name(std::string_view name) override;
  bool OwnedName(const std::string& name) override { return Look(name, name); }
  bool Null() override { return begun_; }
  bool Bool(bool value) override { return Add(Member::Type::kBool, value ? "true" : "false"); }
  bool Int(int64_t value) override;
  bool Double(double value) override;
  bool Number(std::string_view json) override;
  bool Text(std::string_view utf8) override;

 private:
  bool Look(std::string_view name, std::string_view padded) {
    name_ = name;
    meaning_ = spellings_->Find(padded);
    const uint32_t bit = uint32_t{1} << meaning_.slot;
    return (std::exchange(named_, named_ | bit) & bit) <= uint32_t{1} << kNoSlot;
  }
  bool Add(Member::Type type, std::string_view text, int64_t integer = 0, double real = 0);

  const Spellings* spellings_ = nullptr;
  PlainWriter* plain_ = nullptr;
  bool begun_ = false;
  std::string_view name_;
  Meaning meaning_;
  uint32_t named_ = 0;
  std::vector<Member> members_;
  std::string texts_;  // Members view it, so it never outgrows its capacity.
};

}  // namespace tickgate::market
