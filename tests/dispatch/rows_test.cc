#include <string>
#include <vector>

#include "dispatch/lanes/epoch_history.h"
#include "dispatch/sources/row_source.h"
#include "dispatch/sources/snapshot_merger.h"
#include "gtest/gtest.h"
#include "tests/dispatch/support.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

using Offsets = std::vector<int64_t>;

class LatestRows : public DispatchTest {
 protected:
  PartitionRows Make(size_t partition, int64_t from = 0) {
    return {*partitions_[partition], {.position = {from}}, resources_};
  }
  void Put(PartitionRows& rows, const std::string& key, int64_t offset, int64_t time_ns = 0,
           const std::string& occ = "", bool tombstone = false) {
    const std::optional<market::Contract> contract = market::ParseOcc(occ);
    rows.Apply(
        key,
        {.offset = offset, .time_ns = time_ns, .tombstone = tombstone, .key = key, .value = "{}"},
        contract ? &*contract : nullptr, 0, pins_);
    rows.Settle();
    ++pins_.now;
  }
  std::string Encode(Purpose purpose, const Picks& picks) {
    Conflator::Rows copies;
    for (const Pick& pick : picks) copies[std::to_string(copies.size())] = pick;
    return Drain(*RowSource::Start(
        {.purpose = purpose, .shape = Shape(Body::kRaw), .copies = std::move(copies)}, feeders_,
        resources_, [](bool) {}));
  }
  // The offsets in a snapshot of two partitions, which is the same if two members own them.
  Offsets Snapshot(size_t first, PartitionRows& a, PartitionRows& b) {
    Picks all;
    const auto merger = std::make_shared<SnapshotMerger>(feeders_, resources_, [](bool) {});
    for (PartitionRows* rows : {&a, &b}) {
      const Pin pin{
          .selection = std::make_shared<Selection>(Selection{.symbols = {{}, {""}}}),
          .from = std::make_shared<dispatch::Offsets>(dispatch::Offsets{{partitions_[first++], 0}}),
          .moment = pins_.now};
      Picks part;
      int steps = 100;
      rows->ReadByOffset(pin, 0, steps, part);
      all.insert(all.end(), part.begin(), part.end());
      merger->Add(Chunk({Encode(Purpose::kSnapshotPart, part)}, resources_.buffered_bytes));
    }
    const std::string updates = Encode(Purpose::kSnapshot, all);
    merger->Merge();
    EXPECT_EQ(Drain(*merger), updates);
    v1::SubscribeResponse response;
    EXPECT_TRUE(response.ParseFromString(updates));
    Offsets offsets;
    for (const v1::Update& update : response.updates()) offsets.push_back(update.offset());
    return offsets;
  }

  Pins pins_;
};

TEST_F(LatestRows, TheLaterOfAKeyOnTwoPartitionsWins) {
  PartitionRows a = Make(kTicks);
  PartitionRows b = Make(kTicks + 1);
  Put(a, "AAPL", 1, 200);
  Put(b, "AAPL", 2, 100);
  EXPECT_EQ(Snapshot(kTicks, a, b), Offsets{1});
  Put(b, "AAPL", 3, 200);
  EXPECT_EQ(Snapshot(kTicks, a, b), Offsets{3});
  Put(a, "AAPL", 4, 300, "", /*tombstone=*/true);
  EXPECT_EQ(Snapshot(kTicks, a, b), Offsets{});
  EXPECT_EQ(partitions_[kTicks]->topic->rules.Violations().at("key_split"), 1);
}

TEST_F(LatestRows, ARootsTombstoneHidesOlderContractsOnAnotherPartition) {
  PartitionRows a = Make(kOptions);
  PartitionRows b = Make(kOptions + 1);
  Put(a, "SPX", 1, 100, "SPX251028C06875000");
  Put(a, "SPX", 2, 300, "SPX251028P06875000");
  Put(b, "SPX", 3, 200, "", /*tombstone=*/true);
  EXPECT_EQ(Snapshot(kOptions, a, b), Offsets{2});
}

TEST_F(LatestRows, AContractLeavesOnlyWhenExpiredAndQuiet) {
  PartitionRows rows = Make(kOptions);
  PartitionRows none = Make(kOptions + 1);
  Put(rows, "SPX", 1, 100, "SPX251027C06875000");
  Put(rows, "SPX", 2, 900, "SPX251027P06875000");
  Put(rows, "SPX", 3, 100, "SPX251028C06875000");
  rows.Expire(0, 20251028, 500, pins_);
  EXPECT_EQ(Snapshot(kOptions, rows, none), (Offsets{2, 3}));
  EXPECT_FALSE(rows.evicted());
  EXPECT_EQ(resources_.rows.used(), 2);
}

