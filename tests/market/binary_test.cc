// Avro and Protobuf give the update that their plain JSON would.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/wire.h"
#include "market/writer_schemas.h"
#include "tests/market/decoding.h"
#include "tests/market/one_schema.h"

namespace tickgate::market {
namespace {

using testing::HasSubstr;
using namespace std::string_view_literals;

Outcome Read(const absl::StatusOr<WriterSchemaRef>& schema, std::string_view body) {
  EXPECT_EQ(schema.status(), absl::OkStatus());
  return Decode({.kind = Kind::kTbbo, .schemas = std::make_shared<OneSchema>(schema)},
                absl::StrCat(kFrame, body));
}

absl::StatusOr<WriterSchemaRef> Avro(std::string_view fields) {
  return ParseAvroSchema(std::array{
      SchemaText{"", absl::StrCat(R"({"type":"record","name":"T","fields":[)", fields, "]}")}});
}

absl::StatusOr<WriterSchemaRef> Protobuf(std::string_view text) {
  return ParseProtobufSchema(
      std::array{SchemaText{"", absl::StrCat(R"(syntax = "proto3";)", text)}});
}

void ExpectSame(const Outcome& outcome, std::string_view json) {
  const Outcome plain = Decode(Kind::kTbbo, json);
  EXPECT_EQ(outcome.Content(), plain.Content()) << json;
  EXPECT_EQ(outcome.update.decode_error(), plain.update.decode_error()) << json;
}

TEST(Avro, HasEveryTypeInItsJsonForm) {
  struct Case {
    std::string_view type;
    std::string bytes;
    std::string_view json;
  };
  const std::vector<Case> cases = {
      {R"("null")", "", "null"},
      {R"("boolean")", "\1", "true"},
      {R"("int")", AvroLong(-3), "-3"},
      {R"("float")", "\xae\x67\x86\x43", "268.81"},
      {R"("double")", AvroDouble(100), "100.0"},
      {R"("bytes")", AvroText("\xff"), R"("/w==")"},
      {R"(["null","string"])", AvroLong(1) + AvroText("a\"b"), R"("a\"b")"},
      {R"({"type":"enum","name":"E","symbols":["A","B"]})", AvroLong(1), R"("B")"},
      {R"({"type":"bytes","logicalType":"decimal","scale":3})", AvroText("\xfe"), "-0.002"},
      {R"({"type":"fixed","name":"F","size":9,"logicalType":"decimal"})",
       std::string("\1\0\0\0\0\0\0\0\0"sv), "18446744073709551616"},
      {R"({"type":"int","logicalType":"date"})", AvroLong(20'813), R"("2026-12-26")"},
      {R"({"type":"long","logicalType":"timestamp-millis"})", AvroLong(1'798'274'400'123),
       "1798274400123000000"},
      {R"({"type":"long","logicalType":"timestamp-micros"})", AvroLong(5),
       R"("1970-01-01T00:00:00.000005Z")"},
      {R"({"type":"long","logicalType":"local-timestamp-millis"})", AvroLong(1'798'274'400'000),
       R"("2026-12-26T08:40:00")"},
      {R"({"type":"array","items":"int"})",
       AvroLong(-1) + AvroLong(1) + AvroLong(7) + AvroLong(1) + AvroLong(8) + AvroLong(0), "[7,8]"},
      {R"({"type":"map","values":"boolean"})", AvroLong(1) + AvroText("k") + "\1" + AvroLong(0),
       R"({"k":true})"},
      {R"(["null","T"])", AvroLong(1) + AvroLong(0) + AvroLong(2), R"({"%s":null,"size":2})"},
  };
  for (const std::string_view name : {"other", "price", "ts_event", "side"}) {
    for (const auto& [type, bytes, json] : cases) {
      const auto schema = Avro(absl::StrCat(R"({"name":")", name, R"(","type":)", type,
                                            R"(},{"name":"size","type":"int"})"));
      ExpectSame(Read(schema, bytes + AvroLong(1)),
                 absl::StrCat("{\"", name, "\":", absl::StrReplaceAll(json, {{"%s", name}}),
                              R"(,"size":1})"));
    }
  }
}

TEST(Avro, EqualsJsonForRandomRecords) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"symbol", "price", "Price", "bid", "bid_px", "size", "ts_event", "side", "rtype", "x", "y"});
  constexpr auto kTexts = std::to_array<std::string_view>({"K", "B", "sell", "", "1.5", "12"});
  constexpr auto kLongs = std::to_array<int64_t>(
      {0, -7, 4'294'967'295, 1'798'274'400'123, 1'798'274'400'123'456'789, INT64_MAX});
  std::mt19937 random(16);
  for (int round = 0; round < 2'000; ++round) {
    std::vector<std::string> fields;
    std::vector<std::string> members;
    std::string bytes;
    for (const std::string_view name : kNames) {
      if (random() % 2 == 0) continue;
      fields.push_back(
          absl::StrCat(R"({"name":")", name, R"(","type":["null","long","double","string"]})"));
      const int64_t branch = random() % 4;
      const size_t pick = random() % kTexts.size();
      const double real = (static_cast<double>(pick) * 100) + 0.25;
      bytes += AvroLong(branch) + std::array{std::string(), AvroLong(kLongs[pick]),
                                             AvroDouble(real), AvroText(kTexts[pick])}[branch];
      members.push_back(absl::StrCat(
          "\"", name, "\":",
          std::array{std::string("null"), absl::StrCat(kLongs[pick]), absl::StrCat(real),
                     absl::StrCat("\"", kTexts[pick], "\"")}[branch]));
    }
    ExpectSame(Read(Avro(absl::StrJoin(fields, ",")), bytes),
               absl::StrCat("{", absl::StrJoin(members, ","), "}"));
  }
}

TEST(Avro, RefusesBytesAndSchemasPastItsLimits) {
  const auto error = [](std::string_view type, std::string_view bytes) {
    return Read(Avro(absl::StrCat(R"({"name":"x","type":)", type, "}")), bytes)
        .update.decode_error();
  };
  EXPECT_THAT(error(R"("double")", "abc"), HasSubstr("does not fit Avro schema 7: it ends"));
  EXPECT_THAT(error(R"("int")", "\2\2"), HasSubstr("bytes are left"));
  EXPECT_THAT(error(R"("string")", "\2\xff"), HasSubstr("not UTF-8"));
  EXPECT_THAT(error(R"(["null"])", "\2"), HasSubstr("a union or an enum lacks"));
  EXPECT_THAT(error(R"({"type":"array","items":"null"})", AvroLong(INT64_MAX)), HasSubstr("over"));
  EXPECT_THAT(error(R"("T")", ""), HasSubstr("nested more than"));
  EXPECT_THAT(Avro(R"({"name":"x","type":"U"})").status().message(), HasSubstr("not defined"));
  EXPECT_THAT(Avro(std::string(200, '[') + std::string(200, ']')).status().message(),
              HasSubstr("nested more than"));
}

TEST(Protobuf, HasZeroForAMissingNumberAndValuesForWellKnownTypes) {
  const auto schema = Protobuf(R"(
    import "confluent/meta.proto"; import "confluent/type/decimal.proto";
    import "google/protobuf/struct.proto"; import "google/protobuf/wrappers.proto";
    import "google/type/date.proto";
    enum Side { SIDE_UNSPECIFIED = 0; }
    message First {}
    message Second {
      confluent.type.Decimal price = 1 [(confluent.field_meta) = { doc: "d" }];
      int32 size = 2; optional double bid = 3; google.protobuf.DoubleValue ask = 4;
      google.type.Date day = 5; map<int32, google.protobuf.Value> more = 6; Side side = 7;
    })");
  const std::string_view second = "\2\2";
  ExpectSame(Read(schema, second), R"({"size":0})");
  ExpectSame(Read(schema, absl::StrCat(second, "\n\6\n\2\x69\1\x18\2\"\0*\7\10\xea\x0f\20\1\30\2"sv,
                                       "2\6\10\5\22\2 \1")),
             R"({"price":268.81,"size":0,"ask":0,"day":"2026-01-02","more":{"5":true}})");
  EXPECT_THAT(Read(schema, absl::StrCat(second, "\21abcdefgh")).update.decode_error(),
              HasSubstr("the field size has another type"));
  EXPECT_THAT(Read(schema, absl::StrCat(second, "\x78\1")).update.decode_error(),
              HasSubstr("none of the message's fields"));
  EXPECT_THAT(Read(schema, "\2\4").update.decode_error(),
              HasSubstr("a message that the schema lacks"));
}

TEST(Protobuf, ReadsAMessageOfScalarsAsTheLibraryDoes) {
  std::mt19937 random(16);
  for (const std::string_view type :
       {"double", "float", "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32",
        "fixed64", "sfixed32", "sfixed64", "bool", "bytes", "E", "optional int32",
        "google.protobuf.Timestamp"}) {
    const auto with = [&](std::string_view more) {
      return Protobuf(absl::StrCat(R"(import "google/protobuf/timestamp.proto"; message A {)", type,
                                   " x = 1;", more, "} enum E { ZERO = 0; ONE = 1; }"));
    };
    const auto scalars = with("");
    const auto by_library = with("repeated int32 never = 2000;");
    for (int round = 0; round < 40; ++round) {
      std::array<char, 64> bytes{};
      Wire wire(bytes.data() + 1);
      const auto number =
          static_cast<int64_t>((uint64_t{random()} << 32 | random()) >> random() % 64);
      if (round % 5 == 0) wire.Int(1, round % 2 == 0 ? number : -number);
      if (round % 5 == 1) wire.Double(1, std::bit_cast<double>(number));
      if (round % 5 == 2) wire.Bytes(1, "\10\xa0\xa0\xbe\xd9\6\20\7");
      std::string body(bytes.data(), wire.at());
      if (round % 5 == 3) body += "\15" + AvroDouble(std::bit_cast<double>(number)).substr(0, 4);
      EXPECT_EQ(Text(Read(scalars, body).update), Text(Read(by_library, body).update)) << type;
    }
  }
}

TEST(Protobuf, RefusesARecordThatWouldTakeTooMuchMemory) {
  std::string fields;
  for (int i = 1; i <= 1'000; ++i) absl::StrAppend(&fields, "double d", i, "=", i, ";");
  std::string body(1, '\0');
  for (int i = 0; i < 10'000; ++i) body += "\n\0"sv;
  const auto schema = Protobuf("message A { repeated B b = 1; } message B {" + fields + "}");
  EXPECT_THAT(Read(schema, body).update.decode_error(), HasSubstr("64 MiB"));
}

TEST(Protobuf, RefusesASchemaThatItWouldMisread) {
  EXPECT_THAT(Protobuf(R"(import "b.proto"; message A { B b = 1; })").status().message(),
              HasSubstr("in none of its files"));
  EXPECT_THAT(Protobuf("package google.protobuf; message Timestamp {}").status().message(),
              HasSubstr("well-known"));
  EXPECT_THAT(Protobuf("message {").status().message(), HasSubstr("line 1"));
  EXPECT_THAT(LoadProtobufMessage("syntax = 1;", "A").status().message(), HasSubstr("protoc"));
}

}  // namespace
}  // namespace tickgate::market
