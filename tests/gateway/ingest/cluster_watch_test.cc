#include "gateway/ingest/cluster_watch.h"

#include <vector>

#include "tests/gateway/fakes.h"

namespace tickgate::gateway {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

using ClusterWatchTest = GatewayTest;

TEST_F(ClusterWatchTest, CallersWhoAskedBeforeARequestShareItsAnswer) {
  const int before = admin_.descriptions;
  std::vector<BoundsRef> answers;
  for (int i = 0; i < 3; ++i) {
    cluster_.AskBounds(++tasks_.now_ns, [&](auto bounds) { answers.push_back(bounds.value()); });
  }
  EXPECT_THAT(answers, IsEmpty());
  tasks_.RunDue();
  ASSERT_EQ(answers.size(), 3U);
  EXPECT_EQ(answers[0], answers[2]);
  EXPECT_EQ(admin_.descriptions, before + 1);

  LogOf(0).end = 7;
  EXPECT_EQ(cluster_.FreshBounds(++tasks_.now_ns).value()->ranges.at(partitions_[0]).end, 7);
}

TEST_F(ClusterWatchTest, BoundsAreNotSharedAcrossAChangeOfTopology) {
  ASSERT_EQ(cluster_.FreshBounds(0).value()->ranges.size(), 2U);
  admin_.Put("signals.new", "new", 1);
  Refresh();
  EXPECT_EQ(cluster_.FreshBounds(0).value()->ranges.size(), 3U);
}

TEST_F(ClusterWatchTest, AnAnswerWithNoNewsChangesNothing) {
  const TopologyRef before = cluster_.topology();
  admin_.Put("unrelated", "other", 1);
  EXPECT_EQ(Refresh(), before);
  EXPECT_EQ(topology_changes_, 1);
}

TEST_F(ClusterWatchTest, ALaggingBrokerDoesNotUndoARecreation) {
  admin_.Put(kTopic, "second", 1);
  const TopologyRef recreated = Refresh();
  EXPECT_EQ(recreated->Find(kTopic)->id, "second");
  EXPECT_THAT(recreated->AllPartitions(), ElementsAre(partitions_[0]));
  admin_.Put(kTopic, "id", 2);
  EXPECT_EQ(Refresh(), recreated);
  EXPECT_EQ(topology_changes_, 2);
}

TEST_F(ClusterWatchTest, ATopicGrowsAndNeverShrinks) {
  EXPECT_EQ(cluster_.topology()->Find(kTopic)->changed, absl::InfinitePast());
  admin_.Put(kTopic, "id", 3);
  const TopologyRef grown = Refresh();
  EXPECT_THAT(grown->AllPartitions(), ElementsAre(partitions_[0], partitions_[1], _));
  EXPECT_NE(grown->Find(kTopic)->changed, absl::InfinitePast());
  admin_.Put(kTopic, "id", 2);
  EXPECT_EQ(Refresh(), grown);
}

TEST_F(ClusterWatchTest, ANewTopicWaitsForTheRoomThatADeletedOneLeaves) {
  options_.limits.partitions = 3;
  admin_.Put("signals.a", "a", 2);  // It is described first.
  EXPECT_THAT(Refresh()->topics, ElementsAre(Key(kTopic)));
  admin_.topics.erase(kTopic);
  EXPECT_THAT(Refresh()->topics, ElementsAre(Key("signals.a")));
}

TEST_F(ClusterWatchTest, DeletedTopicsNeverAddUpToTheLimit) {
  options_.limits.partitions = 2;
  for (const char* name : {"signals.a", "signals.b", "signals.c", kTopic}) {
    admin_.topics.clear();
    admin_.Put(name, "new", 2);
    EXPECT_THAT(Refresh()->topics, ElementsAre(Key(name)));
  }
}

TEST_F(ClusterWatchTest, KafkaIsLostAfterRepeatedFailuresAndSomeSilence) {
  const auto fail = [&] {
    admin_.failure = absl::DeadlineExceededError("no broker answers");
    EXPECT_EQ(cluster_.FreshTopology(++tasks_.now_ns).status(), admin_.failure);
  };
  fail();
  fail();
  EXPECT_TRUE(cluster_.health().ok());
  tasks_.now_ns += 5 * kSecond;
  EXPECT_THAT(cluster_.health(), Fails(kUnavailable, "no broker answers"));
  EXPECT_THAT(cluster_.topology()->topics, ElementsAre(Key(kTopic)));

  admin_.failure = absl::OkStatus();
  Refresh();
  tasks_.now_ns += 5 * kSecond;
  fail();
  EXPECT_TRUE(cluster_.health().ok());
}

TEST_F(ClusterWatchTest, OnlyABrokerThatCannotLookUpTimesGivesTheFallback) {
  LogOf(0).at_time = 4;
  const auto ask = [&] { return cluster_.OffsetsAt(partitions_, absl::InfinitePast(), 9); };
  EXPECT_THAT(ask().value(), ElementsAre(4, kafka::Admin::kNone));
  EXPECT_THAT(admin_.times_asked, ElementsAre(absl::UnixEpoch()));
  admin_.failure = absl::UnavailableError("down");
  EXPECT_EQ(ask().status(), admin_.failure);
  admin_.knows_times = false;
  EXPECT_THAT(ask().value(), ElementsAre(9, 9));
}

TEST_F(ClusterWatchTest, ACrowdedClusterIsListedEveryFewSecondsOrWhenAKnownTopicChanges) {
  const auto poll = [&] {
    tasks_.now_ns += kSecond;
    EXPECT_TRUE(cluster_.Poll().ok());
  };
  admin_.unrelated = 1'000'000;
  poll();
  admin_.listings = 0;
  admin_.Put("signals.new", "new", 1);
  for (int i = 0; i < 3; ++i) poll();
  EXPECT_EQ(admin_.listings, 0);
  poll();
  EXPECT_NE(cluster_.topology()->Find("signals.new"), nullptr);

  admin_.Put(kTopic, "second", 2);
  poll();
  EXPECT_EQ(cluster_.topology()->Find(kTopic)->id, "second");
  EXPECT_EQ(admin_.listings, 2);
}

TEST_F(ClusterWatchTest, ALookUpThatNobodyWaitsForIsNotSent) {
  absl::Status outcome;
  cluster_.AskOffsetsAt(
      partitions_, absl::UnixEpoch(), 0, /*marks_begin=*/false, [] { return false; },
      [&](const auto& offsets) { outcome = offsets.status(); });
  tasks_.RunDue();
  EXPECT_TRUE(absl::IsCancelled(outcome));
  EXPECT_THAT(admin_.times_asked, IsEmpty());
}

}  // namespace
}  // namespace tickgate::gateway
