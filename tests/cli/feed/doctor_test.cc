#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/feed/doctor/report.h"
#include "cli/feed/house_rules.h"
#include "kafka/partitioner.h"
#include "market/simulator/simulator.h"

namespace tickgate::cli::doctor {
namespace {

using kafka::Crc32Partition;
using kafka::Murmur2Partition;

// A topic that is surveyed as it is written.
class FakeTopic {
 public:
  explicit FakeTopic(const std::string& name = "market_data.equity.tbbo", int32_t partitions = 10)
      : survey{.info = {name, "", partitions, 1}, .held = std::vector<int64_t>(partitions)},
        sampler_(name, market::DefaultSettings(name)) {}

  void SendTo(int32_t partition, std::string_view key, std::string_view payload = "{}") {
    sampler_.Add(
        partition,
        {.offset = survey.held[partition]++, .time_ns = ++time_ns_, .key = key, .value = payload});
  }
  void Send(std::string_view key, std::string_view payload = "{}") {
    SendTo(Murmur2Partition(key, survey.info.partitions), key, payload);
  }
  // One record for each of 200 keys.
  template <typename Partitioner>
  void SendKeys(Partitioner partitioner, int32_t partitions) {
    for (int i = 0; i < 200; ++i) {
      const std::string key = absl::StrCat("S", i);
      SendTo(partitioner(key, partitions), key);
    }
  }

  Survey Finish(int brokers = 1) {
    survey.sample = sampler_.Take();
    return {.brokers = brokers, .topics = {survey}};
  }

  TopicSurvey survey;

 private:
  Sampler sampler_;
  int64_t time_ns_ = 1'000'000'000;  // Less would count as unset.
};

std::string Rules(const Survey& survey) {
  std::vector<std::string_view> names;
  for (const Finding& finding : Diagnose(survey).findings) names.push_back(finding.rule->name);
  std::ranges::sort(names);
  return absl::StrJoin(names, " ");
}

testing::AssertionResult Shows(const Survey& survey, std::string_view text) {
  const std::string report = RenderText(survey, Diagnose(survey));
  return testing::AssertionResult(absl::StrContains(report, text)) << report;
}

TEST(HouseRulesTest, PartitionsFollowTheRate) {
  for (const auto& [rate, partitions] : std::map<double, int32_t>{
           {999, 10}, {1000, 20}, {10'000, 20}, {10'001, 50}, {100'000, 50}, {100'001, 100}}) {
    EXPECT_EQ(PartitionsFor(rate), partitions) << rate;
  }
}

TEST(DoctorTest, TheSimulatedFeedIsClean) {
  for (const int32_t partitions : {10, 20, 50}) {
    std::map<std::string, FakeTopic> topics;
    const auto send = [&](std::string_view topic, std::string_view key, std::string_view payload,
                          int64_t /*time_ns*/) {
      const std::string name(topic);
      topics.try_emplace(name, name, partitions).first->second.Send(key, payload);
    };
    constexpr int64_t kStart = 1'761'661'855'000'000'000;
    market::Simulator simulator({}, kStart);
    simulator.Backfill(send);
    simulator.Advance(kStart + 10'000'000'000, send);
    EXPECT_EQ(topics.size(), 11);
    for (auto& [name, topic] : topics) EXPECT_TRUE(Shows(topic.Finish(), "No findings."));
  }
}

TEST(DoctorTest, KnowsCrc32FromOneKey) {
  FakeTopic topic;
  topic.SendTo(2, "AAPL");  // Murmur2 over five partitions would put it there too.
  topic.Send("AAPL");
  const Survey survey = topic.Finish();
  EXPECT_EQ(Rules(survey), "crc32_partitioner");
  EXPECT_TRUE(Shows(survey, R"("AAPL" is on partitions 2, 7 and belongs on 7)"));
  EXPECT_TRUE(Shows(survey, "partitioner=murmur2_random"));
}

TEST(DoctorTest, KnowsAChangedPartitionCount) {
  for (const auto& [former, now] : std::map<int32_t, int32_t>{{3, 10}, {10, 20}, {20, 50}}) {
    FakeTopic topic("market_data.equity.tbbo", now);
    topic.SendKeys(Murmur2Partition, former);
    topic.SendKeys(Murmur2Partition, now);
    const Survey survey = topic.Finish();
    EXPECT_EQ(Rules(survey), "partition_count_changed");
    EXPECT_TRUE(Shows(survey, absl::StrCat("from ", former, " to ", now, ":")));
  }
}

TEST(DoctorTest, TellsTwoCausesApart) {
  FakeTopic topic("market_data.equity.tbbo", 20);
  for (const int32_t partitions : {10, 20}) {
    topic.SendKeys(Murmur2Partition, partitions);
    topic.SendKeys(Crc32Partition, partitions);
  }
  EXPECT_EQ(Rules(topic.Finish()), "crc32_partitioner partition_count_changed");
}

TEST(DoctorTest, BlamesNoHashForOtherPlacements) {
  FakeTopic round_robin;
  for (int i = 0; i < 10; ++i) round_robin.SendTo(i, "AAPL");
  EXPECT_EQ(Rules(round_robin.Finish()), "other_partitioner");

  FakeTopic in_turn;
  in_turn.SendKeys([turn = 0](auto& /*key*/, int32_t count) mutable { return turn++ % count; }, 10);
  EXPECT_EQ(Rules(in_turn.Finish()), "other_partitioner");
}

TEST(DoctorTest, FindsEachFaultOfARecord) {
  using Records = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [rule, example, records] :
       std::vector<std::tuple<std::string, std::string, Records>>{
           {"no_key", "1 of 2 records", {{"", "{}"}, {"A", "{}"}}},
           {"bad_key", R"("\xff")", {{"\xff", "{}"}}},
           {"key_variants", R"("AAPL" / "aapl")", {{"AAPL", "{}"}, {"aapl", "{}"}}},
           {"key_variants", R"("SPY" / "SPY ")", {{"SPY", "{}"}, {"SPY ", "{}"}}},
           {"key_mismatch", R"(key is "A" and the symbol "B")", {{"A", R"({"symbol":"B"})"}}},
           {"undecodable", "268,81", {{"A", R"({"price":"268,81"})"}}},
           {"undecodable", R"(\x1b[2J)", {{"A", "\x1b[2J"}}},
           {"time_backwards",
            R"("A" goes back 2s)",
            {{"A", R"({"ts_event":1761661802})"}, {"A", R"({"ts_event":1761661800})"}}},
       }) {
    FakeTopic topic;
    for (const auto& [key, payload] : records) topic.Send(key, payload);
    const Survey survey = topic.Finish();
    EXPECT_EQ(Rules(survey), rule);
    EXPECT_TRUE(Shows(survey, example));
  }
}

TEST(DoctorTest, OptionsAreKeyedByRootOrAllByContract) {
  const std::string call = "SPXW  251028C06875000";
  const std::string put = "SPXW  251028P06875000";
  const auto rules = [&](const std::string& call_key, const std::string& put_key) {
    FakeTopic topic("market_data.options.snaps_1s");
    // Event times are in order only within a contract.
    topic.Send(call_key, absl::StrCat(R"({"ts_event":1761661802,"chain":")", call, "\"}"));
    topic.Send(put_key, absl::StrCat(R"({"ts_event":1761661800,"chain":")", put, "\"}"));
    return Rules(topic.Finish());
  };
  EXPECT_EQ(rules("SPXW", "SPXW"), "");
  EXPECT_EQ(rules(call, put), "");
  EXPECT_EQ(rules("SPX", "SPX"), "option_key");
  EXPECT_EQ(rules("SPXW", put), "option_key");
}

