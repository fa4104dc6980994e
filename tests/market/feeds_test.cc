// Feeds as producers really write them: envelopes, odd keys, names, times and contracts.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "market/intake.h"
#include "market/payload_key.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

using testing::HasSubstr;
using namespace std::string_view_literals;

constexpr int64_t kNow = 1'798'274'400'000'000'000;  // 2026-12-26T08:40Z

Outcome Read(std::string_view payload, const TopicSettings& settings = {.kind = Kind::kTbbo},
             std::string_view key = "AAPL") {
  return Encode(Schema("topic", settings), {.key = key, .payload = payload, .time_ns = kNow});
}

void ExpectSame(std::string_view payload, std::string_view plain,
                const TopicSettings& settings = {.kind = Kind::kTbbo}) {
  const Outcome outcome = Read(payload, settings);
  EXPECT_EQ(outcome.Content(), Read(plain, {.kind = settings.kind}).Content()) << payload;
  EXPECT_EQ(outcome.update.decode_error(), "") << payload;
}

Intake::Record Admit(Intake& intake, std::string_view key, std::string_view value) {
  Intake::Record record{key, value};
  EXPECT_TRUE(intake.Admit(record, [](const char* /*name*/) { return ""sv; }));
  return record;
}

constexpr std::string_view kDecimal =
    R"("type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"})";

TEST(Envelopes, GiveWhatThePlainRecordWould) {
  const std::string fields =
      absl::StrCat(R"("fields":[{"field":"price",)", kDecimal, R"(},{"field":"bid",)", kDecimal,
                   "},", R"({"field":"ts","name":"org.apache.kafka.connect.data.Timestamp"},)",
                   R"({"field":"day","name":"org.apache.kafka.connect.data.Date"},)",
                   R"({"field":"ask","name":"io.debezium.data.VariableScaleDecimal"}])");
  const std::string_view inner =
      R"({"price":"aQE=","bid":"/w==","size":100,"ts":1798274400123,"day":20813,)"
      R"("ask":{"scale":1,"value":"Dw=="}})";
  const std::string_view plain = R"({"price":268.81,"bid":-0.01,"size":100,"ask":1.5,)"
                                 R"("ts":1798274400123000000,"day":"2026-12-26"})";
  ExpectSame(absl::StrCat(R"({"schema":{)", fields, R"(},"payload":)", inner, "}"), plain);
  ExpectSame(absl::StrCat(R"({"payload":{"before":null,"op":"u","after":)", inner,
                          R"(},"schema":{"fields":[{"field":"after",)", fields, "}]}}"),
             plain);
  ExpectSame(absl::StrCat(R"({"schema":null,"payload":)", plain, "}"), plain);
  ExpectSame(absl::StrCat(R"({"before":null,"after":)", plain, R"(,"op":"c","ts_ms":1})"), plain);
  ExpectSame(absl::StrCat("\0\0\0\0\7"sv, plain), plain);
}

TEST(Envelopes, StayWhereAProgramMayReadThem) {
  const std::string_view wrapped = R"({"schema":{},"payload":{"score":1}})";
  EXPECT_TRUE(Read(wrapped, {}).update.fields().contains("payload"));
  ExpectSame(wrapped, R"({"score":1})", {.unwrap = true});
  EXPECT_EQ(Read(R"({"price":1,"op":"c","after":{"price":2}})").update.tbbo().price(), 1);
}

TEST(Envelopes, ADeletionBecomesATombstoneThatKeepsItsBytesAndContract) {
  const std::string_view deletion =
      R"({ "before":{"chain":"SPY270115C00600000"},"after":null,"op":"d"})";
  const TopicSettings options{.kind = Kind::kOption};
  Intake intake("topic", options);
  EXPECT_TRUE(Admit(intake, "SPY", deletion).tombstone);
  EXPECT_FALSE(Admit(intake, "SPY", R"({"op":"d","bid":1})").tombstone);
  Intake open("topic", {});
  EXPECT_FALSE(Admit(open, "SPY", deletion).tombstone);

  const Schema schema("topic", options);
  const Outcome typed = Encode(schema, {"SPY", deletion, /*tombstone=*/true});
  EXPECT_EQ(typed.Content(), Text("deleted: true"));
  EXPECT_EQ(typed.update.contract(), "SPY   270115C00600000");
  EXPECT_EQ(Encode(schema, {"SPY", deletion, true, /*raw=*/true}).update.raw(), deletion);
}

