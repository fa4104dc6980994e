// Conditions and selections on single records and batches. The simulation has them on streams.
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "dispatch/lanes/fanout.h"
#include "dispatch/shapes/view.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "tests/dispatch/support.h"

namespace tickgate::dispatch {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ViewsTest : public DispatchTest {
 protected:
  static absl::StatusOr<std::shared_ptr<const View>> Parse(const std::string& text) {
    v1::SubscribeRequest request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request)) << text;
    return View::Of(request, request.snapshot());
  }
  static std::string Where(std::string_view field, std::string_view op, std::string_view values) {
    return absl::StrCat("where { field: '", field, "' op: OP_", op, " ", values, " } ");
  }
  // Why it is refused on this partition's topic.
  std::string Refusal(size_t partition, const std::string& text) {
    const auto view = Parse(text);
    const absl::Status status =
        view.ok() ? (*view)->conditions()[0].Check(partitions_[partition]->topic->kind())
                  : view.status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << text;
    return std::string(status.message());
  }

  // An empty payload makes a tombstone. The offsets count from 0.
  void Load(size_t partition, const std::vector<std::string>& payloads) {
    BatchBuilder builder;
    int64_t offset = 0;
    for (const std::string& payload : payloads) {
      builder.Add(
          *partitions_[partition],
          {.offset = offset++, .tombstone = payload.empty(), .key = "SPX", .value = payload});
    }
    batch_ = builder.Finish(0);
    for (uint32_t i = 0; i < payloads.size(); ++i) batch_->FindContract(i, encoder_);
    encodings_.Reset(*batch_);
  }
  v1::SubscribeResponse Send(const std::string& text, RowsInView* rows = nullptr) {
    const Shape shape(Body::kTyped, Parse(text).value());
    Delivery delivery(*batch_, encodings_, encoder_, resources_.buffered_bytes, {});
    std::string bytes;
    for (const ChunkRef& chunk :
         delivery.Pack(shape, delivery.Sift(shape, AllEntries(*batch_), rows))) {
      bytes += chunk->contents().bytes;
    }
    v1::SubscribeResponse response;
    EXPECT_TRUE(response.ParseFromString(bytes));
    return response;
  }
  std::vector<int64_t> Passing(const std::string& text) {
    std::vector<int64_t> offsets;
    const v1::SubscribeResponse response = Send(text);
    for (const v1::Update& update : response.updates()) offsets.push_back(update.offset());
    return offsets;
  }

  market::Encoder encoder_;
  std::shared_ptr<Batch> batch_;
  Encodings encodings_;
};

TEST(Number, ComparesIntegersAndDoublesAsWiderArithmeticDoes) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  std::mt19937_64 random(1);  // NOLINT(cert-*)
  for (int i = 0; i < 100'000; ++i) {
    const auto a = static_cast<int64_t>(random()) >> (random() % 16);
    const auto b = static_cast<int64_t>(static_cast<uint64_t>(a) + (random() % 2'048) - 1'024);
    const auto wide = static_cast<long double>(a);
    const auto real = static_cast<double>(b);
    ASSERT_TRUE((Number::Of(a) <=> Number::Of(b)) == (a <=> b)) << a << " " << b;
    ASSERT_TRUE((Number::Of(a) <=> Number{real}) == (wide <=> real)) << a << " " << b;
    ASSERT_TRUE((Number::Of(a).Absolute() <=> Number{std::abs(real)}) ==
                (std::abs(wide) <=> std::abs(real)));
  }
  EXPECT_LT(Number::Of(INT64_MAX), Number{0x1p63});
  EXPECT_EQ(Number::Of(INT64_MIN).Absolute(), Number{0x1p63});
}

