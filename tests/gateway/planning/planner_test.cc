#include "gateway/planning/planner.h"

#include <memory>
#include <optional>
#include <tuple>

#include "tests/gateway/fakes.h"

namespace tickgate::gateway {
namespace {

using kafka::TopicAccess;

// One request, whose first plans cannot cover its topic: no lane reads the partitions, and Kafka
// has no leader for them. The parameters are whether the request names the topic, and the access
// that the gateway is then left with, or none if the topic is deleted.
class LostTopicTest
    : public GatewayTest,
      public testing::WithParamInterface<std::tuple<bool, std::optional<TopicAccess>>> {
 protected:
  LostTopicTest() {
    LogOf(0) = LogOf(1) = {.end = 50, .has_leader = false};
    backend_.readiness = [] { return absl::OkStatus(); };
    backend_.troubles = [] { return Troubles(); };
    request_.set_all_symbols(true);
    if (std::get<0>(GetParam())) request_.add_topics(kTopic);
  }

  // The call's status, if the topic goes out of reach while the request waits for it.
  absl::Status Outcome(CallKind kind) {
    // A GetSnapshotRequest has the same field numbers, with `at` for start_time.
    const Subscription subscription =
        ParseSubscription(kind, request_.SerializeAsString(), principal_, options_.limits,
                          absl::FromUnixSeconds(1'000))
            .value();
    dispatch::Stream stream(subscription.stream, resources_);
    const auto planner = std::make_shared<Planner>(
        backend_, Planner::Client{nullptr, subscription, principal_, stream, [](bool) {}});
    planner->Request();
    RunForASecond();
    EXPECT_THAT(planner->topics(), testing::ElementsAre(kTopic));
    EXPECT_FALSE(stream.state().ending);

    if (const auto access = std::get<1>(GetParam())) {
      admin_.topics.at(kTopic).access = *access;
    } else {
      admin_.topics.erase(kTopic);
    }
    EXPECT_EQ(Refresh()->Find(kTopic), nullptr);
    RunForASecond();

    while (true) {
      const dispatch::Stream::Step step = stream.Next(tasks_.now_ns, 0);
      if (step.finish) return *step.finish;
      if (!step.response) return absl::InternalError("the call goes on");
      ADD_FAILURE() << "the client was sent a response";
    }
  }

  void RunForASecond() {
    for (int steps = 0; steps < 100; ++steps) {
      // Time passes between tasks, since an answer is shared by all who ask in the same instant.
      while (tasks_.RunOne()) ++tasks_.now_ns;
      tasks_.now_ns += 10 * kMillisecond;
    }
  }

  const Principal principal_;
  WholeFeed share_;
  FakePeers peers_;
  dispatch::Feeders feeders_{tasks_, tasks_};
  dispatch::Sightings sightings_;
  Archive archive_{{lanes_, resources_, sightings_, share_, peers_, tasks_}};
  Backend backend_{options_, cluster_, lanes_,   resources_, share_,
                   peers_,   feeders_, archive_, tasks_,     tasks_};
  v1::SubscribeRequest request_;
};

TEST_P(LostTopicTest, CutsASnapshotShort) {
  EXPECT_THAT(Outcome(CallKind::kSnapshot), Fails(kUnavailable, "the snapshot was cut short"));
}

TEST_P(LostTopicTest, CutsASnapshotAtATimeShort) {
  request_.mutable_start_time()->set_seconds(500);
  EXPECT_THAT(Outcome(CallKind::kSnapshot), Fails(kUnavailable, "the snapshot was cut short"));
}

TEST_P(LostTopicTest, CutsASnapshotWithDepthShort) {
  request_.set_depth(3);
  EXPECT_THAT(Outcome(CallKind::kSnapshot), Fails(kUnavailable, "the snapshot was cut short"));
}

TEST_P(LostTopicTest, EndsAStreamThatIsOwedASnapshot) {
  request_.set_snapshot(true);
  EXPECT_THAT(Outcome(CallKind::kSubscribe), Fails(kUnavailable, "the snapshot was cut short"));
}

TEST_P(LostTopicTest, CutsAWindowShort) {
  request_.mutable_start_time()->set_seconds(500);
  request_.mutable_end_time()->set_seconds(600);
  EXPECT_THAT(Outcome(CallKind::kSubscribe), Fails(kUnavailable, "the replay was cut short"));
}

INSTANTIATE_TEST_SUITE_P(NamedOrNot, LostTopicTest,
                         testing::Combine(testing::Bool(),
                                          testing::Values(std::optional(TopicAccess::kUnreadable),
                                                          std::optional(TopicAccess::kHidden),
                                                          std::optional<TopicAccess>())));

}  // namespace
}  // namespace tickgate::gateway
