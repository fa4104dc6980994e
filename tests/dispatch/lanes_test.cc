// What the simulation's small, tidy feed does not reach: sharing, charges, eviction and odd
// records.
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "dispatch/lanes/shards.h"
#include "dispatch/shapes/view.h"
#include "dispatch/sources/local_covers.h"
#include "dispatch/streams/column_responses.h"
#include "dispatch/streams/ticker.h"
#include "gmock/gmock.h"
#include "tests/dispatch/support.h"

namespace tickgate::dispatch {
namespace {

using testing::ElementsAre;

class LanesTest : public DispatchTest {
 protected:
  LanesTest() : DispatchTest(/*max_rows=*/20'000) {
    for (const Partition* partition : partitions_) {
      std::vector<std::unique_ptr<OwnedPartition>> gained;
      gained.push_back(
          std::make_unique<OwnedPartition>(*partition, PartitionImage(), 0, resources_));
      lanes_.Of(*partition).Own(std::move(gained));
    }
  }
  ~LanesTest() override {
    for (const Cover& cover : covers_) cover.source->Close();
    while (small_.RunOne() || large_.RunOne()) {
    }
  }

  // No value makes a tombstone.
  void Add(size_t partition, const std::string& key, std::optional<std::string> value = "{}") {
    builder_.Add(*partitions_[partition], {.offset = ends_[partition]++,
                                           .time_ns = ++time_ns_,
                                           .tombstone = !value,
                                           .key = key,
                                           .value = value ? std::string_view(*value) : ""});
  }
  // Of what has been added, which is all for this partition's lane.
  void Release(size_t partition) {
    Lane& lane = lanes_.Of(*partitions_[partition]);
    Job job(1);
    job.Start(builder_.Finish(1), lane.interest());
    job.Work(0, encoder_, nullptr);
    lane.Release(job.batch, job.encodings, encoder_);
  }
  void AddKeys(size_t partition, int count, const std::string& prefix = "K") {
    for (int i = 0; i < count; ++i) Add(partition, absl::StrCat(prefix, i));
    Release(partition);
  }
  // The snapshot if there is one, and otherwise the live source past its first event.
  Source& Open(const std::vector<size_t>& partitions, SymbolSet symbols, bool conflate = false,
               std::optional<Purpose> snapshot = std::nullopt) {
    std::vector<StreamPosition> positions;
    for (const size_t partition : partitions) positions.push_back({partitions_[partition]});
    auto covers = LocalCovers{lanes_, feeders_, resources_}.FromHeads(
        positions,
        {std::make_shared<Selection>(Selection{std::move(symbols)}), kPlenty, conflate, false,
         [](bool) {}},
        snapshot, !snapshot);
    Source& source = *covers_.emplace_back(std::move(covers->back())).source;
    if (!snapshot) Drain(source);
    return source;
  }
  // Each as "offset" or "offset+skipped".
  std::vector<std::string> Updates(Source& source) {
    v1::SubscribeResponse response;
    EXPECT_TRUE(response.ParseFromString(Drain(source)));
    std::vector<std::string> updates;
    for (const v1::Update& update : response.updates()) {
      updates.push_back(absl::StrCat(update.offset()));
      if (update.skipped() > 0) absl::StrAppend(&updates.back(), "+", update.skipped());
    }
    return updates;
  }
  static std::vector<ChunkRef> Chunks(Source& source) {
    std::vector<ChunkRef> chunks;
    int64_t room = kPlenty;
    source.Take(room, chunks);
    return chunks;
  }

