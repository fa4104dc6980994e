// A bad record is delivered, says what is wrong, and loses nothing.
#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

void ExpectFault(const Outcome& outcome, Faults faults, std::string_view words) {
  EXPECT_EQ(outcome.faults, faults);
  EXPECT_PRED2([](auto text, auto part) { return absl::StrContains(text, part); },
               outcome.update.decode_error(), words);
}

TEST(BadRecords, AnUnreadableMemberIsNamedAndKeptInFields) {
  struct Case {
    const char* name;
    const char* value;
    const char* kept;
    const char* remedy;
  };
  for (const auto& [name, value, kept, remedy] : {
           Case{"price", R"("268,81")", R"(string_value: "268,81")", "like 268.81"},
           Case{"Bid", R"("0x10")", R"(string_value: "0x10")", "like 268.81"},
           Case{"price", "true", "bool_value: true", "like 268.81"},
           Case{"price", "[1]", R"(json_value: "[1]")", "like 268.81"},
           Case{"price", "1e999", R"(json_value: "1e999")", "range"},
           Case{"bid_sz", "9007199254740993", "int_value: 9007199254740993", "exactly"},
           Case{"bid_sz", R"("-9007199254740993")", R"(string_value: "-9007199254740993")",
                "exact"},
           Case{"side", R"("X")", R"(string_value: "X")", "B, S or N"},
           Case{"side", "1", "int_value: 1", "B, S or N"},
           Case{"time", R"("2025-10-28 09:30")", R"(string_value: "2025-10-28 09:30")",
                "time_zone"},
           Case{"ts", "20251028", "int_value: 20251028", "ISO 8601"},
           Case{"ts", "-1", "int_value: -1", "ISO 8601"},
           Case{"ts", "9223372036854775808", R"(json_value: "9223372036854775808")", "outside"},
       }) {
    SCOPED_TRACE(value);
    const Outcome outcome =
        Decode(Kind::kTbbo, absl::StrCat("{\"", name, "\":", value, R"(,"size":3})"));
    EXPECT_EQ(outcome.Content(), Text(absl::StrCat("tbbo { size: 3 } fields { key: '", name,
                                                   "' value { ", kept, " } }")));
    ExpectFault(outcome, Bit(Fault::kBadMember), absl::StrCat("member \"", name, "\""));
    ExpectFault(outcome, Bit(Fault::kBadMember), remedy);
  }
}

TEST(BadRecords, AnotherSpellingDoesNotStandInForAnUnreadableOne) {
  const Outcome outcome = Decode(Kind::kTbbo, R"({"bid_px":"1,5","bid":2})");
  EXPECT_FALSE(outcome.update.tbbo().has_bid_px());
  EXPECT_EQ(outcome.update.fields_size(), 2);
}

TEST(BadRecords, TwoValuesForOneNameAreBothKeptAndNeitherIsChosen) {
  Outcome outcome = Decode(Kind::kTbbo, R"({"price":1,"size":3,"price":"2","size":3})");
  EXPECT_EQ(outcome.Content(),
            Text(R"(tbbo { size: 3 } fields { key: "price" value { json_value: '[1,"2"]' } })"));
  EXPECT_EQ(outcome.update.decode_error(),
            R"(member "price": given twice with different values; write it once)");

  outcome = Decode(Kind::kTbbo, R"({"ts_event":1761661800,"hd":{"TS_EVENT":1761661801}})");
  EXPECT_FALSE(outcome.update.tbbo().has_ts_event());
  EXPECT_EQ(outcome.update.fields_size(), 2);
  ExpectFault(outcome, Bit(Fault::kBadMember), "twice");

  outcome = Decode(Kind::kFields, R"({"a":1,"b":true,"a":[2],"A":5,"b":true,"a":"\""})");
  EXPECT_EQ(outcome.Content(), Text(R"(fields { key: "a" value { json_value: '[1,[2],"\\""]' } }
      fields { key: "A" value { int_value: 5 } } fields { key: "b" value { bool_value: true } })"));
  ExpectFault(outcome, Bit(Fault::kBadMember), R"("a": given twice)");
}

