// Times, OCC symbols, short numbers, topic names and keys.
#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <regex>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "market/decoding/digits.h"
#include "market/occ.h"
#include "market/payload_key.h"
#include "market/timestamp.h"
#include "market/topic.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

bool Contains(std::string_view text, std::string_view part) {
  return absl::StrContains(text, part);
}

TEST(Timestamp, IsExactInEveryUnitAndZone) {
  for (const char* text :
       {"1761658200.123456789", "1761658200123.456789", "1761658200123456.789",
        "1761658200123456789", "1761658200123456789.0", "1.761658200123456789e+18",
        "2025-10-28T13:30:00.123456789Z", "2025-10-28 09:30:00.123456789-04:00",
        "2025-10-28t19:00:00,123456789000+0530", "2025-10-28 13:30:00.123456789 UTC",
        "20251028T143000.123456789+01"}) {
    EXPECT_EQ(ParseTimestamp(text, std::nullopt).value, 1761658200123456789) << text;
  }
  EXPECT_EQ(ParseTimestamp("1969-12-31T23:59:59.5Z", std::nullopt).value, -500'000'000);
  EXPECT_EQ(ParseTimestamp("2262-04-11T23:47:16.854775807Z", std::nullopt).value, INT64_MAX);
}

TEST(Timestamp, RefusesWhatItWouldHaveToGuessOrRound) {
  for (const auto& [text, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"2025-11-02 01:30:00", "clock change"},
           {"2025-03-09 02:30:00", "clock change"},
           {"2025-10-28T13:30:00.1234567891Z", "finer"},
           {"1761658200123456789.5", "finer"},
           {"2262-04-11T23:47:16.854775808Z", "outside"},
           {"0001-01-01T00:00:00Z", "outside"},
           {"17616582001", "outside"},
           {"1e400", "outside"},
           {"20251028", "date or"},
           {"202510280930", "date or"},
           {"20251028093000", "date or"},
           {"2025-02-29T00:00:00Z", "not a time"},
           {"2016-12-31T23:59:60Z", "not a time"},
           {"2025-10-28T24:00:00Z", "not a time"},
           {"2025-10-28 09:30:00 EST", "not a time"},
           {"2025-10-28T09:30:00+04:", "not a time"},
           {"10/28/2025", "not a time"},
           {"09:30:00", "not a time"},
       }) {
    const Parsed<int64_t> time = ParseTimestamp(text, NewYork());
    EXPECT_EQ(time.value, std::nullopt) << text;
    EXPECT_PRED2(Contains, time.problem != nullptr ? time.problem : "", words) << text;
  }
}

TEST(Occ, GivesItsParts) {
  const Contract contract = ParseOcc("AAPL1250117P00152500").value_or(Contract{});
  EXPECT_EQ(contract.symbol(), "AAPL1 250117P00152500");
  EXPECT_EQ(contract.root(), "AAPL1");
  EXPECT_EQ(contract.expiry, 20250117);
  EXPECT_EQ(contract.strike_milli, 152500);
  EXPECT_FALSE(contract.call);
}

TEST(Occ, RefusesNearMisses) {
  for (const char* text :
       {"SPXW", "251028C06875000", "      251028C06875000", " SPXW 251028C06875000",
        "SP XW 251028C06875000", "spxw251028C06875000", "SEVENCH251028C06875000",
        "SPXW   251028C06875000", "SPXW251028X06875000", "SPXW250229C06875000",
        "SPXW251028C6875000", "SPXW251028C-6875000", "SPXW251028C06875000 "}) {
    EXPECT_FALSE(ParseOcc(text)) << text;
  }
  EXPECT_EQ(ParseExpiry("2024-02-29"), 20240229);
  for (const char* text : {"2025-02-29", "2025-1-028", "2025-10-28 ", "20251028", "2025-00-10"}) {
    EXPECT_EQ(ParseExpiry(text), std::nullopt) << text;
  }
}

TEST(Digits, AShortNumberIsExactlyWhatStrtodFinds) {
  const std::regex grammar(R"((0|[1-9]\d*)(\.\d+)?)");
  constexpr std::string_view kAlphabet = "079.:";
  for (int code = 1; code < 1'679'616; code += code < 8000 ? 1 : 101) {  // Up to eight in base 6.
    std::string text;
    for (int rest = code; rest > 0; rest /= 6) text += rest % 6 == 5 ? '3' : kAlphabet[rest % 6];
    const std::string padded = text + "12345678";
    const ShortNumber number = ReadShortNumber({padded.data(), text.size()});
    ASSERT_EQ(number.digits >= 0, std::regex_match(text, grammar)) << text;
    if (number.digits >= 0) {
      ASSERT_EQ(number.real(), std::strtod(text.c_str(), nullptr)) << text;
    }
  }
}