  const SymbolSet all_{{}, {""}};
  Lanes lanes_{1, 1 << 20, resources_};
  market::Encoder encoder_;
  BatchBuilder builder_;
  std::array<int64_t, 6> ends_{};
  int64_t time_ns_ = 0;
  std::vector<Cover> covers_;
};

TEST_F(LanesTest, StreamsOfEqualSelectionsShareChunksAndColumns) {
  Source& one = Open({kTicks}, {{"A", "B"}, {}});
  Source& other = Open({kTicks}, {{"A", "B", "C"}, {}});
  Add(kTicks, "A");
  Add(kTicks, "B");
  Release(kTicks);
  const std::vector<ChunkRef> chunks = Chunks(one);
  ASSERT_EQ(chunks.size(), 1U);
  EXPECT_EQ(Chunks(other), chunks);

  std::deque<Response> columns;
  for (int i = 0; i < 2; ++i)
    AppendAsColumns({chunks}, 1 << 20, resources_.buffered_bytes, columns);
  EXPECT_NE(columns[0].chunks, chunks);
  EXPECT_EQ(columns[0].chunks, columns[1].chunks);
}

TEST_F(LanesTest, ALargeUpdateIsHeldOnceWhateverElseItsStreamsWant) {
  for (int i = 0; i < 50; ++i) Open({kTicks}, {{"BIG", absl::StrCat("K", i)}, {}});
  Add(kTicks, "BIG", absl::StrCat(R"({"note":")", std::string(900'000, 'x'), R"("})"));
  AddKeys(kTicks, 50);
  EXPECT_THAT(resources_.buffered_bytes.used(),
              testing::AllOf(testing::Gt(900'000), testing::Lt(1'000'000)));
}

TEST_F(LanesTest, ALargeRowIsHeldOnceByAllTheStreamsThatTickIt) {
  for (int i = 0; i < 50; ++i)
    Open({kTicks}, {{"BIG", absl::StrCat("K", i)}, {}}, /*conflate=*/true);
  Add(kTicks, "BIG", absl::StrCat(R"({"note":")", std::string(900'000, 'x'), R"("})"));
  AddKeys(kTicks, 50);
  for (const Cover& cover : covers_) cover.source->Tick();
  while (small_.RunOne() || large_.RunOne()) {
  }
  EXPECT_THAT(resources_.buffered_bytes.used(),
              testing::AllOf(testing::Gt(900'000), testing::Lt(1'000'000)));
  EXPECT_THAT(Updates(*covers_.back().source), ElementsAre("0", "50"));
}

TEST_F(LanesTest, ASnapshotIsChargedForTheRowsThatAreOverwrittenBeforeItSendsThem) {
  AddKeys(kTicks, 5'000);
  Source& first = Open({kTicks}, all_, false, Purpose::kSnapshot);
  Source& second = Open({kTicks}, all_, false, Purpose::kSnapshot);
  EXPECT_EQ(resources_.held_bytes.used(), 0);
  AddKeys(kTicks, 5'000);
  const int64_t kept = resources_.held_bytes.used();
  EXPECT_GT(kept, 5'000 * 100);
  EXPECT_EQ(first.held_bytes(), kept) << "and the other holds the same rows";

  const std::vector<std::string> rows = Updates(first);
  ASSERT_EQ(rows.size(), 5'000U);
  EXPECT_EQ(rows.back(), "4999");
  EXPECT_EQ(Updates(second), rows);
  EXPECT_EQ(resources_.held_bytes.used(), 0);
}

TEST_F(LanesTest, ASmallSnapshotDoesNotWaitForALargeOne) {
  AddKeys(kTicks, 15'000);
  Open({kTicks}, all_, false, Purpose::kSnapshot);
  Source& small = Open({kTicks}, {{"K7"}, {}}, false, Purpose::kSnapshot);
  while (small_.RunOne()) {
  }
  EXPECT_EQ(large_.waiting.size(), 1U);
  EXPECT_EQ(Chunks(small).size(), 1U);
}

TEST_F(LanesTest, ARootsTombstoneAfterASnapshotBeganTakesNothingFromIt) {
  for (int i = 0; i < 3'000; ++i) Add(kOptions, absl::StrFormat("SPX251028C%08d", i + 1));
  Release(kOptions);
  Source& before = Open({kOptions}, {{"SPX"}, {}}, false, Purpose::kSnapshot);
  small_.RunOne();
  Add(kOptions, "SPX", std::nullopt);
  Release(kOptions);
  EXPECT_EQ(resources_.rows.used(), 1);
  EXPECT_EQ(Updates(before).size(), 3'000U);
  EXPECT_THAT(Updates(Open({kOptions}, {{"SPX"}, {}}, false, Purpose::kSnapshot)), ElementsAre());
}

TEST_F(LanesTest, TheTopicWithTheMostRowsPaysThoughItsPartitionsAreSmaller) {
  AddKeys(kSignals, 9'000);
  for (size_t i = 0; i < 3; ++i) AddKeys(kTicks + i, 6'000, absl::StrCat(i, "-"));
  EXPECT_EQ(lanes_.EnforceRowLimits(), partitions_[kTicks]->topic);
  EXPECT_LE(resources_.rows.used(), 20'000);
  EXPECT_EQ(lanes_.StateOf(*partitions_[kSignals])->rows, 9'000);
}

TEST_F(LanesTest, ConflationSendsARowThatWasEvictedWhileItWaited) {
  Source& source = Open({kTicks}, all_, /*conflate=*/true);
  AddKeys(kTicks, 1);
  AddKeys(kTicks, 1);
  lanes_.Of(*partitions_[kTicks]).Evict(*partitions_[kTicks]);
  ASSERT_EQ(resources_.rows.used(), 0);
  source.Tick();
  EXPECT_THAT(Updates(source), ElementsAre("1+1"));
}

TEST_F(LanesTest, AConflatedStreamAnswersForTheEvictedRowsThatItKeeps) {
  Source& source = Open({kTicks}, all_, /*conflate=*/true);
  AddKeys(kTicks, 30'000);
  lanes_.EnforceRowLimits();
  EXPECT_GT(resources_.held_bytes.used(), 10'000 * 200);
  EXPECT_EQ(source.held_bytes(), resources_.held_bytes.used());
}

TEST_F(LanesTest, RowsThatNoLaneHasCostNobodyTheirs) {
  AddKeys(kSignals, 9'000);
  AddKeys(kTicks, 15'000);
  auto lost = lanes_.Of(*partitions_[kTicks]).Disown({&partitions_[kTicks], 1});
  PartitionImage image;
  for (int i = 0; i < 15'000; ++i) {
    const std::string key = absl::StrCat("K", i);
    image.rows.push_back(Row::Make(kafka::Record{.offset = i, .key = key}, nullptr));
  }
  const OwnedPartition restoring(*partitions_[kTicks], image, 0, resources_);
  EXPECT_EQ(lanes_.EnforceRowLimits(), nullptr);
  lost.clear();
  EXPECT_EQ(resources_.rows.used(), 9'000);
}

TEST_F(LanesTest, ARootThatIsClearedAndWrittenAgainIsConflated) {
  Source& source = Open({kOptions}, all_, /*conflate=*/true);
  for (int i = 0; i < 3; ++i) {
    Add(kOptions, "SPX", std::nullopt);
    Add(kOptions, "SPX251028C00001000");
    Release(kOptions);
  }
  source.Tick();
  EXPECT_THAT(Updates(source), ElementsAre("4+2", "5+2"));
}

TEST_F(LanesTest, ARootsTombstoneKeepsItsPlaceAmongTheContractsOfOtherPartitions) {
  Source& source = Open({kOptions, kOptions + 1}, all_, /*conflate=*/true);
  ends_[kOptions + 1] = 100;
  Add(kOptions, "SPX251028C00001000");
  Add(kOptions + 1, "SPX", std::nullopt);
  Add(kOptions, "SPX251028C00002000");
  Release(kOptions);
  source.Tick();
  EXPECT_THAT(Updates(source), ElementsAre("0", "100", "1"));
}

TEST_F(LanesTest, ConflationSendsRecordsThatMakeNoRow) {
  Source& source = Open({kOptions}, all_, /*conflate=*/true);
  for (const char* key : {"", "SPX", "", "SPX"}) Add(kOptions, key);
  Release(kOptions);
  source.Tick();
  EXPECT_THAT(Updates(source), ElementsAre("2+1", "3+1"));
  EXPECT_EQ(resources_.rows.used(), 0);
  EXPECT_THAT(Updates(Open({kOptions}, all_, false, Purpose::kSnapshot)), ElementsAre());
}

TEST_F(LanesTest, ConflationSendsTheLaterOfAKeyOnTwoPartitions) {
  Source& source = Open({kTicks, kTicks + 1}, all_, /*conflate=*/true);
  for (const size_t partition : {kTicks + 1, kTicks, kTicks}) Add(partition, "A");
  Release(kTicks);
  source.Tick();
  EXPECT_THAT(Updates(source), ElementsAre("1+2"));
}

class LeavingRowsTest : public LanesTest {
 protected:
  // A stream of the rows whose size is above 5, from `at` on. The log ended at `end` when it asked.
  Source& Resume(int64_t at, int64_t end, bool conflate = false) {
    v1::SubscribeRequest request;
    v1::Condition& condition = *request.add_where();
    condition.set_field("size");
    condition.set_op(v1::OP_GT);
    condition.add_values()->set_int_value(5);
    const Shape shape(Body::kTyped, View::Of(request, /*rows_leave=*/true).value());
    auto covers = LocalCovers{lanes_, feeders_, resources_}.CatchingUp(
        {{partitions_[kTicks], "", {at}, end}},
        {std::make_shared<Selection>(Selection{.symbols = all_, .shape = shape}), kPlenty, conflate,
         false, [](bool) {}});
    Source& source = *covers_.emplace_back(std::move(covers.back())).source;
    Drain(source);
    return source;
  }
  void Trade(const std::string& key, int size) {
    Add(kTicks, key, absl::StrCat(R"({"size":)", size, "}"));
    Release(kTicks);
  }
};

TEST_F(LeavingRowsTest, ARowLeavesOnceWhetherItEnteredBeforeTheStreamJoinedOrAfter) {
  Trade("A", 9);
  Source& source = Resume(1, 1);
  Trade("B", 9);
  Trade("C", 1);
  for (int round = 0; round < 2; ++round) {
    for (const std::string key : {"A", "B", "C"}) Trade(key, 1);
  }
  EXPECT_THAT(Updates(source), ElementsAre("1", "3", "4"));
}

// Another gateway's tick was B at 2 and then A's leaving at 3, and the client got only B.
TEST_F(LeavingRowsTest, ARowLeavesAfterATickWasCutShortThoughThisLaneLags) {
  Trade("A", 9);
  Trade("A", 1);
  Trade("B", 9);
  Source& plain = Resume(3, 4);
  Source& conflated = Resume(3, 4, /*conflate=*/true);
  Trade("A", 1);
  conflated.Tick();
  EXPECT_THAT(Updates(conflated), ElementsAre("3"));
  Trade("A", 1);
  EXPECT_THAT(Updates(plain), ElementsAre("3"));
}

TEST(Ticker, StreamsOfOneIntervalComeToTickTogetherAndNeverEarly) {
  for (const int64_t start_ns : {10 * kSecond + 1, 10 * kSecond + 700 * kMillisecond}) {
    Ticker ticker(kSecond);
    ticker.OnTick(start_ns);
    EXPECT_GE(ticker.due_ns(), start_ns + kSecond);
    for (int i = 0; i < 5; ++i) {
      const int64_t last_ns = ticker.due_ns();
      ticker.OnTick(last_ns + kMillisecond);
      EXPECT_GE(ticker.due_ns() - last_ns, kSecond);
      EXPECT_LE(ticker.due_ns() - last_ns, kSecond + (kSecond / 4));
    }
    EXPECT_EQ(ticker.due_ns(), 17 * kSecond);
  }
}

}  // namespace
}  // namespace tickgate::dispatch
