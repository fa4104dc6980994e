// Each habit of producers gives the update that a clean record would.
#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

void ExpectClean(const Outcome& outcome, std::string_view content) {
  EXPECT_EQ(outcome.Content(), Text(content));
  EXPECT_EQ(outcome.update.decode_error(), "") << content;
  EXPECT_EQ(outcome.faults, 0) << content;
}

void ExpectTbbo(std::string_view payload, std::string_view content) {
  SCOPED_TRACE(payload);
  ExpectClean(Decode(Kind::kTbbo, payload), content);
}

constexpr std::string_view kSpxwCall = R"(option { chain: "SPXW  251028C06875000"
    expiry: "2025-10-28" strike: 6875 put_or_call: PUT_OR_CALL_CALL })";

TEST(Forms, AnUpdateSaysWhereItsRecordLies) {
  const Schema schema("market_data.equity.tbbo", {.kind = Kind::kTbbo});
  const std::string padded = R"({"ts_event":1761661800123456789})" + std::string(64, ' ');
  const Input input{.partition = 7,
                    .epoch = 0,
                    .offset = int64_t{1} << 40,
                    .time_ns = -1,
                    .key = "AAPL",
                    .payload = {padded.data(), padded.size() - 64},
                    .route = RouteByKey(Kind::kTbbo, "AAPL")};
  std::string bytes;
  EXPECT_EQ(Encoder().AppendTyped(schema, input, bytes).ts_event, 1761661800123456789);
  Encoder::AppendRaw(schema, input, bytes);

  v1::SubscribeResponse response;
  ASSERT_TRUE(response.ParseFromString(bytes));
  ASSERT_EQ(response.updates_size(), 2);
  const std::string place = R"(topic: "market_data.equity.tbbo" symbol: "AAPL" partition: 7
      offset: 1099511627776 leader_epoch: 0 kafka_time_ns: -1 )";
  EXPECT_EQ(Text(response.updates(0)), Text(place + "tbbo { ts_event: 1761661800123456789 }"));
  EXPECT_EQ(Text(response.updates(1)), Text(place + R"(raw: '{"ts_event":1761661800123456789}')"));
}

TEST(Forms, OtherMembersKeepTheirTypes) {
  ExpectClean(Decode(Kind::kFields, R"({"symbol":"K","price":1.0,"Max":9223372036854775807,
      "min":-9223372036854775808,"over":9223372036854775808,"vast":1e999,"on":true,"off":false,
      "digits":"007","zero":0,"hd":{ "a" : [1, NaN, "\u00e9\/\n\u0001", {}, []] }})"),
              R"(fields { key: "price" value { double_value: 1 } }
      fields { key: "Max" value { int_value: 9223372036854775807 } }
      fields { key: "min" value { int_value: -9223372036854775808 } }
      fields { key: "over" value { json_value: "9223372036854775808" } }
      fields { key: "vast" value { json_value: "1e999" } }
      fields { key: "on" value { bool_value: true } }
      fields { key: "off" value { bool_value: false } }
      fields { key: "digits" value { string_value: "007" } }
      fields { key: "zero" value { int_value: 0 } }
      fields { key: "hd" value { json_value: '{"a":[1,null,"é/\\n\\u0001",{},[]]}' } })");
}

TEST(Forms, EnumWordsInAnyCase) {
  const auto expect_sides = [](std::initializer_list<std::string_view> words, v1::Side side) {
    for (const std::string_view word : words) {
      const std::string payload = absl::StrCat(R"({"side":")", word, R"("})");
      EXPECT_EQ(Decode(Kind::kTbbo, payload).update.tbbo().side(), side) << word;
      EXPECT_EQ(Decode(Kind::kImbalance, payload).update.imbalance().side(), side) << word;
    }
  };
  expect_sides({"B", "b", "BUY", "Buy_Imbalance"}, v1::SIDE_BUY);
  expect_sides({"A", "s", "sell", "SELL_IMBALANCE"}, v1::SIDE_SELL);
  expect_sides({"N", "no_aggressor", "NO_IMBALANCE"}, v1::SIDE_NONE);
  for (const std::string_view word : {"P", "put", "c", "CALL"}) {
    const Outcome outcome = Decode(Kind::kOption, absl::StrCat(R"({"option_type":")", word, "\"}"));
    EXPECT_EQ(outcome.update.option().put_or_call(),
              word[0] == 'P' || word[0] == 'p' ? v1::PUT_OR_CALL_PUT : v1::PUT_OR_CALL_CALL);
  }
}

TEST(Forms, TheBetterSpellingWinsWhereverItStands) {
  for (const char* payload : {R"({"bid":1,"bid_px":2})", R"({"BID_PX":2,"bid":1})"}) {
    ExpectTbbo(payload, R"(tbbo { bid_px: 2 } fields { key: "bid" value { int_value: 1 } })");
  }
  for (const char* payload : {R"({"bid":1,"bid_price":2})", R"({"bid_price":2,"bid":1})"}) {
    ExpectTbbo(payload, R"(tbbo { bid_px: 2 } fields { key: "bid" value { int_value: 1 } })");
  }
  ExpectTbbo(R"({"bid_px":null,"bid":1})", "tbbo { bid_px: 1 }");
}