TEST_F(LatestRows, OnlyOffsetsThatWereSeenAreSkipped) {
  PartitionRows rows = Make(kTicks, 100);
  for (int64_t offset = 100; offset < 120; ++offset)
    Put(rows, "S" + std::to_string(offset), offset);
  const auto extent = [&](const std::string& symbol, int64_t from) {
    const auto found = rows.MayOccur({{symbol}, {}}, from, 120);
    return found ? Offsets{found->from, found->to} : Offsets{};
  };
  EXPECT_EQ(extent("S110", 100), (Offsets{110, 111}));
  EXPECT_EQ(extent("S110", 111), Offsets{});
  EXPECT_EQ(extent("none", 50), (Offsets{50, 100}));

  rows.Evict(pins_);
  EXPECT_TRUE(rows.evicted());
  EXPECT_EQ(rows.count(), 17);
  EXPECT_EQ(extent("S101", 100), (Offsets{100, 103}))
      << "an evicted symbol is not known to be absent";
}

TEST_F(LatestRows, SymbolsOfAnyLengthAreFoundAndGiveBackTheirBytes) {
  for (const size_t partition : {kTicks, kOptions}) {
    PartitionRows rows = Make(partition);
    const auto symbol = [](int n) { return std::string(n % 20, 'S') + std::to_string(n); };
    constexpr int kSymbols = 4'000;  // Enough for the table to split.
    for (int n = 0; n < 2 * kSymbols; ++n) {
      Put(rows, symbol(n % kSymbols), n, 0, partition == kOptions ? "SPX251028C06875000" : "");
    }
    EXPECT_EQ(rows.count(), kSymbols);
    for (int n = 0; n < kSymbols; ++n) {
      const auto extent = rows.MayOccur({{symbol(n)}, {}}, 0, int64_t{2} * kSymbols);
      ASSERT_TRUE(extent.has_value());
      EXPECT_EQ((Offsets{extent->from, extent->to}), (Offsets{n, kSymbols + n + 1}));
    }
    while (rows.count() > 0) rows.Evict(pins_);
    EXPECT_EQ(rows.bytes(), 0);
    EXPECT_EQ(resources_.held_bytes.used(), 0);
  }
}

TEST(Row, IsOverwrittenInPlaceOnlyIfUnsharedAndOfASimilarSize) {
  const std::string value(20'000, 'v');
  const auto record = [&](size_t bytes) {
    return kafka::Record{.key = "K", .value = std::string_view(value).substr(0, bytes)};
  };
  const Ref<Row> row = Row::Make(record(200), nullptr);
  const int64_t bytes = row->memory_bytes();
  EXPECT_FALSE(row->Overwrite(record(300), nullptr));
  EXPECT_FALSE(row->Overwrite(record(10), nullptr));
  for (const size_t size : {100, 205}) {
    EXPECT_TRUE(row->Overwrite(record(size), nullptr));
    EXPECT_EQ(row->record().value, record(size).value);
    EXPECT_EQ(row->memory_bytes(), bytes);
  }
  row->Share();
  EXPECT_FALSE(row->Overwrite(record(205), nullptr));
  EXPECT_FALSE(Row::Make(record(20'000), nullptr)->Overwrite(record(10'000), nullptr));
}

TEST(Epochs, APositionFromATruncatedLogLeadsBackToWhereItDiverged) {
  EpochHistory epochs;
  epochs.Observe(10, 3);
  epochs.Observe(50, 5);
  EXPECT_EQ(epochs.Divergence({50, 3}), std::nullopt);
  EXPECT_EQ(epochs.Divergence({60, 5}), std::nullopt);
  EXPECT_EQ(epochs.Divergence({60, kafka::kNoEpoch}), std::nullopt);
  EXPECT_EQ(epochs.Divergence({60, 3}), kafka::Position{50});
  EXPECT_EQ(epochs.Divergence({20, 2}), (kafka::Position{9, 2}));
}

TEST(Epochs, APositionHasThatOfTheLastRecordBeforeIt) {
  EpochHistory epochs;
  epochs.Observe(10, 3);
  epochs.Observe(50, 5);
  EXPECT_EQ(epochs.Before(10), kafka::kNoEpoch);
  EXPECT_EQ(epochs.Before(50), 3);
  EXPECT_EQ(epochs.Before(51), 5);
}

}  // namespace
}  // namespace tickgate::dispatch