TEST_F(ViewsTest, AnAbsentValueOrOneOfAnotherTypeFailsEveryOp) {
  Load(kSignals, {R"({"x":2})", R"({"x":2.5})", R"({"x":"2"})", R"({"x":true})", R"({"x":[2]})",
                  R"({"x":null})", R"({"x":NaN})", R"({"y":2})", R"({"x":-3})"});
  EXPECT_THAT(Passing(Where("x", "EQ", "values { double_value: 2 }")), ElementsAre(0));
  EXPECT_THAT(Passing(Where("x", "NE", "values { int_value: 2 }")), ElementsAre(1, 8));
  EXPECT_THAT(Passing(Where("x", "GT", "values { int_value: 2 } absolute: true")),
              ElementsAre(1, 8));
  EXPECT_THAT(Passing(Where("x", "LE", "values { string_value: '3' }")), ElementsAre(2));
  EXPECT_THAT(Passing(Where("x", "NE", "values { bool_value: false }")), ElementsAre(3));
  EXPECT_THAT(Passing(Where("x", "NOT_IN", "values [{ int_value: -3 }, { string_value: 'a' }]")),
              ElementsAre(0, 1, 2));
}

TEST_F(ViewsTest, TombstonesAndRecordsThatCouldNotBeReadAreNotHidden) {
  Load(kTicks, {R"({"size":1})", "", "not JSON", R"({"size":"many"})", R"({"price":1})",
                R"({"size":1,"price":"dear"})", R"({"size":10})"});
  EXPECT_THAT(Passing(Where("size", "GE", "values { int_value: 10 }")), ElementsAre(1, 2, 3, 6));
  EXPECT_THAT(Passing(Where("symbol", "EQ", "values { string_value: 'A' }")), ElementsAre(1));
}

TEST_F(ViewsTest, EnumsTimesAndContractsAreTakenAsPeopleWriteThem) {
  Load(kOptions, {R"({"chain":"SPX   251028C06875000","ts_event":1761660000000000001})",
                  R"({"chain":"SPX   251029P06875000","ts_event":1761660000000000000})"});
  EXPECT_THAT(Passing(Where("put_or_call", "EQ", "values { string_value: 'put' }")),
              ElementsAre(1));
  EXPECT_THAT(Passing(Where("put_or_call", "IN", "values { string_value: 'PUT_OR_CALL_CALL' }")),
              ElementsAre(0));
  EXPECT_THAT(Passing(Where("ts_event", "GT", "values { string_value: '2025-10-28T14:00:00Z' }")),
              ElementsAre(0));
  EXPECT_THAT(Passing(Where("expiry", "GT", "values { string_value: '2025-10-28' }")),
              ElementsAre(1));
  EXPECT_THAT(Passing(Where("contract", "EQ", "values { string_value: 'SPX251029P06875000' }")),
              ElementsAre(1));
}

TEST_F(ViewsTest, AConditionThatCanNeverHoldIsRefusedWithTheCause) {
  const std::string text = "values { string_value: 'x' }";
  EXPECT_THAT(Refusal(kTicks, Where("price", "EQ", text)), HasSubstr("a number, not the text"));
  EXPECT_THAT(Refusal(kTicks, Where("side", "EQ", text)), HasSubstr("BUY, SELL, NONE"));
  EXPECT_THAT(Refusal(kTicks, Where("side", "LT", "values { string_value: 'buy' }")),
              HasSubstr("no order"));
  EXPECT_THAT(Refusal(kTicks, Where("ts_event", "LT", text)), HasSubstr("a time"));
  EXPECT_THAT(Refusal(kOptions, Where("expiry", "LT", text)), HasSubstr("YYYY-MM-DD"));
  EXPECT_THAT(Refusal(kOptions, Where("chain", "EQ", text)), HasSubstr("OCC"));
  EXPECT_THAT(Refusal(kSignals, Where("x", "LE", "values { double_value: -1 } absolute: true")),
              HasSubstr("not negative"));
  EXPECT_THAT(Refusal(kSignals, Where("x", "EQ", "values { double_value: nan }")),
              HasSubstr("NaN"));
  EXPECT_THAT(Refusal(kSignals, Where("x", "IN", "")), HasSubstr("no value"));
  EXPECT_THAT(Refusal(kSignals, Where("x", "EQ", text + text)), HasSubstr("several"));
  EXPECT_THAT(Refusal(kSignals, Where("x", "UNSPECIFIED", text)), HasSubstr("no op"));
  std::string many;
  for (int i = 0; i <= View::kMaxConditions; ++i) many += Where("x", "EQ", text);
  EXPECT_THAT(Refusal(kSignals, many), HasSubstr("the limits are 32"));
  EXPECT_TRUE(
      Parse(Where("price", "EQ", text)).value()->conditions()[0].Check(market::Kind::kFields).ok());
}