TEST(BadRecords, WhatIsNotAJsonObjectTravelsRaw) {
  for (const std::string_view payload : {
           "",
           " ",
           "\xEF\xBB\xBF",
           "price=3",
           "[{}]",
           "3",
           "null",
           R"("{}")",
           // Cut short, or with more after it.
           R"({"a":1)",
           R"({"a":{"b":1})",
           R"({"a":[{})",
           R"({"a":"b})",
           "{} x",
           "{}{}",
           "{}}",
           R"({"a":1},"b":2})",
           // Faults in values that no typed field reads.
           R"({"a":tru})",
           R"({"a":nan})",
           R"({"a":NaNx})",
           R"({"a":01})",
           R"({"a":1.})",
           R"({"a":.5})",
           R"({"a":-})",
           R"({"a":1.2.3})",
           R"({"a":1 2})",
           R"({"a":1"b"})",
           R"({"a":})",
           R"({"a":1,})",
           R"({"a" 1})",
           R"({a:1})",
           R"({"a":"x":1},"b":2})",
           R"({"a":[1,]})",
           R"({"a":[1 2]})",
           R"({"a":[}})",
           R"({"a":{"b":+1}})",
           R"({"a":0123456789012345678})",
           R"({"levels":[{},x]})",
           R"({"hd":{"a":x}})",
           // Not UTF-8, or not once unescaped.
           "{\"a\":\"\xff\"}",
           "{\"a\":\"\xed\xa0\x80\"}",
           "{\"a\":\"\n\"}",
           R"({"a":"\x"})",
           R"({"a":"\ud800"})",
           R"({"\udc00":1})",
           R"({"a":["\ud800x"]})",
       }) {
    SCOPED_TRACE(payload);
    const Outcome outcome = Decode(Kind::kTbbo, payload);
    EXPECT_TRUE(outcome.update.has_raw());
    EXPECT_EQ(outcome.update.raw(), payload);
    ExpectFault(outcome, Bit(Fault::kNotJson), "; write ");
  }
}

