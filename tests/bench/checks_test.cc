// The benchmarks' figures are worth only as much as their checks and their histogram.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "bench/tools/feed.h"
#include "bench/tools/histogram.h"
#include "bench/tools/ledger.h"

namespace tickgate::bench {
namespace {

TEST(LedgerTest, RefusesRepeatsAndReorderingWithinAPartition) {
  const Feed feed = Feed::Chain();
  Ledger ledger(feed, {}, 5);
  EXPECT_FALSE(ledger.Add(0, 4));
  EXPECT_TRUE(ledger.Add(0, 7));
  EXPECT_TRUE(ledger.Add(3, 5));
  EXPECT_FALSE(ledger.Add(0, 7));
  EXPECT_FALSE(ledger.Add(0, 6));
  EXPECT_EQ(ledger.received(), 2);
}

TEST(LedgerTest, IsOwedItsOwnRowsOnly) {
  const Feed feed = Feed::Chain();
  Ledger ledger(feed, {2, 0, Feed::kContracts}, 0);
  EXPECT_FALSE(ledger.Add(0, 1));
  EXPECT_TRUE(ledger.Add(0, Feed::kContracts + 2));
  const std::vector<int64_t> records_by_row = {1, 10, 100};
  EXPECT_EQ(ledger.Owed(records_by_row), 101);
  EXPECT_EQ(Ledger(feed, {}, 0).Owed(records_by_row), 111);
}

TEST(HistogramTest, QuantilesAreAtMostOnePercentHigh) {
  for (const int64_t unit : {1, 1'000, 1'000'000'000}) {
    Histogram histogram;
    for (int64_t i = 1; i <= 1000; ++i) histogram.Add(i * unit);
    EXPECT_GE(histogram.Quantile(0.5), 500 * unit);
    EXPECT_LE(histogram.Quantile(0.5), 505 * unit);
    EXPECT_GE(histogram.Quantile(0.99), 990 * unit);
    EXPECT_LE(histogram.Quantile(0.99), 999 * unit);
  }
  EXPECT_EQ(Histogram().Quantile(0.99), 0);
}

TEST(FeedTest, TicksCoverEverySymbolAndThenFollowZipf) {
  const Feed feed = Feed::Ticks(10'000);
  EXPECT_EQ(feed.RowOf(9'999), 9'999);
  std::vector<int> counts(feed.rows());
  for (int64_t sequence = 10'000; sequence < 1'010'000; ++sequence) ++counts[feed.RowOf(sequence)];
  // The 10,000th harmonic number is 9.788.
  EXPECT_NEAR(counts[0], 102'170, 2'000);
  EXPECT_NEAR(counts[9], 10'217, 500);
}

TEST(FeedTest, APayloadHasAbout200BytesAndCarriesItsStamp) {
  std::string key;
  std::string payload;
  Feed::Ticks(100).Write({1'761'661'800'123'456'789, 1'234'567}, key, payload);
  EXPECT_NEAR(payload.size(), 200, 10);
  const Stamp stamp = ReadStamp(payload).value_or(Stamp{});
  EXPECT_EQ(stamp.scheduled_ns, 1'761'661'800'123'456'789);
  EXPECT_EQ(stamp.sequence, 1'234'567);
  EXPECT_FALSE(ReadStamp("{}").has_value());
}

}  // namespace
}  // namespace tickgate::bench
