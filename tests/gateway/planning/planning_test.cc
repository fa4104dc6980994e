#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gateway/calls/admission.h"
#include "gateway/planning/locator.h"
#include "tests/gateway/fakes.h"

namespace tickgate::gateway {
namespace {

using dispatch::kStreamBytes;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;

struct IdleSource final : dispatch::Source {
  std::optional<dispatch::Event> Take(int64_t& /*room*/,
                                      std::vector<dispatch::ChunkRef>& /*out*/) override {
    return std::nullopt;
  }
  void Close() override {}
  int64_t backlog_bytes() const override { return 0; }
};

// One stream, on two partitions that each hold offsets 10 to 49.
class LocatorTest : public GatewayTest {
 protected:
  LocatorTest() {
    LogOf(0) = LogOf(1) = {.begin = 10, .end = 50};
    request_.set_all_symbols(true);
    backend_.troubles = [] { return Troubles(); };
  }

  v1::Position& ResumeAt(int number, int64_t next_offset, const std::string& topic_id = "id") {
    v1::Position& position =
        (*request_.mutable_resume()->mutable_positions())[absl::StrCat(kTopic, "/", number)];
    position.set_next_offset(next_offset);
    position.set_topic_id(topic_id);
    return position;
  }

  void Open() {
    subscription_ = ParseSubscription(CallKind::kSubscribe, request_.SerializeAsString(), {},
                                      options_.limits, absl::FromUnixSeconds(1'000))
                        .value();
    stream_ = std::make_unique<dispatch::Stream>(subscription_.stream, resources_);
    locator_ = std::make_unique<Locator>(backend_, subscription_, *stream_, cluster_.topology(),
                                         ++tasks_.now_ns);
  }

  // Opens the stream if need be, and puts the positions that are ready in `ready_`.
  absl::Status Locate() {
    if (locator_ == nullptr) Open();
    ++tasks_.now_ns;
    const TopologyRef topology = cluster_.topology();
    absl::Status outcome = absl::InternalError("the locator has not answered");
    locator_->Locate(*topology, stream_->Select(topology->AllPartitions(), {kTopic}),
                     [&](absl::Status status, Locator::Positions positions) {
                       outcome = std::move(status);
                       ready_ = std::move(positions);
                     });
    // Time passes between tasks, since an answer is shared by all who ask in the same instant.
    while (tasks_.RunOne()) ++tasks_.now_ns;
    return outcome;
  }

  std::vector<int64_t> Offsets() const {
    std::vector<int64_t> offsets;
    offsets.reserve(ready_.size());
    for (const auto& one : ready_) offsets.push_back(one.position.next_offset);
    return offsets;
  }

  // What the client is told of the first partition once a source has the positions: each notice,
  // and the position that comes with it.
  std::vector<std::string> Told() {
    stream_->Add({{.source = std::make_shared<IdleSource>(), .positions = ready_}});
    std::vector<std::string> told;
    while (const auto sent = stream_->Next(tasks_.now_ns, 0).response) {
      v1::SubscribeResponse response;
      EXPECT_TRUE(response.ParseFromString(sent->tail));
      const auto position = response.cursor().positions().find(partitions_[0]->key);
      if (position == response.cursor().positions().end()) continue;
      const v1::Notice& notice = response.notices().at(0);
      const std::string what =
          notice.kind() == v1::NOTICE_KIND_GAP
              ? absl::StrCat(
                    absl::StripPrefix(v1::GapReason_Name(notice.gap_reason()), "GAP_REASON_"), " ",
                    notice.first_offset(), "-", notice.end_offset())
              : std::string(absl::StripPrefix(v1::NoticeKind_Name(notice.kind()), "NOTICE_KIND_"));
      told.push_back(absl::StrCat(what, ", at ", position->second.next_offset(), " of ",
                                  position->second.topic_id()));
    }
    return told;
  }

  WholeFeed share_;
  FakePeers peers_;
  dispatch::Feeders feeders_{tasks_, tasks_};
  dispatch::Sightings sightings_;
  Archive archive_{{lanes_, resources_, sightings_, share_, peers_, tasks_}};
  Backend backend_{options_, cluster_, lanes_,   resources_, share_,
                   peers_,   feeders_, archive_, tasks_,     tasks_};
  v1::SubscribeRequest request_;
  Subscription subscription_;
  std::unique_ptr<dispatch::Stream> stream_;
  std::unique_ptr<Locator> locator_;
  Locator::Positions ready_;
};

TEST_F(LocatorTest, ALiveStreamStartsAtTheHeadWithoutKafka) {
  admin_.failure = absl::UnavailableError("down");
  ASSERT_TRUE(Locate().ok());
  constexpr int64_t kAtHead = dispatch::StreamPosition::kAtHead;
  EXPECT_THAT(Offsets(), ElementsAre(kAtHead, kAtHead));
}

TEST_F(LocatorTest, EitherEndOfTheLogIsNoGap) {
  ResumeAt(0, 10);
  ResumeAt(1, 50);
  ASSERT_TRUE(Locate().ok());
  EXPECT_THAT(Offsets(), ElementsAre(10, 50));
  EXPECT_EQ(resources_.gaps, 0);
}

TEST_F(LocatorTest, TheCursorPassesWhatRetentionTookOnlyWithTheNotice) {
  ResumeAt(0, 9);
  ResumeAt(1, 20);
  ASSERT_TRUE(Locate().ok());
  EXPECT_THAT(Offsets(), ElementsAre(10, 20));
  EXPECT_THAT(Told(), ElementsAre("SUBSCRIBED, at 9 of id", "RETENTION 9-10, at 10 of id"));
}

TEST_F(LocatorTest, APositionPastTheEndWasTruncatedAndKeepsItsEpoch) {
  ResumeAt(0, 51).set_leader_epoch(3);
  ASSERT_TRUE(Locate().ok());
  EXPECT_EQ(ready_.at(0).position.epoch, 3);
  EXPECT_THAT(Told(), ElementsAre("SUBSCRIBED, at 51 of id", "TRUNCATED 50-51, at 50 of id"));
}

TEST_F(LocatorTest, AnOldSharedAnswerIsNoProofOfTruncation) {
  ResumeAt(0, 55);
  ResumeAt(1, 20);
  Open();
  ASSERT_TRUE(cluster_.FreshBounds(tasks_.now_ns).ok());  // For another stream.
  LogOf(0).end = 60;
  ASSERT_TRUE(Locate().ok());
  EXPECT_THAT(Offsets(), ElementsAre(55, 20));
  EXPECT_EQ(resources_.gaps, 0);
}

TEST_F(LocatorTest, ARecreatedTopicIsReadFromWhatIsLeftOfIt) {
  ResumeAt(0, 20);
  admin_.topics.at(kTopic).id = "second";  // The gateway has yet to notice.
  ASSERT_TRUE(Locate().ok());
  EXPECT_EQ(ready_.at(0).topic_id, "second");
  EXPECT_THAT(Told(),
              ElementsAre("SUBSCRIBED, at 20 of id", "TOPIC_RECREATED 20-20, at 0 of second",
                          "RETENTION 0-10, at 10 of second"));
}

TEST_F(LocatorTest, PositionsAreCheckedAgainOnlyOnceASourceHasFailed) {
  ResumeAt(0, 20);
  ResumeAt(1, 20);
  ASSERT_TRUE(Locate().ok());
  LogOf(0).begin = 30;
  ASSERT_TRUE(Locate().ok());
  EXPECT_THAT(Offsets(), ElementsAre(20, 20));
  for (int failures = 0; failures < 2; ++failures) {
    locator_->Doubt(++tasks_.now_ns);
    ASSERT_TRUE(Locate().ok());
    EXPECT_THAT(Offsets(), ElementsAre(30, 20));
  }
  EXPECT_THAT(Told(), ElementsAre("SUBSCRIBED, at 20 of id", "RETENTION 20-30, at 30 of id"));
}

TEST_F(LocatorTest, WhatKafkaCannotAnswerForWaitsAndIsNoGap) {
  ResumeAt(0, 5);
  ResumeAt(1, 20);
  admin_.failure = absl::DeadlineExceededError("no broker answers");
  EXPECT_THAT(Locate(), Fails(kUnavailable, "no broker answers"));
  EXPECT_THAT(Offsets(), IsEmpty());

  admin_.failure = absl::OkStatus();
  LogOf(0).has_leader = false;
  EXPECT_THAT(Locate(), Fails(kUnavailable, "no leader for signals.m/0"));
  EXPECT_THAT(Offsets(), ElementsAre(20));
  EXPECT_EQ(resources_.gaps, 0);

  LogOf(0).has_leader = true;
  ASSERT_TRUE(Locate().ok());
  EXPECT_THAT(Offsets(), ElementsAre(10, 20));
}

TEST_F(LocatorTest, AStartTimeMayBeBeforeRetentionOrAfterTheLastRecord) {
  request_.mutable_start_time()->set_seconds(500);
  LogOf(0).at_time = 10;
  ASSERT_TRUE(Locate().ok());
  EXPECT_THAT(admin_.times_asked, ElementsAre(absl::FromUnixSeconds(500)));
  EXPECT_THAT(Offsets(), ElementsAre(10, 50));
  EXPECT_THAT(Told(), ElementsAre("SUBSCRIBED, at 0 of id", "BEFORE_RETENTION 0-10, at 10 of id"));
}

TEST_F(LocatorTest, AnEndTimeStopsAfterTheSkewOrAtTheEndOfTheLog) {
  ResumeAt(0, 20);
  ResumeAt(1, 20);
  request_.mutable_end_time()->set_seconds(500);
  LogOf(0) = {.begin = 10, .end = 50'000, .at_time = 30};
  backend_.sample_times = [](TimeSamples samples, const auto& /*wanted*/, const OnSamples& then) {
    for (TimeSample& sample : samples) sample.times_ns.assign(sample.offsets.size(), 900 * kSecond);
    then(samples);
  };
  ASSERT_TRUE(Locate().ok());
  EXPECT_THAT(admin_.times_asked, ElementsAre(absl::FromUnixSeconds(500) + options_.time_skew));
  EXPECT_EQ(ready_.at(0).stop, 30);
  EXPECT_EQ(ready_.at(1).stop, 50);
}

TEST_F(LocatorTest, RefusesACursorThatCannotBeFromThisCluster) {
  ResumeAt(0, 51, /*topic_id=*/"");
  EXPECT_THAT(Locate(), Fails(kInvalid, "another cluster"));

  const auto check = [&] {
    return CheckCursorPartitions(request_.resume(), *cluster_.topology(), {kTopic});
  };
  ResumeAt(2, 0);
  EXPECT_THAT(check(), Fails(kInvalid, "has 2 partitions"));
  ResumeAt(2, 0, "former");  // The topic may have had more before it was recreated.
  EXPECT_TRUE(check().ok());
}

TEST_F(LocatorTest, RefusesACursorThatHasLostPositionsUnlessItIsOfTheRelease) {
  const auto check = [&] {
    return CheckCursorPartitions(request_.resume(), *cluster_.topology(), {kTopic});
  };
  ResumeAt(0, 20);
  EXPECT_TRUE(check().ok());
  request_.mutable_resume()->set_position_count(2);
  EXPECT_THAT(check(), Fails(kInvalid, "none for signals.m/1"));
  ResumeAt(1, 20);
  EXPECT_TRUE(check().ok());
}

// There is memory for four streams of the least size.
class AdmissionTest : public GatewayTest {
 protected:
  auto Admit(const Principal& principal = {}) { return admission_.Admit(principal, 0); }

  Admission admission_{options_.limits, resources_};
};

TEST_F(AdmissionTest, AStreamHoldsOnePlaceUntilItsTicketIsReturned) {
  options_.limits.streams = 1;
  auto first = Admit().value();
  EXPECT_THAT(Admit().status(), Fails(kExhausted, "limit of 1 streams"));
  first->Return();
  const auto second = Admit().value();
  first.reset();  // It does not give its place back a second time.
  EXPECT_THAT(Admit().status(), Fails(kExhausted, "limit of 1 streams"));
}

TEST_F(AdmissionTest, AQuotaBindsOnlyItsPrincipal) {
  const Principal desk{.name = "desk", .max_streams = 1};
  auto held = Admit(desk).value();
  EXPECT_THAT(Admit(desk).status(), Fails(kExhausted, "quota of 1"));
  EXPECT_TRUE(Admit({.name = "other", .max_streams = 1}).ok());
  held.reset();
  EXPECT_TRUE(Admit(desk).ok());
}

TEST_F(AdmissionTest, ARequestIsChargedByItsSizeAndThenByWhatItHolds) {
  EXPECT_THAT(admission_.Admit({}, kStreamBytes).status(), Fails(kExhausted, "KiB is left"));
  auto large = admission_.Admit({}, kStreamBytes / 2).value();
  EXPECT_THAT(Admit().status(), Fails(kExhausted, "KiB is left"));
  ASSERT_TRUE(large->Settle(3 * kStreamBytes, /*is_replay=*/false).ok());
  auto small = Admit().value();
  EXPECT_THAT(small->Settle(kStreamBytes + 1, false), Fails(kExhausted, "KiB is left"));
  large.reset();
  small.reset();
  EXPECT_EQ(resources_.stream_bytes.used(), 0);
}

TEST_F(AdmissionTest, AReplayCountsUntilItIsLiveOrGone) {
  options_.limits.replays = 1;
  const auto replay = [&] { return Admit().value()->Settle(0, /*is_replay=*/true); };
  const auto first = Admit().value();
  ASSERT_TRUE(first->Settle(0, /*is_replay=*/true).ok());
  EXPECT_THAT(replay(), Fails(kExhausted, "--max-replays"));
  EXPECT_TRUE(Admit().value()->Settle(0, /*is_replay=*/false).ok());
  first->EndReplay();
  EXPECT_TRUE(replay().ok());
  EXPECT_TRUE(replay().ok());
}

}  // namespace
}  // namespace tickgate::gateway