TEST(BadRecords, NestingPastTheLimitTravelsRaw) {
  const auto nested = [](size_t depth) {
    return absl::StrCat(R"({"a":)", std::string(depth - 1, '['), std::string(depth - 1, ']'), "}");
  };
  EXPECT_EQ(Decode(Kind::kFields, nested(32)).faults, 0);
  for (const size_t depth : {33, 500'000}) {
    const Outcome outcome = Decode(Kind::kFields, nested(depth));
    EXPECT_TRUE(outcome.update.raw() == nested(depth));
    ExpectFault(outcome, Bit(Fault::kTooDeep), "32 deep");
  }
}

TEST(BadRecords, ABadKeyGivesNoSymbolInEitherFormat) {
  const Schema schema("topic", {.kind = Kind::kTbbo});
  const std::string long_key(kMaxKeyBytes + 1, 'A');
  for (const auto& [key, fault] : {std::pair<std::string_view, Fault>{"", Fault::kNoKey},
                                   {"A\xff", Fault::kKeyNotUtf8},
                                   {long_key, Fault::kKeyTooLong}}) {
    for (const bool raw : {false, true}) {
      const Outcome outcome = Encode(schema, {key, R"({"symbol":"A","size":1})", false, raw});
      EXPECT_EQ(outcome.update.symbol(), "");
      EXPECT_EQ(
          outcome.Content(),
          Text(raw ? R"(raw: '{"symbol":"A","size":1}')"
                   : R"(tbbo { size: 1 } fields { key: "symbol" value { string_value: "A" } })"));
      ExpectFault(outcome, Bit(fault), "key");
    }
  }
  for (const std::string& key : {long_key.substr(1), std::string("é *")}) {
    EXPECT_EQ(Encode(schema, {key, "{}"}).update.symbol(), key);
  }
}

TEST(BadRecords, ASymbolThatDiffersFromTheKeyIsKept) {
  const Outcome outcome = Decode(Kind::kTbbo, R"({"symbol":"aapl"})", "AAPL");
  EXPECT_EQ(Text(outcome.update), Text(R"(topic: "topic" symbol: "AAPL" tbbo {}
                                          fields { key: "symbol" value { string_value: "aapl" } })"));
  EXPECT_EQ(outcome.faults, Bit(Fault::kKeyMismatch));
  // A signal may be keyed by its name.
  EXPECT_EQ(Decode(Kind::kFields, R"({"symbol":"AAPL"})", "momentum").faults, 0);
}

TEST(BadRecords, AnOptionWithoutOneClearContract) {
  ExpectFault(Decode(Kind::kOption, R"({"strike":5})"), Bit(Fault::kNoContract), "\"chain\"");
  for (const char* payload : {R"({"chain":"SPXW251328C06875000"})",
                              R"({"chain":"SPXW251028C06875000","CHAIN":"SPXW251028P06875000"})"}) {
    const Outcome outcome = Decode(Kind::kOption, payload);
    EXPECT_EQ(outcome.update.contract(), "");
    EXPECT_TRUE(outcome.update.fields().contains("chain"));
    ExpectFault(outcome, Bit(Fault::kNoContract) | Bit(Fault::kBadMember), "\"chain\"");
  }
  const Outcome outcome =
      Decode(Kind::kOption, R"({"chain":"SPXW251028P06875000"})", "SPXW251028C06875000");
  EXPECT_EQ(outcome.update.contract(), "SPXW  251028C06875000");
  EXPECT_EQ(outcome.update.fields().at("chain").string_value(), "SPXW251028P06875000");
  ExpectFault(outcome, Bit(Fault::kKeyMismatch), "\"chain\"");
}

TEST(BadRecords, ATombstoneIsDeletedWithItsContract) {
  const Schema schema("topic", {.kind = Kind::kOption});
  for (const bool raw : {false, true}) {
    EXPECT_EQ(Text(Encode(schema, {"SPXW", "", true, raw}).update),
              Text(R"(topic: "topic" symbol: "SPXW" deleted: true)"));
    EXPECT_EQ(Text(Encode(schema, {"SPXW251028C06875000", "", true, raw}).update),
              Text(R"(topic: "topic" symbol: "SPXW" deleted: true
                      contract: "SPXW  251028C06875000")"));
  }
}

TEST(BadRecords, TooLargeHasNoBodyAndGivesItsSize) {
  const Schema schema("topic", {.kind = Kind::kTbbo});
  const auto of_size = [](size_t size) {
    return absl::StrCat(R"({"a":")", std::string(size - 8, 'x'), R"("})");
  };
  for (const bool raw : {false, true}) {
    const Outcome fits = Encode(schema, {"K", of_size(4'000'000), false, raw});
    EXPECT_EQ(fits.faults, raw ? 0 : Bit(Fault::kNoMatch));
    EXPECT_GT(fits.update.ByteSizeLong(), 4'000'000);
    const Outcome outcome = Encode(schema, {"K", of_size(5'000'000), false, raw});
    EXPECT_EQ(outcome.Content(), "");
    ExpectFault(outcome, Bit(Fault::kTooLarge), "5000000 bytes");
  }
}

TEST(BadRecords, APayloadThatFitsMayBeTooLargeOnceTyped) {
  std::string payload = "{";
  for (int i = 0; i < 1000; ++i) absl::StrAppend(&payload, "\"", i, "\":0.5,");
  payload.back() = '}';
  const Outcome outcome = Encode(Schema("topic", {}, {.max_bytes = 12'000}), {"K", payload});
  EXPECT_EQ(outcome.Content(), "");
  ExpectFault(outcome, Bit(Fault::kTooLarge), " typed");
  EXPECT_EQ(Decode(Kind::kFields, payload).update.fields_size(), 1000);
}

TEST(BadRecords, TheErrorIsOneShortPrintableLine) {
  std::string payload = "{";
  for (int i = 0; i < 200; ++i) {
    const std::string name = absl::StrCat("\"", i, R"(\n\u001bé)", std::string(500, 'x'), "\":");
    absl::StrAppend(&payload, name, "1,", name, "2,");
  }
  payload.back() = '}';
  const Outcome outcome = Decode(Kind::kFields, payload);
  EXPECT_EQ(outcome.update.fields_size(), 200);
  EXPECT_LT(outcome.update.decode_error().size(), 2000);
  for (const char c : outcome.update.decode_error()) ASSERT_TRUE(c >= ' ' && c <= '~');
  ExpectFault(outcome, Bit(Fault::kBadMember), "and more");
}

}  // namespace
}  // namespace tickgate::market
