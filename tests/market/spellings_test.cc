// The table of spellings, the .proto, the decoder and the manual agree.
#include "market/spellings.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

constexpr std::array kTypedKinds = {Kind::kTbbo, Kind::kBar, Kind::kImbalance, Kind::kOption};

std::string_view Sample(Unit unit) {
  switch (unit) {
    case Unit::kTime:
      return "1761661800123456789";
    case Unit::kSide:
      return R"("B")";
    case Unit::kPutOrCall:
      return R"("P")";
    case Unit::kChain:
      return R"("SPXW  251028C06875000")";
    case Unit::kExpiry:
    case Unit::kText:
      return R"("2030-01-02")";
    default:
      return "12.5";
  }
}

TEST(Spellings, EachFillsTheProtoFieldOfItsName) {
  for (const Kind kind : kTypedKinds) {
    const auto* body = v1::Update::descriptor()->FindFieldByName(KindName(kind));
    int count = 0;
    for (const TypedField& field : TypedFields()) {
      if (field.NumberIn(kind) == kNoSlot) continue;
      ++count;
      const auto* described = body->message_type()->FindFieldByName(field.name);
      ASSERT_NE(described, nullptr) << field.name;
      EXPECT_EQ(described->number(), field.NumberIn(kind)) << field.name;
      std::vector<std::string_view> names(field.others.begin(), field.others.end());
      std::erase(names, "");
      names.push_back(field.name);
      for (const std::string_view name : names) {
        for (const std::string& cased : {std::string(name), absl::AsciiStrToUpper(name)}) {
          const v1::Update update =
              Decode(kind, absl::StrCat("{\"", cased, "\":", Sample(field.unit), "}")).update;
          const auto& message = v1::Update::GetReflection()->GetMessage(update, body);
          EXPECT_TRUE(message.GetReflection()->HasField(message, described)) << cased;
          EXPECT_TRUE(update.fields().empty()) << cased;
        }
      }
    }
    EXPECT_EQ(count, body->message_type()->field_count()) << KindName(kind);
  }
}

TEST(Spellings, NearMissesAreOtherMembers) {
  const Outcome outcome = Decode(Kind::kTbbo, R"({"pric":1,"price ":1,"price\u0000":1,"":1,
      "bid_pricf":1,"bid_px_01":1,"bid\u007fpx":1,"open":1})");
  EXPECT_EQ(outcome.update.tbbo().ByteSizeLong(), 0);
  EXPECT_EQ(outcome.update.fields_size(), 8);
}

TEST(Spellings, TheManualHasTheTable) {
  constexpr std::array kUnits = {"time",        "price", "quantity",   "number", "side",
                                 "put or call", "text",  "OCC symbol", "date"};
  std::string table = "| Field | Kinds | Read as | Other spellings |\n|---|---|---|---|\n";
  for (const TypedField& field : TypedFields()) {
    std::vector<std::string_view> kinds;
    for (const Kind kind : kTypedKinds) {
      if (field.NumberIn(kind) != kNoSlot) kinds.push_back(KindName(kind));
    }
    std::vector<std::string> others;
    for (const std::string_view other : field.others) {
      if (!other.empty()) others.push_back(absl::StrCat("`", other, "`"));
    }
    absl::StrAppend(&table, "| `", field.name, "` | ", absl::StrJoin(kinds, ", "), " | ",
                    kUnits.at(static_cast<size_t>(field.unit)), " | ", absl::StrJoin(others, ", "),
                    others.empty() ? "|\n" : " |\n");
  }
  std::ifstream file(Checkout() / "docs/payloads.md");
  const std::string manual(std::istreambuf_iterator<char>(file), {});
  EXPECT_NE(manual.find(absl::StrCat("\n\n", table, "\n")), std::string::npos)
      << "docs/payloads.md should hold:\n\n"
      << table;
}

}  // namespace
}  // namespace tickgate::market
