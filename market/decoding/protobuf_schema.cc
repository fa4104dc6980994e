// From .proto files or descriptors to messages that Protobuf can parse.
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "base/wire.h"
#include "market/decoding/problems.h"
#include "market/decoding/protobuf_reader.h"
#include "market/decoding/writer_schema.h"
#include "market/writer_schemas.h"

namespace tickgate::market {
namespace {

namespace pb = google::protobuf;

// Registries take these for granted, as they do Protobuf's own files.
constexpr auto kBuiltIn = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"confluent/type/decimal.proto",
     "package confluent.type; "
     "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"},
    {"google/type/date.proto",
     "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"},
    {"google/type/decimal.proto", "package google.type; message Decimal { string value = 1; }"},
});
// Protobuf builds and frees nested messages by recursion.
constexpr size_t kMaxMessageTypes = 2'000;

// Of a parsed record. Two bytes on the wire may make a message with room for all of its fields.
constexpr int64_t kMaxParsedBytes = int64_t{64} << 20;

int64_t SizeOf(const pb::Descriptor& type) { return 64 + (int64_t{24} * type.field_count()); }

// Takes the memory that parsing would need out of `room`. False if that is not enough, or if the
// bytes are not plain enough to tell.
bool Fits(const pb::Descriptor& type, std::string_view bytes, int depth, int64_t& room) {
  if ((room -= SizeOf(type)) < 0 || depth > 100) return false;
  WireReader reader(bytes);
  for (WireField field; reader.Next(field);) {
    const pb::FieldDescriptor* known = type.FindFieldByNumber(static_cast<int>(field.number));
    const pb::Descriptor* inner = known != nullptr ? known->message_type() : nullptr;
    if (inner != nullptr && !Fits(*inner, field.bytes, depth + 1, room)) return false;
  }
  return reader.rest().empty();
}

class FirstError final : public pb::io::ErrorCollector, public pb::DescriptorPool::ErrorCollector {
 public:
  void RecordError(int line, int /*column*/, std::string_view message) override {
    Keep(absl::StrCat("line ", line + 1, ": ", message));
  }
  void RecordError(std::string_view /*file*/, std::string_view element,
                   const pb::Message* /*descriptor*/, ErrorLocation /*location*/,
                   std::string_view message) override {
    Keep(absl::StrCat(element, ": ", message));
  }
  void Keep(std::string_view message) {
    if (status.ok()) status = absl::InvalidArgumentError(Printable(message.substr(0, 300)));
  }

  absl::Status status;
};

absl::StatusOr<pb::FileDescriptorProto> ParseFile(std::string_view name, std::string_view text) {
  pb::FileDescriptorProto file;
  if (std::string bytes; absl::Base64Unescape(text, &bytes)) {
    if (!file.ParseFromString(bytes)) return absl::InvalidArgumentError("it is no descriptor");
  } else {
    FirstError error;
    pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
    pb::io::Tokenizer tokenizer(&stream, &error);
    pb::compiler::Parser parser;
    parser.RecordErrorsTo(&error);
    if (!parser.Parse(&tokenizer, &file)) error.Keep("it is no .proto file");
    if (!error.status.ok()) return error.status;
  }
  file.set_name(name);
  return file;
}

class ProtobufSchema final : public WriterSchema {
 public:
  // Files that only declare options, such as confluent/meta.proto, are not needed.
  ProtobufSchema() { pool_.AllowUnknownDependencies(); }

  absl::Status Add(const pb::FileDescriptorProto& file) {
    for (const std::string& name : file.dependency()) AddBuiltIn(name);
    if (AddBuiltIn(file.name())) return absl::OkStatus();
    const absl::Status status = Build(file);
    // SendMessage knows the types of such files by name, and counts on their fields.
    const bool poses = file.name().starts_with("google/protobuf/") ||
                       file.package() == "google.protobuf" || DefinesBuiltIn(file);
    return poses ? absl::InvalidArgumentError("it redefines a well-known type") : status;
  }

