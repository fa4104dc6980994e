#include "gateway/planning/window_end.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace tickgate::gateway {
namespace {

constexpr int64_t kSkewNs = 60 * kSecond;
constexpr int64_t kOpenNs = 1'000'000 * kSecond;
constexpr int64_t kHourNs = 3'600 * kSecond;

// A partition's record times, by offset.
struct Log {
  // Evenly over six hours.
  void AddDay(int records, int64_t open_ns = kOpenNs) {
    for (int i = 0; i < records; ++i) times.push_back(open_ns + (6 * kHourNs / records * i));
  }
  int64_t LastIn(int64_t start_ns, int64_t end_ns) const {
    int64_t last = std::ssize(times) - 1;
    while (last >= 0 && (times[last] < start_ns || times[last] >= end_ns)) --last;
    return last;
  }
  // The gateway has read the offsets from `read_from` on.
  int64_t Stop(int64_t start_ns, int64_t end_ns, int64_t read_from) const {
    dispatch::TimeIndex index(kSkewNs);
    const int64_t end = std::ssize(times);
    for (int64_t offset = read_from; offset < end; ++offset) index.Observe(offset, times[offset]);
    const auto is_past = [&](int64_t time_ns) { return time_ns >= end_ns + kSkewNs; };
    TimeSamples samples;
    int64_t stop =
        PlanStop({}, std::ranges::find_if(times, is_past) - times.begin(), end,
                 dispatch::Lane::Seen{read_from, end, index.Find(start_ns, end_ns)}, samples);
    for (TimeSample& sample : samples) {
      for (const int64_t offset : sample.offsets) sample.times_ns.push_back(times.at(offset));
      stop = std::max(stop, StopAfter(sample, end_ns, kSkewNs).value_or(0));
    }
    return stop;
  }

  std::vector<int64_t> times;
};

TEST(WindowEnd, AnOrderlyLogIsReadNoFurtherThanTheSkew) {
  Log log;
  log.AddDay(100'000);
  for (const int64_t read_from : {0, 50'000, 100'000}) {
    const int64_t stop = log.Stop(kOpenNs, kOpenNs + kHourNs, read_from);
    EXPECT_GT(stop, log.LastIn(kOpenNs, kOpenNs + kHourNs));
    EXPECT_LT(stop, 17'000) << read_from;
  }
}

TEST(WindowEnd, SamplesFindASecondDayAndWhatFollowsARecordFromTheFuture) {
  Log two_days;
  two_days.AddDay(100'000);
  two_days.AddDay(7'000);
  Log wrong_clock{{kOpenNs + (9 * kHourNs)}};
  wrong_clock.AddDay(100'000);
  for (const Log& log : {two_days, wrong_clock}) {
    EXPECT_GT(log.Stop(kOpenNs, kOpenNs + kHourNs, std::ssize(log.times)),
              log.LastIn(kOpenNs, kOpenNs + kHourNs));
  }
}

TEST(WindowEnd, IsExactOverWhatTheGatewayHasRead) {
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    std::mt19937_64 random(seed);
    const auto below = [&](int64_t bound) { return static_cast<int64_t>(random() % bound); };
    Log log;
    log.AddDay(10'000);
    for (int64_t strays = below(20); strays > 0; --strays) {
      log.times[below(10'000)] = kOpenNs + below(12 * kHourNs) - (3 * kHourNs);
    }
    const int64_t start_ns = kOpenNs + below(6 * kHourNs);
    const int64_t end_ns = start_ns + below(kHourNs);
    ASSERT_GT(log.Stop(start_ns, end_ns, 0), log.LastIn(start_ns, end_ns)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace tickgate::gateway
