// Real vendor records, which are kept beside the checkout and not in it.
#include <gtest/gtest.h>
#include <zlib.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "market/payload_key.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

class RealData : public testing::Test {
 protected:
  void SetUp() override {
    const char* chosen = std::getenv("TICKGATE_TEST_DATA");
    folder_ = chosen != nullptr ? chosen : Checkout().parent_path() / "shared/data";
    if (!std::filesystem::exists(folder_)) GTEST_SKIP() << "no real market data in " << folder_;
  }

  // Each line of a file, which may be compressed, under the key that it would be published with.
  std::vector<Outcome> DecodeFile(const std::string& name, Kind kind) const {
    const Schema schema("topic", {.kind = kind});
    KeyFinder keys;
    std::vector<Outcome> outcomes;
    gzFile file = gzopen((folder_ / name).c_str(), "rb");
    for (std::array<char, 4096> line{}; gzgets(file, line.data(), line.size()) != nullptr;) {
      const std::string key = keys.FindKey(kind, line.data()).value_or("");
      outcomes.push_back(Encode(schema, {key, line.data()}));
      EXPECT_EQ(outcomes.back().update.decode_error(), "") << line.data();
      EXPECT_EQ(outcomes.back().faults, 0) << line.data();
    }
    EXPECT_EQ(gzclose(file), Z_OK) << name;
    return outcomes;
  }

  std::filesystem::path folder_;
};

TEST_F(RealData, DatabentosFixedAndPrettyFormsAgree) {
  const std::map<std::string, Kind> kinds = {{"tbbo", Kind::kTbbo},
                                             {"ohlc", Kind::kBar},
                                             {"imba", Kind::kImbalance},
                                             {"cbbo", Kind::kOption}};
  size_t records = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ / "databento")) {
    const std::string name = entry.path().filename();
    if (!name.ends_with(".fixed.jsonl")) continue;
    const Kind kind = kinds.at(name.substr(0, 4));
    std::vector<Outcome> fixed = DecodeFile("databento/" + name, kind);
    std::vector<Outcome> pretty =
        DecodeFile("databento/" + absl::StrReplaceAll(name, {{"fixed", "pretty"}}), kind);
    ASSERT_EQ(fixed.size(), pretty.size());
    for (size_t i = 0; i < fixed.size(); ++i, ++records) {
      fixed[i].update.clear_fields();
      pretty[i].update.clear_fields();
      EXPECT_EQ(Text(fixed[i].update), Text(pretty[i].update)) << name << ":" << i + 1;
    }
  }
  EXPECT_EQ(records, 91);
}

TEST_F(RealData, TheFirstTradeHasItsKnownValues) {
  const v1::Update update = DecodeFile("databento/tbbo.fixed.jsonl", Kind::kTbbo).at(0).update;
  EXPECT_EQ(update.symbol(), "QQQ");
  EXPECT_EQ(update.tbbo().price(), 307.83);
  EXPECT_EQ(update.tbbo().size(), 900);
  EXPECT_EQ(update.tbbo().ask_px(), 307.89);
  EXPECT_EQ(update.tbbo().ts_event(), 1680001694559680187);
}

TEST_F(RealData, TheSpxChainHasItsKnownCounts) {
  std::map<std::string, std::set<std::string>> contracts;
  int next_day = 0;
  int calls_near_the_money = 0;
  for (const Outcome& outcome : DecodeFile("options/spx_chain.jsonl.gz", Kind::kOption)) {
    const v1::Option& option = outcome.update.option();
    ASSERT_TRUE(option.has_iv() && option.has_delta() && option.has_gamma());
    ASSERT_TRUE(outcome.update.fields().empty());
    contracts[outcome.update.symbol()].insert(outcome.update.contract());
    if (outcome.update.symbol() != "SPXW" || option.expiry() != "2022-12-13") continue;
    ++next_day;
    if (option.put_or_call() == v1::PUT_OR_CALL_CALL && option.strike() >= 3900 &&
        option.strike() <= 4100) {
      ++calls_near_the_money;
    }
  }
  EXPECT_EQ(contracts["SPXW"].size(), 12'762);
  EXPECT_EQ(contracts["SPX"].size(), 6'394);
  EXPECT_EQ(next_day, 290);
  EXPECT_EQ(calls_near_the_money, 41);
}

}  // namespace
}  // namespace tickgate::market