  // Settles which messages records may hold: the named one, or else any of the last file.
  absl::Status Finish(const std::string& message) {
    if (last_ == nullptr) return absl::InvalidArgumentError("it has no file");
    std::vector<const pb::Descriptor*> unchecked;
    if (message.empty()) {
      for (int i = 0; i < last_->message_type_count(); ++i)
        unchecked.push_back(last_->message_type(i));
    } else if (only_ = pool_.FindMessageTypeByName(message); only_ != nullptr) {
      unchecked.push_back(only_);
    } else {
      std::vector<std::string> names;
      for (int i = 0; i < last_->message_type_count(); ++i) {
        names.emplace_back(last_->message_type(i)->full_name());
      }
      return absl::InvalidArgumentError(absl::StrCat(
          "it has no message ", Excerpt(message), "; give the full name",
          names.empty() ? "" : ", as in ", names.empty() ? "" : Printable(names.front())));
    }
    for (std::set<const pb::Descriptor*> seen; !unchecked.empty();) {
      const pb::Descriptor* type = unchecked.back();
      unchecked.pop_back();
      if (type == nullptr || !seen.insert(type).second) continue;
      if (type->is_placeholder()) return Undefined(type->full_name());
      if (seen.size() > kMaxMessageTypes) {
        return absl::InvalidArgumentError(
            absl::StrCat("it has over ", kMaxMessageTypes, " messages"));
      }
      largest_ = std::max(largest_, SizeOf(*type));
      has_op_ |= type->FindFieldByName("op") != nullptr;
      for (int i = 0; i < type->nested_type_count(); ++i) unchecked.push_back(type->nested_type(i));
      for (int i = 0; i < type->field_count(); ++i) {
        const pb::EnumDescriptor* words = type->field(i)->enum_type();
        if (words != nullptr && words->is_placeholder()) return Undefined(words->full_name());
        unchecked.push_back(type->field(i)->message_type());
      }
    }
    return absl::OkStatus();
  }

  std::unique_ptr<Reader> NewReader() const override { return std::make_unique<Messages>(*this); }
  std::string_view encoding() const override { return "Protobuf"; }
  bool has_op() const override { return has_op_; }

 private:
  class Messages final : public Reader {
   public:
    explicit Messages(const ProtobufSchema& schema) : schema_(schema) {}

    bool Read(const Frame& frame, ValueSink& sink) override {
      std::string_view body = frame.body;
      std::string_view indexes = frame.indexes.value_or("");
      const pb::Descriptor* type =
          frame.id.empty() ? schema_.only_ : schema_.TypeAt(frame.indexes ? indexes : body);
      if (type == nullptr) return sink.Fail("its frame names a message that the schema lacks");
      if (std::exchange(type_, type) != type) {
        scalars_.emplace(*type);
        message_ = nullptr;
      }
      if (const std::optional<bool> sent = scalars_->Send(body, sink)) return *sent;
      // A message keeps the memory of its largest record.
      if (message_ == nullptr || large_) {
        message_.reset(schema_.factory_.GetPrototype(type)->New());
      }
      large_ = body.size() > kUsualBytes;
      if (int64_t room = kMaxParsedBytes;
          std::ssize(body) * schema_.largest_ > room && !Fits(*type, body, 0, room)) {
        return sink.Fail("it cannot be parsed within 64 MiB");
      }
      if (!message_->ParsePartialFromString(body)) return sink.Fail("it cannot be parsed");
      return SendMessage(*message_, /*is_record=*/true, sink);
    }

   private:
    static constexpr size_t kUsualBytes = size_t{16} << 10;

    const ProtobufSchema& schema_;
    const pb::Descriptor* type_ = nullptr;  // Of the last record, as are the next three.
    std::optional<ScalarMessage> scalars_;
    std::unique_ptr<pb::Message> message_;
    bool large_ = false;
  };

