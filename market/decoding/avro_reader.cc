// Avro's binary encoding.
#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>

#include "base/text.h"
#include "market/decoding/avro_type.h"
#include "market/decoding/writer_schema.h"
#include "market/writer_schemas.h"

namespace tickgate::market {
namespace {

using Kind = AvroType::Kind;

// The sink bounds both the depth and the number of values, of which some take no bytes.
class AvroReader final : public WriterSchema::Reader {
 public:
  explicit AvroReader(const AvroType& root) : root_(root) {}

  bool Read(const Frame& frame, ValueSink& sink) override {
    rest_ = frame.body;
    sink_ = &sink;
    return ReadValue(root_) && (rest_.empty() || sink.Fail("bytes are left after the record"));
  }

 private:
  bool EndsEarly() { return sink_->Fail("it ends too soon, or a length is wrong"); }
  bool TakeLong(int64_t& value) { return TakeZigZag(rest_, value) || EndsEarly(); }

  bool Take(int64_t size, std::string_view& bytes) {
    if (static_cast<uint64_t>(size) > rest_.size()) return EndsEarly();
    bytes = {rest_.data(), static_cast<size_t>(size)};
    rest_.remove_prefix(size);
    return true;
  }

  bool TakeBytes(std::string_view& bytes) {
    int64_t size = 0;
    return TakeLong(size) && Take(size, bytes);
  }

  template <typename T>
  bool TakeFixed(T& value) {
    std::string_view bytes;
    if (!Take(sizeof(T), bytes)) return false;
    std::memcpy(&value, bytes.data(), sizeof(T));
    return true;
  }

  bool TakeIndex(size_t count, int64_t& index) {
    return TakeLong(index) && (static_cast<uint64_t>(index) < count ||
                               sink_->Fail("it has a choice that a union or an enum lacks"));
  }

  bool ReadValue(const AvroType& type) {
    ValueSink& sink = *sink_;
    int64_t number = 0;
    std::string_view bytes;
    switch (type.kind) {
      case Kind::kNull:
        return sink.Null();
      case Kind::kBoolean: {
        uint8_t byte = 0;
        return TakeFixed(byte) &&
               (byte <= 1 ? sink.Bool(byte == 1) : sink.Fail("a boolean is neither 0 nor 1"));
      }
      case Kind::kLong:
        if (!TakeLong(number)) return false;
        return type.logical == Logical::kNone ? sink.Int(number)
                                              : sink.Int(number, type.logical, type.local);
      case Kind::kFloat: {
        float real = 0;
        return TakeFixed(real) && sink.Float(real);
      }
      case Kind::kDouble: {
        double real = 0;
        return TakeFixed(real) && sink.Double(real);
      }
      case Kind::kBytes:
      case Kind::kFixed:
        if (!(type.kind == Kind::kFixed ? Take(type.size, bytes) : TakeBytes(bytes))) return false;
        return type.decimal ? sink.Decimal(bytes, type.scale) : sink.Bytes(bytes);
      case Kind::kString:
        return TakeBytes(bytes) && sink.CheckedText(bytes);
      case Kind::kEnum:
        return TakeIndex(type.names.size(), number) && sink.Text(type.names[number]);
      case Kind::kUnion:
        return TakeIndex(type.children.size(), number) && ReadValue(*type.children[number]);
      case Kind::kRecord:
        if (!type.decimal) return ReadRecord(type);
        return TakeLong(number) && TakeBytes(bytes) && sink.Decimal(bytes, number);
      case Kind::kArray:
        return sink.Begin('[') && ReadBlocks(type) && sink.End(']');
      case Kind::kMap:
        return sink.BeginMap() && ReadBlocks(type) && sink.End('}');
    }
    return false;
  }

  bool ReadRecord(const AvroType& type) {
    if (!sink_->Begin('{')) return false;
    for (size_t i = 0; i < type.children.size(); ++i) {
      if (!sink_->OwnedName(type.names[i]) || !ReadValue(*type.children[i])) return false;
    }
    return sink_->End('}');
  }

  bool ReadBlocks(const AvroType& type) {
    for (int64_t count = 0; TakeLong(count);) {
      if (count == 0) return true;
      // A negative count is followed by the block's size in bytes.
      if (int64_t size = 0; count < 0 && !TakeLong(size)) return false;
      for (; count != 0; count += count < 0 ? 1 : -1) {
        if (std::string_view key; type.kind == Kind::kMap) {
          if (!TakeBytes(key)) return false;
          if (!(IsUtf8(key) ? sink_->Name(key) : sink_->Fail("a key is not UTF-8"))) return false;
        }
        if (!ReadValue(*type.children[0])) return false;
      }
    }
    return false;
  }

  const AvroType& root_;
  std::string_view rest_;
  ValueSink* sink_ = nullptr;
};

struct AvroSchema final : WriterSchema {
  std::unique_ptr<Reader> NewReader() const override { return std::make_unique<AvroReader>(*root); }
  std::string_view encoding() const override { return "Avro"; }
  bool has_op() const override { return any_op; }

  std::deque<AvroType> types;
  const AvroType* root = nullptr;
  bool any_op = false;
};

}  // namespace

absl::StatusOr<WriterSchemaRef> ParseAvroSchema(std::span<const SchemaText> texts) {
  auto schema = std::make_shared<AvroSchema>();
  const absl::StatusOr<const AvroType*> root = ParseAvroTypes(texts, schema->types);
  if (!root.ok()) return root.status();
  schema->root = *root;
  schema->any_op = std::ranges::any_of(
      schema->types, [](const AvroType& type) { return std::ranges::count(type.names, "op") > 0; });
  return schema;
}

}  // namespace tickgate::market
