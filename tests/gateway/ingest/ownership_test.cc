#include "gateway/ingest/ownership.h"

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/ingest/checkpointer.h"
#include "gateway/ingest/committer.h"
#include "gateway/ingest/lag.h"
#include "tests/gateway/fakes.h"

namespace tickgate::gateway {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;
using Sink = kafka::Reader::Sink;

// A member whose lanes have their real threads. The topic is in the first lane.
class OwnershipTest : public GatewayTest {
 protected:
  void SetUp() override {
    const ReaderFactory make_reader = [this](const kafka::Reader::Options& /*options*/) {
      auto reader = std::make_unique<FakeReader>();
      if (reader_ == nullptr) reader_ = reader.get();
      return reader;
    };
    ASSERT_TRUE(ownership_.Start(make_reader, /*shards=*/2).ok());
  }
  void TearDown() override { ownership_.Stop(); }

  void Reconcile() {
    ++tasks_.now_ns;
    ownership_.Reconcile();
  }
  void Assign(const std::vector<int32_t>& numbers) {
    std::vector<kafka::TopicPartition> names;
    names.reserve(numbers.size());
    for (const int32_t number : numbers) names.push_back({kTopic, number});
    share_.OnAssignment(names);
    Reconcile();
  }
  std::optional<dispatch::PartitionState> StateOf(int32_t number) {
    return lanes_.StateOf(*partitions_[number]);
  }
  void AwaitHead(int32_t number, int64_t next_offset) {
    const int64_t deadline_ns = MonotonicNs() + (30 * kSecond);
    while (StateOf(number).value().head.next_offset != next_offset) {
      ASSERT_LT(MonotonicNs(), deadline_ns);
      std::this_thread::yield();
    }
  }
  // Returns once the lane has released the record, which is from long ago and has a key of its own.
  void Read(int32_t number, int64_t offset) {
    reader_->Deliver({kTopic, number}, [=](Sink& sink, uint32_t tag) {
      const std::string key = absl::StrCat("P", number, "O", offset);
      sink.OnRecord(tag, {.offset = offset, .time_ns = kSecond, .key = key, .value = "{}"});
    });
    AwaitHead(number, offset + 1);
  }

  Directory directory_;
  AssignedShare share_{directory_};
  FakeCheckpoints checkpoints_;
  FakeReader* reader_ = nullptr;
  int changes_ = 0;
  std::atomic<int> reconciles_asked_ = 0;
  Ownership ownership_{{.cluster = cluster_,
                        .share = share_,
                        .lanes = lanes_,
                        .resources = resources_,
                        .clock = tasks_,
                        .checkpoints = &checkpoints_,
                        .linger_ns = [] { return int64_t{0}; },
                        .on_change = [this] { ++changes_; },
                        .reconcile_soon = [this] { ++reconciles_asked_; }}};
};

TEST_F(OwnershipTest, GainsAndLosesWhatTheGroupSays) {
  Assign({0});
  Read(0, 0);
  const int before = changes_;
  Assign({0});
  EXPECT_EQ(changes_, before);

  Assign({0, 1});
  EXPECT_THAT(reader_->starts(), ElementsAre(Key(0), Key(1)));
  EXPECT_EQ(StateOf(0).value().rows, 1);
  Assign({1});
  EXPECT_THAT(reader_->starts(), ElementsAre(Key(1)));
  EXPECT_FALSE(StateOf(0));
  EXPECT_EQ(resources_.rows.used(), 0);
  EXPECT_EQ(changes_, before + 2);
}

TEST_F(OwnershipTest, UsesACheckpointThatIsWithinTheLog) {
  LogOf(0) = LogOf(1) = {.begin = 10, .end = 50, .at_time = 30};
  checkpoints_.offsets = {{0, 10}, {1, 50}};
  Assign({0, 1});
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 10), Pair(1, 50)));
  EXPECT_EQ(resources_.rows.used(), 2);
}

TEST_F(OwnershipTest, IgnoresACheckpointThatIsOutsideTheLog) {
  LogOf(0) = LogOf(1) = {.begin = 10, .end = 50, .at_time = 30};
  checkpoints_.offsets = {{0, 9}, {1, 51}};
  Assign({0, 1});
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 30), Pair(1, 30)));
  EXPECT_EQ(resources_.rows.used(), 0);
}