TEST(Topics, TheNameImpliesTheSettings) {
  std::string kinds;
  for (const std::string_view topic : StandardTopics()) {
    kinds += KindName(DefaultSettings(topic).kind).front();
    EXPECT_EQ(DefaultSettings(topic).bulk, topic == "market_data.options.snaps_1s");
  }
  EXPECT_EQ(kinds, "tbbbitbbbof");
  EXPECT_EQ(DefaultSettings("market_data.crypto.tbbo").kind, Kind::kTbbo);
  EXPECT_EQ(DefaultSettings("market_data.eu.options.snaps_5s").kind, Kind::kOption);
  EXPECT_EQ(DefaultSettings("market_data.equity.news").kind, Kind::kFields);
  EXPECT_EQ(DefaultSettings("signals.desk.imbalance").kind, Kind::kFields);
  EXPECT_EQ(DefaultSettings("market_data.fx.bars_1d").look_back, absl::Hours(7 * 24));
  EXPECT_EQ(DefaultSettings("market_data.fx.bars_5m").look_back, absl::Hours(4));
  EXPECT_EQ(DefaultSettings("market_data.fx.bars_100ms").look_back, absl::Minutes(10));
}

TEST(Topics, BadSettingsAreNamed) {
  const auto problem = [](const TopicSettings& settings) {
    return std::string(Validate(settings).message());
  };
  EXPECT_PRED2(Contains, problem({.kind = Kind::kBar, .spellings = {{"px", "price"}}}),
               R"(no field "price"; it has ts_event, ts_recv, open)");
  EXPECT_PRED2(Contains, problem({.spellings = {{"px", "price"}}}), "set the topic's kind");
  EXPECT_PRED2(Contains, problem({.kind = Kind::kBar, .spellings = {{"Symbol", "low"}}}),
               "reserved");
  EXPECT_EQ(problem({.kind = Kind::kBar, .spellings = {{"o", "open"}, {"O", "low"}}}), "");
  for (const double scale : {0.0, -1.0, double{NAN}, double{INFINITY}}) {
    EXPECT_PRED2(Contains, problem({.price_scale = scale}), "price_scale");
  }
  EXPECT_EQ(ParseKind("Bar").value_or(Kind::kFields), Kind::kBar);
  EXPECT_PRED2(Contains, ParseKind("bars").status().message(), "tbbo, bar, imbalance");
}

TEST(KeyFinder, FollowsTheHouseRules) {
  KeyFinder keys;
  const auto key = [&](Kind kind, std::string_view payload, std::string_view member = "symbol") {
    const absl::StatusOr<std::string> found = keys.FindKey(kind, payload, member);
    return found.ok() ? *found : absl::StatusCodeToString(found.status().code());
  };
  EXPECT_EQ(key(Kind::kTbbo, "\xEF\xBB\xBF{\"x\":NaN,\"SYMBOL\":\"BRK\\/B\"}\r"), "BRK/B");
  EXPECT_EQ(key(Kind::kTbbo, R"({"symbol":"A","id":7203})", "id"), "7203");
  EXPECT_EQ(key(Kind::kBar, R"({"symbol":"SPXW251028C06875000"})"), "SPXW251028C06875000");
  EXPECT_EQ(key(Kind::kOption, R"({"symbol":"SPXW251028C06875000"})"), "SPXW");
  EXPECT_EQ(key(Kind::kOption, R"({"symbol":"SPX","chain":"SPXW251028C06875000"})"), "SPXW");
  EXPECT_EQ(key(Kind::kOption, R"({"root":"SPX","chain":"SPXW251028C06875000"})", "root"), "SPX");
  EXPECT_EQ(key(Kind::kTbbo, R"({"symbol":"","hd":{"symbol":"A"}})"), "NOT_FOUND");
  for (const char* payload :
       {R"({"symbol":"A")", R"({"symbol":[]})", R"({"symbol":1,"Symbol":2})"}) {
    EXPECT_EQ(key(Kind::kTbbo, payload), "INVALID_ARGUMENT") << payload;
  }
}

}  // namespace
}  // namespace tickgate::market
