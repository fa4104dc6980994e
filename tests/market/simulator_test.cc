#include "market/simulator/simulator.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
constexpr SimulatorOptions kBrief{.records_per_second = 300,
                                  .daily_history = absl::Hours(72),
                                  .minute_history = absl::Minutes(20),
                                  .second_history = absl::Seconds(30)};

int64_t At(int month, int day, int hour, int minute, int second) {
  return absl::ToUnixNanos(
      absl::FromCivil(absl::CivilSecond(2026, month, day, hour, minute, second), NewYork()));
}

// Decodes what a simulator emits, all of which must be clean and in time order.
class Tape {
 public:
  auto Recorder() {
    return [this](std::string_view topic, std::string_view key, std::string_view payload,
                  int64_t time_ns) {
      const std::string name(topic);
      const Schema& schema = schemas_.try_emplace(name, name, DefaultSettings(topic)).first->second;
      Outcome outcome = Encode(schema, {key, payload});
      EXPECT_EQ(outcome.faults, 0) << payload;
      EXPECT_GE(time_ns, last_ns_) << payload;
      last_ns_ = time_ns;
      updates_[name].push_back(std::move(outcome.update));
    };
  }

  size_t topics() const { return updates_.size(); }

  std::vector<v1::Update> Of(std::string_view topic, std::string_view symbol) const {
    std::vector<v1::Update> updates = updates_.at(absl::StrCat("market_data.", topic));
    std::erase_if(updates, [&](const v1::Update& update) { return update.symbol() != symbol; });
    return updates;
  }

 private:
  std::map<std::string, Schema> schemas_;
  std::map<std::string, std::vector<v1::Update>> updates_;
  int64_t last_ns_ = 0;
};

TEST(Simulator, TheBackfillReachesEveryTopicWithUnbrokenBars) {
  Tape tape;
  const int64_t start = At(3, 4, 10, 0, 30) + 123;
  Simulator(kBrief, start).Backfill(tape.Recorder());
  EXPECT_EQ(tape.topics(), StandardTopics().size());
  for (const auto& [topic, seconds, count] : {std::tuple{"equity.bars_1s", 1, 30},
                                              {"equity.bars_1m", 60, 20},
                                              {"equity.bars_1d", 86'400, 4}}) {
    const std::vector<v1::Update> bars = tape.Of(topic, "AAPL");
    ASSERT_EQ(bars.size(), count) << topic;
    for (int i = 1; i < count; ++i) {
      EXPECT_EQ(bars[i].bar().ts_event() - bars[i - 1].bar().ts_event(), seconds * kSecond);
      EXPECT_NEAR(bars[i].bar().close(), 268.8, 30);
    }
  }
}

TEST(Simulator, BarsAddUpTheTrades) {
  Tape tape;
  const int64_t start = At(3, 4, 10, 0, 45);
  Simulator(kBrief, start).Advance(start + 16 * kSecond, tape.Recorder());
  for (const auto& [venue, symbol] : {std::pair{"equity", "NVDA"}, {"futures", "ES"}}) {
    for (const auto& [name, length] :
         {std::pair{".bars_1s", kSecond}, {".bars_1m", 60 * kSecond}}) {
      std::map<int64_t, v1::Bar> expected;
      for (const v1::Update& update : tape.Of(absl::StrCat(venue, ".tbbo"), symbol)) {
        const v1::Tbbo& trade = update.tbbo();
        EXPECT_LT(trade.bid_px(), trade.ask_px());
        v1::Bar& bar = expected[trade.ts_event() / length * length];
        bar.set_ts_event(trade.ts_event() / length * length);
        if (!bar.has_open()) bar.set_open(trade.price());
        bar.set_high(std::max(bar.high(), trade.price()));
        bar.set_low(bar.has_low() ? std::min(bar.low(), trade.price()) : trade.price());
        bar.set_close(trade.price());
        bar.set_volume(bar.volume() + trade.size());
      }
      const std::vector<v1::Update> bars = tape.Of(absl::StrCat(venue, name), symbol);
      EXPECT_EQ(bars.size(), length == kSecond ? 16 : 1);
      for (const v1::Update& update : bars) {
        EXPECT_EQ(update.bar().SerializeAsString(),
                  expected[update.bar().ts_event()].SerializeAsString())
            << Text(update);
      }
    }
  }
}

TEST(Simulator, TheSeedAloneDecidesTheRecords) {
  const auto run = [](uint64_t seed, int64_t step_ns) {
    std::string records;
    const int64_t start = At(3, 4, 10, 0, 0);
    Simulator simulator({.seed = seed, .records_per_second = 200}, start);
    for (int64_t now = start; now <= start + 3 * kSecond; now += step_ns) {
      simulator.Advance(now, [&](auto topic, auto key, auto payload, int64_t time_ns) {
        EXPECT_LE(time_ns, now);
        absl::StrAppend(&records, topic, key, payload, time_ns);
      });
    }
    return records;
  };
  EXPECT_TRUE(run(1, kSecond / 1000) == run(1, 3 * kSecond));
  EXPECT_FALSE(run(1, kSecond) == run(2, kSecond));
}

TEST(Simulator, KeepsToTheRate) {
  for (const auto& [rate, seconds] : {std::pair{2.5, 600}, {100, 60}, {5000, 10}}) {
    double records = 0;
    const int64_t start = At(3, 4, 10, 0, 0);
    Simulator({.records_per_second = rate}, start)
        .Advance(start + seconds * kSecond, [&](auto, auto, auto, int64_t) { ++records; });
    EXPECT_NEAR(records / seconds, rate, 0.03 * rate);
  }
}

TEST(Simulator, SpxwExpiresTodayWithASmileEvenOnAHolidayNight) {
  Tape tape;
  const int64_t start = At(12, 25, 23, 59, 59);
  Simulator simulator(
      {.records_per_second = 4000, .daily_history = {}, .minute_history = {}, .second_history = {}},
      start);
  simulator.Backfill(tape.Recorder());
  std::map<double, v1::Option> calls;
  for (const v1::Update& update : tape.Of("options.snaps_1s", "SPXW")) {
    const v1::Option& option = update.option();
    EXPECT_LT(option.bid_px(), option.ask_px());
    if (option.expiry() == "2026-12-25" && option.put_or_call() == v1::PUT_OR_CALL_CALL) {
      calls[option.strike()] = option;
    }
  }
  ASSERT_EQ(calls.size(), 81);
  const v1::Option& low = calls.begin()->second;
  const v1::Option& high = calls.rbegin()->second;
  const auto least = std::ranges::min_element(calls, {}, [](auto& c) { return c.second.iv(); });
  EXPECT_GT(low.iv(), high.iv());
  EXPECT_GT(high.iv(), least->second.iv());
  EXPECT_GT(low.delta(), 0.8);
  EXPECT_LT(high.delta(), 0.2);

  Tape saturday;
  simulator.Advance(start + kSecond, saturday.Recorder());
  std::set<std::string> expiries;
  for (const v1::Update& update : saturday.Of("options.snaps_1s", "SPXW")) {
    expiries.insert(update.option().expiry());
  }
  EXPECT_EQ(*expiries.begin(), "2026-12-26");
}

}  // namespace
}  // namespace tickgate::market