TEST_F(OwnershipTest, DistrustsTheCheckpointOfAnUnreadablePartitionOnce) {
  LogOf(0) = LogOf(1) = {.end = 50, .at_time = 30};
  checkpoints_.offsets = {{0, 40}, {1, 40}};
  Assign({0, 1});
  reader_->Deliver({kTopic, 0}, [](Sink& sink, uint32_t tag) { sink.OnTruncated(tag, 35); });
  reader_->Deliver({kTopic, 1}, [](Sink& sink, uint32_t tag) { sink.OnOutOfRange(tag); });
  EXPECT_EQ(reconciles_asked_, 2);
  Reconcile();
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 30), Pair(1, 30)));
  Assign({});
  Assign({0});
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 40)));
}

TEST_F(OwnershipTest, LooksBackWithoutACheckpoint) {
  LogOf(0) = {.end = 50, .at_time = 30};
  LogOf(1) = {.end = 50};  // Nothing in it is that recent.
  const absl::Duration look_back = partitions_[0]->topic->schema.settings().look_back;
  const absl::Time before = absl::Now();
  Assign({0, 1});
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 30), Pair(1, 50)));
  ASSERT_EQ(admin_.times_asked.size(), 1U);
  EXPECT_GE(admin_.times_asked[0], before - look_back);
  EXPECT_LE(admin_.times_asked[0], absl::Now() - look_back);
  EXPECT_EQ(lanes_.TakeImage(*partitions_[0]).value().complete_since_ns,
            absl::ToUnixNanos(admin_.times_asked[0]));
}

TEST_F(OwnershipTest, ReadsARecreatedTopicFromItsBeginningAndDropsADeletedOne) {
  Assign({0});
  Read(0, 0);
  admin_.Put(kTopic, "second", 1);
  LogOf(0) = {.begin = 2, .end = 50, .at_time = 30};
  Refresh();
  Reconcile();
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 2)));
  EXPECT_EQ(StateOf(0).value().topic_id, "second");
  EXPECT_EQ(resources_.rows.used(), 0);

  admin_.topics.clear();
  Refresh();
  Reconcile();
  EXPECT_THAT(reader_->starts(), IsEmpty());
}

TEST_F(OwnershipTest, SaysWhatRestoringWaitsFor) {
  LogOf(0) = {.end = 3, .at_time = 0, .has_leader = false};
  Reconcile();
  EXPECT_THAT(ownership_.restored(), Fails(kUnavailable, "joining its group"));
  checkpoints_.failure = absl::DeadlineExceededError("slow");
  Assign({0});
  EXPECT_THAT(ownership_.restored(), Fails(kUnavailable, "checkpoints are still being read"));
  checkpoints_.failure = absl::OkStatus();
  Reconcile();
  EXPECT_THAT(ownership_.restored(), Fails(kUnavailable, "no leader"));
  LogOf(0).has_leader = true;
  Reconcile();
  Read(0, 0);
  Reconcile();
  EXPECT_THAT(ownership_.restored(), Fails(kUnavailable, "2 records to go"));

  // The rest are transaction markers.
  reader_->Deliver({kTopic, 0}, [](Sink& sink, uint32_t tag) { sink.OnEnd(tag, 3); });
  AwaitHead(0, 3);
  Reconcile();
  EXPECT_TRUE(ownership_.restored().ok());

  LogOf(1) = {.end = 3, .at_time = 0};
  Assign({0, 1});
  EXPECT_TRUE(StateOf(1).value().restoring());
  EXPECT_TRUE(ownership_.restored().ok());
}

TEST_F(OwnershipTest, TriesAgainWhenReadingCannotStart) {
  reader_->FailNextAssign();
  Assign({0});
  EXPECT_FALSE(StateOf(0));
  Reconcile();
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 0)));
}

using LaneReaderTest = OwnershipTest;

TEST_F(LaneReaderTest, ABatchOnItsWayIsReleasedBeforePartitionsChange) {
  for (int round = 0; round < 10; ++round) {
    Assign({0, 1});
    int64_t records = 0;
    // Only a full batch goes to the shards' threads when nobody subscribes.
    reader_->Deliver({kTopic, 0}, [&](Sink& sink, uint32_t tag) {
      for (bool room = true; room; ++records) {
        const std::string key = absl::StrCat("K", records);
        room = sink.OnRecord(tag, {.offset = records, .key = key, .value = "{}"});
      }
    });
    Assign({0});
    ASSERT_EQ(StateOf(0).value().head.next_offset, records);
    Assign({});
    ASSERT_EQ(resources_.rows.used(), 0);
  }
}