TEST(Envelopes, ADeletionThatIsNotAppliedIsAnErrorAndNoRow) {
  Intake options("topic", {.kind = Kind::kOption});
  EXPECT_FALSE(Admit(options, "SPY", R"({"before":{"id":7},"op":"d"})").tombstone);
  const Outcome odd = Read(R"({"id":1,"op":"d","before":{"price":1}})");
  EXPECT_TRUE(odd.update.has_raw());
  EXPECT_THAT(odd.update.decode_error(), HasSubstr("deletion"));
}

TEST(Envelopes, CostNoMoreThanTheirSize) {
  std::string fields = R"({"name":"io.debezium.time.Date"})";
  std::string items = "{}";
  for (int i = 0; i < 2'000; ++i) {
    absl::StrAppend(&fields, ",{}");
    absl::StrAppend(&items, ",{}");
  }
  const Outcome outcome =
      Read(absl::StrCat(R"({"schema":{"fields":[{"field":"a","items":{"fields":[)", fields,
                        R"(]}}]},"payload":{"a":[)", items, "]}}"));
  EXPECT_THAT(outcome.update.decode_error(), HasSubstr("far larger"));
}

TEST(Errors, NameTheCauseAndTheRemedy) {
  const Outcome unmatched = Read(R"({"ev":"T","sym":"AAPL","p":114.12})");
  EXPECT_THAT(unmatched.update.decode_error(), HasSubstr("set the topic's spellings"));
  EXPECT_EQ(unmatched.update.fields_size(), 3);
  EXPECT_EQ(Read(R"({"symbol":"AAPL"})").faults, 0);
  EXPECT_EQ(Read(R"({"price":null,"venue":"X"})").faults, 0);
  for (const std::string_view twice :
       {R"("{\"price\":1}")", R"({"schema":{},"payload":"{\"price\":1}"})"}) {
    EXPECT_THAT(Read(twice).update.decode_error(), HasSubstr("serialized twice"));
  }
  EXPECT_THAT(Read("\0\0\0\0\7\10AVRO)\\\x8f"sv).update.decode_error(),
              testing::ContainsRegex("frame with schema id 7.*--schema-registry"));
}

TEST(Keys, AreUnwrappedOnlyByASetting) {
  Intake plain("topic", {});
  Intake named("topic", {.key_member = "ticker"});
  for (const std::string_view key :
       {R"({"id":1,"ticker":"AAPL"})"sv, R"("AAPL")"sv, "Struct{ticker=AAPL,id=1}"sv,
        R"({"schema":{},"payload":"AAPL"})"sv, R"({"schema":{},"payload":{"Ticker":"AAPL"}})"sv,
        "\0\0\0\0\7{\"ticker\":\"AAPL\"}"sv}) {
    EXPECT_EQ(Admit(plain, key, "{}").key, key);
    EXPECT_EQ(RouteByKey(Kind::kTbbo, key).faults, Bit(Fault::kWrappedKey));
    EXPECT_EQ(Admit(named, key, "{}").key, "AAPL") << key;
  }
  for (const std::string_view key : {"AAPL", R"({"other":"AAPL"})", "{broken"}) {
    EXPECT_EQ(Admit(named, key, "{}").key, key);
  }
}

TEST(Raw, IsTheProducersBytesEvenIfTheyLookLikeAFoldedHeader) {
  const std::string_view odd = "\xFF\xFFtg\2abcd";
  Intake intake("topic", {});
  const std::string_view admitted = Admit(intake, "A", odd).value;
  EXPECT_EQ(Encode(Schema("topic", {}), {"A", admitted, false, /*raw=*/true}).update.raw(), odd);
}

TEST(Names, ThatDifferInCaseAreToldApart) {
  const auto with = [](std::map<std::string, std::string> spellings) {
    return TopicSettings{.kind = Kind::kTbbo, .spellings = std::move(spellings)};
  };
  ExpectSame(R"({"t":5012345678,"p":"97000.10","T":1798274400123})",
             R"({"t":5012345678,"price":97000.1,"ts_event":1798274400123})",
             with({{"p", "price"}, {"T", "ts_event"}}));
  ExpectSame(R"({"b":"1.5","B":"3.5","ap":2,"AP":3})",
             R"({"bid":1.5,"bid_sz":3.5,"ask":2,"ask_sz":3})",
             with({{"b", "bid_px"}, {"B", "bid_sz"}, {"ap", "ask_px"}, {"AP", "ask_sz"}}));
  ExpectSame(R"({"P":2,"size":1})", R"({"P":2,"size":1})", with({{"p", "bid_px"}}));
  ExpectSame(R"({"BP":2})", R"({"bid":2})", with({{"bp", "bid_px"}}));
  ExpectSame(R"({"BP":2,"bp":1})", R"({"BP":2,"bid":1})", with({{"bp", "bid_px"}}));
  EXPECT_EQ(KeyFinder().FindMember(R"({"S":"AAPL","s":100})", "S").value_or(""), "AAPL");
  EXPECT_FALSE(KeyFinder().FindMember(R"({"s":100})", "S").ok());
}

TEST(Times, InAnotherUnitAreAnErrorUntilItIsSet) {
  const auto cases = std::to_array<std::pair<TimeUnit, std::string_view>>({
      {TimeUnit::kDotnetTicks, "639338712001230000"},
      {TimeUnit::kFiletime, "134427480001230000"},
      {TimeUnit::kKdb, "851589600123000000"},
  });
  for (const auto& [unit, number] : cases) {
    const std::string payload = absl::StrCat(R"({"ts_event":)", number, "}");
    EXPECT_THAT(
        Read(payload).update.decode_error(),
        HasSubstr(absl::StrCat("time_unit to ", kTimeUnitNames[static_cast<int>(unit) - 1])));
    EXPECT_EQ(Read(payload, {.kind = Kind::kTbbo, .time_unit = unit}).ts_event, kNow + 123'000'000);
  }
  EXPECT_EQ(
      Read(R"({"ts":20251028})", {.kind = Kind::kBar, .time_unit = TimeUnit::kSeconds}).ts_event,
      20'251'028'000'000'000);
  for (const std::string_view old : {R"({"ts":34200000})", R"({"ts":946684800000000000})"}) {
    EXPECT_EQ(Read(old).update.decode_error(), "");
    EXPECT_EQ(Read(old).faults, Bit(Fault::kFarEventTime));
  }
  ExpectSame(R"({"ts":"2026-12-24T09:30:00.123-05:00[America/New_York]"})",
             R"({"ts":"2026-12-24T14:30:00.123Z"})");
}

TEST(Numbers, ThatMeanUnsetAreNoValue) {
  ExpectSame(R"({"price":1,"bid":1.7976931348623157E308,"ask":"-1.7976931348623157E308",)"
             R"("size":3.4028235E38,"bid_sz":9223372036854775807,"ask_sz":-9223372036854775808})",
             R"({"price":1})");
}

TEST(Contracts, AreFoundInVendorsForms) {
  const auto contract = [](std::string_view payload, double scale = 1) {
    return Read(payload, {.kind = Kind::kOption, .price_scale = scale}, "SPY").update.contract();
  };
  for (const std::string_view chain :
       {"O:SPY270115C00600500", ".SPY270115C600.5", "-SPY270115C600.50", "SPY_011527C600.5"}) {
    EXPECT_EQ(contract(absl::StrCat(R"({"chain":")", chain, "\"}")), "SPY   270115C00600500");
    Intake intake("topic", {.kind = Kind::kOption});
    EXPECT_EQ(RouteByKey(Kind::kOption, Admit(intake, chain, "{}").key).symbol, "SPY");
  }
  for (const std::string_view chain :
       {"SPY270115C600", ".SPY270115C0060050", ".SPY270115C1.0001"}) {
    EXPECT_EQ(contract(absl::StrCat(R"({"chain":")", chain, "\"}")), "") << chain;
  }
  const std::string_view parts = R"({"expiry":"2027-01-15","strike":200,"put_or_call":"P"})";
  EXPECT_EQ(contract(parts), "SPY   270115P00200000");
  EXPECT_EQ(contract(parts, 100), "SPY   270115P00002000");
  EXPECT_EQ(Read(parts, {.kind = Kind::kOption}, "SPY").faults, 0);
}

}  // namespace
}  // namespace tickgate::market