TEST(DoctorTest, SkewIsAFaultOnlyWhereKeysCouldSpread) {
  for (const bool many_keys : {false, true}) {
    FakeTopic topic;
    for (int i = 0; i < 800; ++i) topic.Send("SPY");
    if (many_keys) topic.SendKeys(Murmur2Partition, 10);
    const Survey survey = topic.Finish();
    EXPECT_EQ(Rules(survey), many_keys ? "skew" : "");
    EXPECT_TRUE(Shows(survey, "     5 ################################"));
    EXPECT_TRUE(Shows(survey, many_keys ? R"("SPY" 80%)" : R"("SPY" 100%)"));
  }
}

TEST(DoctorTest, ChecksTheSizeOfTopics) {
  FakeTopic topic;
  topic.survey.records_per_second = 1100;
  EXPECT_EQ(Rules(topic.Finish()), "");
  EXPECT_EQ(Rules(topic.Finish(/*brokers=*/3)), "low_replication");
  topic.survey.records_per_second = 30'000;
  EXPECT_TRUE(Shows(topic.Finish(), "10 partitions at 30,000 records a second, which call for 50"));
  topic.survey.unread = {4};
  EXPECT_EQ(Rules(topic.Finish()), "too_few_partitions unread_partitions");
}

TEST(DoctorTest, ARuleThatManyTopicsBreakTakesAFewLines) {
  Survey survey{.brokers = 3};
  for (int i = 0; i < 50; ++i) {
    survey.topics.push_back(FakeTopic(absl::StrCat("signals.", i), 1).Finish().topics[0]);
  }
  const Diagnosis diagnosis = Diagnose(survey);
  EXPECT_EQ(diagnosis.findings.size(), 100);
  EXPECT_LT(std::ranges::count(RenderText(survey, diagnosis), '\n'), 20);
}

}  // namespace
}  // namespace tickgate::cli::doctor