TEST_F(LaneReaderTest, DoesNotStartWithoutAReader) {
  const auto refuse = [](const kafka::Reader::Options&) { return absl::UnavailableError("none"); };
  EXPECT_THAT(LaneReader::Start(refuse, lanes_.all()[0], {}).status(), Fails(kUnavailable, "none"));
}

TEST_F(LaneReaderTest, RefetchesAnOwnedPartitionFromItsHead) {
  Assign({0});
  Read(0, 4);
  for (const dispatch::Partition* partition : partitions_) ownership_.Refetch(*partition);
  EXPECT_THAT(reader_->starts(), ElementsAre(Pair(0, 5)));
}

class LagMeterTest : public OwnershipTest {
 protected:
  void SetUp() override {
    OwnershipTest::SetUp();
    Assign({0});
    meter_.Measure();
  }

  // Measures once a second, and returns all that was reported as stuck.
  dispatch::Partitions MeasureFor(int seconds) {
    dispatch::Partitions stuck;
    for (int i = 0; i < seconds; ++i) {
      tasks_.now_ns += kSecond;
      for (const dispatch::Partition* partition : meter_.Measure()) stuck.push_back(partition);
    }
    return stuck;
  }

  LagMeter meter_{admin_, cluster_, lanes_, tasks_, absl::Seconds(5)};
};

TEST_F(LagMeterTest, AQuietPartitionIsNoFurtherBehindThanWhenItWasLastCaughtUp) {
  LogOf(0).end = 1;
  Read(0, 0);
  EXPECT_THAT(MeasureFor(20), IsEmpty());
  EXPECT_EQ(meter_.Of(*partitions_[0]).seconds, 0);
  LogOf(0).end = 6;
  MeasureFor(2);
  EXPECT_EQ(meter_.Of(*partitions_[0]).records, 5);
  EXPECT_EQ(meter_.Of(*partitions_[0]).seconds, 2);

  Assign({});
  MeasureFor(1);
  EXPECT_EQ(meter_.Of(*partitions_[0]).records, 0);
}

TEST_F(LagMeterTest, ReportsAStuckPartitionNowAndThenUntilItMoves) {
  LogOf(0).end = 5;
  EXPECT_THAT(MeasureFor(8), IsEmpty());
  EXPECT_THAT(meter_.troubles(), IsEmpty());
  EXPECT_THAT(MeasureFor(10), ElementsAre(partitions_[0], partitions_[0]));
  EXPECT_THAT(
      meter_.troubles(),
      ElementsAre(Pair(kTopic, testing::Field(&Trouble::message, HasSubstr(partitions_[0]->key)))));
  Read(0, 0);
  MeasureFor(1);
  EXPECT_THAT(meter_.troubles(), IsEmpty());
}

TEST_F(LagMeterTest, OnlyATransactionThatStaysOpenIsATroubleAndRefetchingCannotCureIt) {
  LogOf(0).uncommitted = 7;
  for (int64_t offset = 0; offset < 3; ++offset) {
    LogOf(0).end = offset + 1;
    Read(0, offset);
    MeasureFor(4);
    EXPECT_THAT(meter_.troubles(), IsEmpty());
  }
  EXPECT_THAT(MeasureFor(20), IsEmpty());
  EXPECT_EQ(meter_.troubles().at(kTopic).reason, Trouble::kOpenTransaction);
  EXPECT_EQ(meter_.Of(*partitions_[0]).records, 7);
  LogOf(0).uncommitted = 0;
  MeasureFor(1);
  EXPECT_THAT(meter_.troubles(), IsEmpty());
}

TEST_F(LagMeterTest, APauseOfTheProcessIsNotAStall) {
  LogOf(0).end = 5;
  tasks_.now_ns += 60 * kSecond;
  EXPECT_THAT(MeasureFor(1), IsEmpty());
  EXPECT_THAT(meter_.troubles(), IsEmpty());
}