TEST(Forms, WhiteSpaceBomAndEscapes) {
  ExpectClean(Decode(Kind::kTbbo,
                     "\xEF\xBB\xBF {\r\n\t\"size\" : 2 ,\r\n \"pr\\u0069ce\":1.5\n,"
                     "\"symbol\"\t: \"BRK\\/B\" }\r\n",
                     "BRK/B"),
              "tbbo { price: 1.5 size: 2 }");
  ExpectTbbo("{ \"side\" : \"B\" , \"size\" : 2 }", "tbbo { side: SIDE_BUY size: 2 }");
  ExpectTbbo("{}", "tbbo {}");
}

TEST(Forms, NumbersAsStringsFloatsOrExponents) {
  ExpectTbbo(R"({"price":"268.81","size":100.0,"bid_px":1e-07,"ask_px":-37.63,"bid_sz":"+0.5",
                 "ask_sz":" 1E3 "})",
             "tbbo { price: 268.81 size: 100 bid_px: 1e-7 ask_px: -37.63 bid_sz: .5 ask_sz: 1e3 }");
  ExpectTbbo(R"({"price":0,"size":9007199254740992,"bid_sz":"100000000000000000000"})",
             "tbbo { price: 0 size: 9007199254740992 bid_sz: 1e20 }");
}

TEST(Forms, NoValueIsAbsent) {
  for (const char* none : {"null", R"("")", "NaN", "Infinity", "-Infinity"}) {
    ExpectTbbo(absl::StrCat(R"({"price":)", none, R"(,"side":)", none, R"(,"ts_event":)", none,
                            R"(,"size":3,"other":)", none, "}"),
               "tbbo { size: 3 }");
  }
  ExpectTbbo(R"({"price":"NaN","note":"NaN"})",
             R"(tbbo {} fields { key: "note" value { string_value: "NaN" } })");
}

TEST(Forms, TimesAsNumbersOrStrings) {
  for (const char* time :
       {"1761661800.5", "1761661800500", R"("1761661800500000")", "17616618005e-1",
        R"("1761661800500000000")", R"("2025-10-28 10:30:00.5-04:00")"}) {
    const Outcome outcome = Decode(Kind::kTbbo, absl::StrCat(R"({"ts":)", time, "}"));
    ExpectClean(outcome, "tbbo { ts_event: 1761661800500000000 }");
    EXPECT_EQ(outcome.ts_event, 1761661800500000000);
  }
  ExpectTbbo(R"({"ts_recv":1761661800.123456789})", "tbbo { ts_recv: 1761661800123456789 }");
}

TEST(Forms, ATimeWithNoZoneIsInTheTopics) {
  ExpectClean(Decode({.kind = Kind::kBar, .time_zone = NewYork()},
                     R"({"ts_event":"2025-10-28 09:30:00.000","ts_recv":"2025-12-01"})"),
              "bar { ts_event: 1761658200000000000 ts_recv: 1764565200000000000 }");
}

TEST(Forms, DatabentosNestingIsAsIfFlat) {
  ExpectTbbo(R"({"hd":{"ts_event":"1761661800123456789","publisher_id":2},
                 "levels": [ {"bid_px":1.5,"bid_ct":4}, {"bid_px":1.25}, {"bid_px":1} ],"size":3})",
             R"(tbbo { ts_event: 1761661800123456789 bid_px: 1.5 size: 3 }
      fields { key: "publisher_id" value { int_value: 2 } }
      fields { key: "bid_ct" value { int_value: 4 } }
      fields { key: "levels[1:]" value { json_value: '[{"bid_px":1.25},{"bid_px":1}]' } })");
  ExpectTbbo(R"({"hd":7,"levels":[1,2],"other":{"price":3},"size":1})",
             R"(tbbo { size: 1 } fields { key: "hd" value { int_value: 7 } }
      fields { key: "levels" value { json_value: "[1,2]" } }
      fields { key: "other" value { json_value: '{"price":3}' } })");
}

TEST(Forms, FixedPointNeedsRtypeAndAStringOfDigits) {
  ExpectTbbo(R"({"price":"307830000000","bid_px":"-37630000000","ask_px":"12345678123456789",
                 "size":"900","hd":{"rtype":1}})",
             R"(tbbo { price: 307.83 bid_px: -37.63 ask_px: 12345678.123456789 size: 900 }
      fields { key: "rtype" value { int_value: 1 } })");
  ExpectTbbo(
      R"({"rtype":1,"price":308,"bid_px":"307.830000000"})",
      R"(tbbo { price: 308 bid_px: 307.83 } fields { key: "rtype" value { int_value: 1 } })");
  ExpectTbbo(R"({"price":"307830000000"})", "tbbo { price: 307830000000 }");
}

