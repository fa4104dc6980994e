#include <string>
#include <vector>

#include "dispatch/owned_partition.h"
#include "dispatch/snapshot.h"
#include "gtest/gtest.h"
#include "tests/dispatch/model.h"

namespace tickgate::dispatch {
namespace {

using Offsets = std::vector<int64_t>;

class LatestRows : public testing::Test {
 protected:
  PartitionRows Make(size_t partition, int64_t from = 0) {
    return {*log_.partitions()[partition], {.position = {from}}, *resources_};
  }
  static void Put(PartitionRows& rows, const std::string& key, int64_t offset, int64_t time_ns = 0,
                  const std::string& occ = "", bool tombstone = false) {
    const std::optional<market::Contract> contract = market::ParseOcc(occ);
    rows.Apply(
        key,
        {.offset = offset, .time_ns = time_ns, .tombstone = tombstone, .key = key, .value = "{}"},
        contract ? &*contract : nullptr, 0);
    rows.Settle();
  }
  static std::string Drain(Source& source) {
    std::vector<ChunkRef> chunks;
    for (int64_t room = 1 << 20; !source.Take(room, chunks);) {
    }
    std::string updates;
    for (const ChunkRef& chunk : chunks) updates += chunk->contents().bytes;
    return updates;
  }
  // The offsets in a snapshot of two partitions, which is the same if two members own them.
  Offsets Snapshot(size_t first, PartitionRows& a, PartitionRows& b) {
    SnapshotRows all;
    SnapshotMerger merger(*resources_);
    for (PartitionRows* rows : {&a, &b}) {
      const Partition* partition = log_.partitions()[first++];
      SnapshotRows part{.is_part = true};
      rows->Collect({.symbols = {{}, {""}}}, [&](const RowRef& row) {
        all.rows.push_back({partition, row});
        part.rows.push_back({partition, row});
      });
      EXPECT_TRUE(
          merger.Add(Drain(*MakeSnapshotSource(std::move(part), Format::kRaw, *resources_))));
    }
    const std::string updates =
        Drain(*MakeSnapshotSource(std::move(all), Format::kRaw, *resources_));
    EXPECT_EQ(Drain(merger), updates);
    v1::SubscribeResponse response;
    EXPECT_TRUE(response.ParseFromString(updates));
    Offsets offsets;
    for (const v1::Update& update : response.updates()) offsets.push_back(update.offset());
    return offsets;
  }

  static constexpr size_t kTicks = 0;
  static constexpr size_t kOptions = 4;
  ModelLog log_;
  std::unique_ptr<Resources> resources_ = MakeResources(1 << 20);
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
  EXPECT_EQ(log_.partitions()[kTicks]->topic->rules.Violations().at("key_split"), 1);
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
  rows.Expire(20251028, 500);
  EXPECT_EQ(Snapshot(kOptions, rows, none), (Offsets{2, 3}));
  EXPECT_FALSE(rows.evicted());
  EXPECT_EQ(resources_->rows.used(), 2);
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

  rows.Evict();
  EXPECT_TRUE(rows.evicted());
  EXPECT_EQ(rows.count(), 17);
  EXPECT_EQ(extent("S101", 100), (Offsets{100, 103}))
      << "an evicted symbol is not known to be absent";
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