TEST_F(LagMeterTest, SilentBrokersAreATroubleThatRefetchingCannotCure) {
  LogOf(0).end = 5;
  MeasureFor(1);
  admin_.failure = absl::UnavailableError("down");
  EXPECT_THAT(MeasureFor(10), IsEmpty());
  EXPECT_EQ(meter_.troubles().size(), 1U);
  EXPECT_EQ(meter_.age_seconds(), 10);
  EXPECT_EQ(meter_.Of(*partitions_[0]).records, 5);
}

class CommitterTest : public OwnershipTest {
 protected:
  using Commits = std::vector<std::pair<int32_t, int64_t>>;  // Partitions and offsets.

  struct Member final : kafka::GroupMember {
    explicit Member(CommitterTest& test) : test(test) {}
    ~Member() override { test.left_ = true; }
    void Commit(std::span<const kafka::PartitionPosition> positions) override {
      for (const auto& [name, position] : positions) {
        test.commits_.emplace_back(name.partition, position.next_offset);
      }
    }
    kafka::GroupGeneration generation() const override { return {.id = test.generation_}; }

    CommitterTest& test;
  };

  Commits Commit() {
    committer_.Commit();
    return std::exchange(commits_, {});
  }

  int32_t generation_ = 1;
  bool left_ = false;
  Commits commits_;
  Committer committer_{lanes_, share_, std::make_unique<Member>(*this)};
};

TEST_F(CommitterTest, CommitsWhatHasMovedAndNowAndThenEverything) {
  Assign({0, 1});
  EXPECT_THAT(Commit(), ElementsAre(Pair(0, 0), Pair(1, 0)));
  Read(1, 6);
  EXPECT_THAT(Commit(), ElementsAre(Pair(1, 7)));
  for (int i = 0; i < 15; ++i) committer_.Commit();
  EXPECT_THAT(commits_, ElementsAre(Pair(0, 0), Pair(1, 7)));
}

TEST_F(CommitterTest, CommitsOnlyItsShareAndAfreshInEachGeneration) {
  Assign({0, 1});
  Commit();
  Read(0, 0);
  generation_ = -1;
  EXPECT_THAT(Commit(), IsEmpty());
  generation_ = 2;
  share_.OnAssignment({{kTopic, 1}});  // The lanes still have both.
  EXPECT_THAT(Commit(), ElementsAre(Pair(1, 0)));
}

TEST_F(CommitterTest, CommitsOnceMoreAsItLeaves) {
  Assign({0});
  Read(0, 0);
  committer_.Leave();
  EXPECT_TRUE(left_);
  Read(0, 1);
  EXPECT_THAT(Commit(), ElementsAre(Pair(0, 1)));
  EXPECT_EQ(committer_.generation().id, -1);
}

class CheckpointerTest : public OwnershipTest {
 protected:
  std::vector<std::string> Save() {
    checkpointer_.Save({}, absl::Seconds(30));
    return std::exchange(checkpoints_.saves, {});
  }

  Checkpointer checkpointer_{lanes_, share_, checkpoints_};
};

TEST_F(CheckpointerTest, SavesWholeImagesThenChangesAndWholeOnesAfterAFailure) {
  Assign({0, 1});
  Read(0, 0);
  EXPECT_THAT(Save(), ElementsAre("0@1 whole 1", "1@0 whole 0"));
  EXPECT_THAT(Save(), IsEmpty());
  Read(0, 1);
  checkpoints_.failure = absl::UnavailableError("down");
  EXPECT_THAT(Save(), ElementsAre("0@2 changed 1"));
  checkpoints_.failure = absl::OkStatus();
  EXPECT_THAT(Save(), ElementsAre("0@2 whole 2", "1@0 whole 0"));
  EXPECT_EQ(checkpointer_.saved(), 2);
  EXPECT_EQ(checkpointer_.failed(), 1);
}

TEST_F(CheckpointerTest, BuildsOnALoadedCheckpointAndSavesOnlyItsShare) {
  LogOf(0).end = 5;
  checkpoints_.offsets = {{0, 5}};
  Assign({0, 1});
  share_.OnAssignment({{kTopic, 0}});  // The lanes still have both.
  EXPECT_THAT(Save(), IsEmpty());
  Read(0, 5);
  EXPECT_THAT(Save(), ElementsAre("0@6 changed 1"));
}

}  // namespace
}  // namespace tickgate::gateway