TEST(Forms, DatabentosMarksForNoValue) {
  ExpectTbbo(R"({"price":"9223372036854775807","bid_px":9223372036854775807,"size":4294967295,
                 "ts_event":"18446744073709551615","ts_recv":"0","bid_sz":0,"ask_px":4294967295})",
             "tbbo { bid_sz: 0 ask_px: 4294967295 }");
}

TEST(Forms, AnOccSymbolInAnyFormAndPlace) {
  for (const std::string_view occ :
       {"SPXW  251028C06875000", "SPXW251028C06875000", "SPXW 251028C06875000"}) {
    for (const std::string_view member : {"chain", "symbol", "Chain"}) {
      const std::string payload = absl::StrCat("{\"", member, "\":\"", occ, "\"}");
      for (const std::string_view key : {std::string_view("SPXW"), occ}) {
        const Outcome outcome = Decode(Kind::kOption, payload, key);
        ExpectClean(outcome, kSpxwCall);
        EXPECT_EQ(outcome.update.symbol(), "SPXW");
      }
    }
    ExpectClean(Decode(Kind::kOption, R"({"symbol":"SPXW"})", occ), kSpxwCall);
  }
  ExpectClean(Decode(Kind::kOption, R"({"chain":"AAPL1 250117P00152500"})", "AAPL1"),
              R"(option { chain: "AAPL1 250117P00152500" expiry: "2025-01-17" strike: 152.5
                          put_or_call: PUT_OR_CALL_PUT })");
}

TEST(Forms, OnlyOptionTopicsRouteByRoot) {
  EXPECT_EQ(Decode(Kind::kBar, "{}", "SPXW251028C06875000").update.symbol(), "SPXW251028C06875000");
}

TEST(Forms, AnExpiryAsADataFrameWritesIt) {
  for (const char* expiry : {R"("2025-10-29")", "20251029", R"("2025-10-29 00:00:00")",
                             R"("2025-10-29T00:00:00.000Z")"}) {
    const Outcome outcome =
        Decode(Kind::kOption, absl::StrCat(R"({"expiry":)", expiry, "}"), "SPXW251028C06875000");
    EXPECT_EQ(outcome.update.option().expiry(), "2025-10-29") << expiry;
  }
}

TEST(Forms, TheContractIsNotTakenFromALookAlike) {
  for (const char* payload : {
           R"({"old":{"chain":"SPXW251028P00005000"},"symbol":"SPXW251028C06875000"})",
           R"({"note":"\"chain\":\"SPXW251028P00005000\"","symbol":"SPXW251028C06875000"})",
           R"({"chain":"SPXW251028C06875000","old":{"chain":"SPXW251028P00005000"}})",
           R"({"note":"chain","chain" : "SPXW251028C06875000"})",
           R"({"chain":"","symbol":"SPXW251028C06875000"})",
       }) {
    EXPECT_EQ(Decode(Kind::kOption, payload).update.contract(), "SPXW  251028C06875000") << payload;
  }
}

TEST(Forms, OddMarketsAreDelivered) {
  ExpectTbbo(R"({"price":-37.63,"bid_px":2,"ask_px":1})",
             "tbbo { price: -37.63 bid_px: 2 ask_px: 1 }");
}

TEST(Settings, SpellingsAddAndReassignNames) {
  const TopicSettings settings{.kind = Kind::kTbbo,
                               .spellings = {{"LastTradePx", "price"}, {"time", "ts_recv"}}};
  ExpectClean(Decode(settings, R"({"lasttradepx":2,"Time":1761661800})"),
              "tbbo { price: 2 ts_recv: 1761661800000000000 }");
  ExpectClean(Decode(settings, R"({"LastTradePx":2,"price":3})"),
              R"(tbbo { price: 3 } fields { key: "LastTradePx" value { int_value: 2 } })");
  EXPECT_EQ(Decode({.kind = Kind::kOption, .spellings = {{"occ", "chain"}, {"chain", "price"}}},
                   R"({"chain":"SPXW251028P00005000","occ":"SPXW251028C06875000"})")
                .update.contract(),
            "SPXW  251028C06875000");
}

TEST(Settings, TheScaleDividesPricesOnly) {
  const TopicSettings cents{.kind = Kind::kOption, .price_scale = 100};
  for (const char* strike : {"6875", "687500"}) {
    ExpectClean(Decode(cents, absl::StrCat(R"({"price":26881,"size":5,"delta":1,"strike":)", strike,
                                           R"(,"chain":"SPXW251028C06875000"})")),
                R"(option { price: 268.81 size: 5 delta: 1 strike: 6875 expiry: "2025-10-28"
                            chain: "SPXW  251028C06875000" put_or_call: PUT_OR_CALL_CALL })");
  }
  EXPECT_EQ(Decode(cents, R"({"rtype":1,"price":"2000000000"})").update.option().price(), 2);
}

}  // namespace
}  // namespace tickgate::market