  static absl::Status Undefined(std::string_view type) {
    return absl::InvalidArgumentError(
        absl::StrCat("the type ", Excerpt(type), " is in none of its files or references"));
  }

  static bool DefinesBuiltIn(const pb::FileDescriptorProto& file) {
    return (file.package() == "google.type" || file.package() == "confluent.type") &&
           std::ranges::any_of(file.message_type(), [](const pb::DescriptorProto& type) {
             return type.name() == "Date" || type.name() == "Decimal";
           });
  }

  absl::Status Build(const pb::FileDescriptorProto& file) {
    FirstError error;
    last_ = pool_.BuildFileCollectingErrors(file, &error);
    if (last_ == nullptr) error.Keep("it is not valid");
    return error.status;
  }

  // Returns whether there is one of this name.
  bool AddBuiltIn(const std::string& name) {
    if (built_in_.contains(name)) return true;
    pb::FileDescriptorProto file;
    const auto* own = std::ranges::find(kBuiltIn, name, [](const auto& one) { return one.first; });
    if (own != kBuiltIn.end()) {
      file = *ParseFile(name, absl::StrCat("syntax = \"proto3\"; ", own->second));
    } else if (const auto* known = pb::DescriptorPool::generated_pool()->FindFileByName(name);
               known != nullptr && name.starts_with("google/protobuf/")) {
      known->CopyTo(&file);
    } else {
      return false;
    }
    built_in_.insert(name);
    for (const std::string& other : file.dependency()) AddBuiltIn(other);
    return Build(file).ok();
  }

  // Takes a frame's indexes: their number, and the way down through the file's nested messages.
  const pb::Descriptor* TypeAt(std::string_view& indexes) const {
    int64_t count = 0;
    if (!indexes.empty() && !TakeZigZag(indexes, count)) return nullptr;
    const pb::Descriptor* type = nullptr;
    for (int64_t i = 0, index = 0; i < std::max<int64_t>(count, 1); ++i) {
      if (count != 0 && !TakeZigZag(indexes, index)) return nullptr;
      if (only_ != nullptr) continue;
      const int size = i == 0 ? last_->message_type_count() : type->nested_type_count();
      if (index < 0 || index >= size) return nullptr;
      const auto at = static_cast<int>(index);
      type = i == 0 ? last_->message_type(at) : type->nested_type(at);
    }
    return only_ != nullptr ? only_ : type;
  }

  pb::DescriptorPool pool_;
  mutable pb::DynamicMessageFactory factory_;
  std::set<std::string> built_in_;
  const pb::FileDescriptor* last_ = nullptr;
  const pb::Descriptor* only_ = nullptr;
  int64_t largest_ = 0;  // Message, in memory.
  bool has_op_ = false;
};

}  // namespace

absl::StatusOr<WriterSchemaRef> ParseProtobufSchema(std::span<const SchemaText> texts) {
  auto schema = std::make_shared<ProtobufSchema>();
  for (const SchemaText& text : texts) {
    const auto file = ParseFile(text.name.empty() ? "schema" : text.name, text.text);
    if (absl::Status status = file.ok() ? schema->Add(*file) : file.status(); !status.ok()) {
      return status;
    }
  }
  if (absl::Status status = schema->Finish(""); !status.ok()) return status;
  return schema;
}

absl::StatusOr<WriterSchemaRef> LoadProtobufMessage(std::string_view descriptors,
                                                    const std::string& message) {
  pb::FileDescriptorSet files;
  if (!files.ParseFromString(descriptors) || files.file().empty()) {
    return absl::InvalidArgumentError(
        "it is no descriptor set; make one with protoc --include_imports --descriptor_set_out");
  }
  auto schema = std::make_shared<ProtobufSchema>();
  for (const pb::FileDescriptorProto& file : files.file()) {
    if (absl::Status status = schema->Add(file); !status.ok()) return status;
  }
  if (absl::Status status = schema->Finish(message); !status.ok()) return status;
  return schema;
}

}  // namespace tickgate::market