TEST_F(ViewsTest, SelectKeepsTheNamedFieldsAndWhatPlacesTheUpdate) {
  const std::string long_text(300, 'x');
  Load(kOptions, {absl::StrCat(R"({"chain":"SPX   251028C06875000","delta":0.5,"iv":1,"a":")",
                               long_text, R"(","b":2})"),
                  "not JSON"});
  const v1::SubscribeResponse response = Send("select: ['delta', 'a']");
  const v1::Update& update = response.updates(0);
  EXPECT_EQ(update.option().ByteSizeLong(), 10);
  EXPECT_EQ(update.option().delta(), 0.5);
  EXPECT_EQ(update.contract(), "SPX   251028C06875000");
  ASSERT_EQ(update.fields_size(), 1);
  EXPECT_EQ(update.fields().at("a").string_value(), long_text);
  EXPECT_EQ(response.updates(1).raw(), "not JSON");
  EXPECT_THAT(response.updates(1).decode_error(), HasSubstr("JSON"));
}

TEST_F(ViewsTest, ARowOfThePastLeavesOnce) {
  Load(kTicks, {R"({"size":1})", R"({"size":9})", R"({"size":2})", R"({"size":3})", R"({"size":9})",
                "", R"({"size":1})"});
  for (const bool has_none : {true, false}) {
    RowsInView rows(has_none, resources_.held_bytes);
    std::string seen;
    const auto response =
        Send(Where("size", "GT", "values { int_value: 5 }") + "snapshot: true", &rows);
    for (const v1::Update& update : response.updates()) {
      absl::StrAppend(&seen, update.offset(), update.left_view() ? "- " : " ");
    }
    EXPECT_EQ(seen, has_none ? "1 2- 4 5 " : "0- 1 2- 4 5 ");
  }
}

TEST_F(ViewsTest, EqualViewsAreOneAndShareTheirTestsAndChunks) {
  const std::string text = Where("size", "GT", "values { int_value: 5 }") + "select: ['a', 'size']";
  const Shape one(Body::kTyped, Parse(text).value());
  const Shape same(Body::kTyped, Parse(text).value());
  EXPECT_EQ(one.view(), same.view());
  EXPECT_NE(one.view(), Parse(text + " snapshot: true")->get());

  Load(kTicks, {R"({"size":1})", R"({"size":9})"});
  Delivery delivery(*batch_, encodings_, encoder_, resources_.buffered_bytes, {});
  const Sifted sifted = delivery.Sift(one, AllEntries(*batch_));
  EXPECT_EQ(delivery.Sift(same, AllEntries(*batch_)).entries.data(), sifted.entries.data());
  const ChunkRef chunk = delivery.Pack(one, sifted).front();
  EXPECT_EQ(delivery.Pack(same, sifted).front(), chunk);
}

TEST_F(ViewsTest, MoreFieldsThanColumnsAreStillTested) {
  std::string payload = "{";
  std::vector<Shape> shapes;
  for (int i = 0; i < 100; ++i) {
    absl::StrAppend(&payload, "\"f", i, "\":\"", i, "\",");
    const std::string values = absl::StrCat("values { string_value: '", i, "' }");
    shapes.emplace_back(Body::kRaw, Parse(Where(absl::StrCat("f", i), "EQ", values)).value());
  }
  Load(kSignals, {"{}", payload + "\"z\":0}"});
  Delivery delivery(*batch_, encodings_, encoder_, resources_.buffered_bytes, {});
  for (const Shape& shape : shapes) {
    EXPECT_THAT(delivery.Sift(shape, AllEntries(*batch_)).entries, ElementsAre(1));
  }
}

}  // namespace
}  // namespace tickgate::dispatch
