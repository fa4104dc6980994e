#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "gateway/group/directory.h"
#include "gateway/group/relay_source.h"
#include "tests/gateway/fakes.h"

namespace tickgate::gateway {
namespace {

using dispatch::event::Ended;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

TEST(MemberNameTest, TravelsInAClientIdWhateverTheOrderOfTopics) {
  const auto name = MemberName::Parse(MemberName::Of("[::1]:7", {"a.*", "b.*"}).ClientId()).value();
  EXPECT_EQ(name.address, "[::1]:7");
  EXPECT_EQ(name.topics_digest, MemberName::Of("b:7", {"b.*", "a.*"}).topics_digest);
  for (const char* other : {"rdkafka", "tickgate1@a:7", "tickgate2@a:7#0", "tickgate1@a/b#0"}) {
    EXPECT_FALSE(MemberName::Parse(other)) << other;
  }
}

class DirectoryTest : public GatewayTest {
 protected:
  DirectoryTest() { directory_.Introduce("desk", MemberName::Of("self:7", {"signals.*"})); }

  static kafka::MemberInfo Member(const std::string& address, const std::vector<int32_t>& numbers,
                                  const std::string& topics = "signals.*") {
    kafka::MemberInfo member{.client_id = MemberName::Of(address, {topics}).ClientId()};
    for (const int32_t number : numbers) member.partitions.push_back({kTopic, number});
    return member;
  }
  absl::StatusOr<std::string> OwnerOf(int number) {
    return directory_.OwnerOf(*partitions_[number]);
  }

  Directory directory_;
};

TEST_F(DirectoryTest, FollowsAPartitionThatMoves) {
  EXPECT_THAT(OwnerOf(0).status(), Fails(kUnavailable, "no owner yet"));
  EXPECT_TRUE(directory_.Update({"Stable", {Member("b:7", {0, 1}), Member("self:7", {})}}));
  EXPECT_EQ(OwnerOf(0).value(), "b:7");
  EXPECT_FALSE(directory_.Update({"Stable", {Member("self:7", {}), Member("b:7", {1, 0})}}));

  EXPECT_TRUE(directory_.Update({"Stable", {Member("self:7", {1}), Member("c:7", {0})}}));
  EXPECT_EQ(OwnerOf(0).value(), "c:7");
  EXPECT_THAT(OwnerOf(1).status(), Fails(kUnavailable, "being taken over"));
  EXPECT_THAT(directory_.addresses(), ElementsAre("c:7", "self:7"));
  EXPECT_THAT(directory_.status().problems(), IsEmpty());
}

TEST_F(DirectoryTest, KeepsTheOwnersThroughARebalanceButNotOnceAllHaveLeft) {
  directory_.Update({"Stable", {Member("b:7", {0})}});
  EXPECT_TRUE(directory_.settled());
  EXPECT_FALSE(directory_.Update({"PreparingRebalance", {Member("b:7", {})}}));
  EXPECT_FALSE(directory_.settled());
  EXPECT_EQ(OwnerOf(0).value(), "b:7");
  EXPECT_TRUE(directory_.Update({"Empty", {}}));
  EXPECT_THAT(OwnerOf(0).status(), Fails(kUnavailable, "no owner yet"));
}

TEST_F(DirectoryTest, NamesWhatIsWrongWithTheGroup) {
  const kafka::MemberInfo stranger{.client_id = "console", .partitions = {{kTopic, 0}}};
  directory_.Update({"Stable",
                     {stranger, Member("b:7", {1}, "market_data.*"), Member("self:7", {}),
                      Member("self:7", {})}});
  EXPECT_THAT(directory_.status().problems(),
              UnorderedElementsAre(HasSubstr("not a gateway"), HasSubstr("--topics"),
                                   HasSubstr("--advertise")));
  EXPECT_THAT(OwnerOf(0).status(), Fails(kUnavailable, "console"));
}

// A stream that takes the first partition from another member, from offset 20.
class RelaySourceTest : public GatewayTest {
 protected:
  RelaySourceTest() {
    v1::SubscribeRequest request;
    request.add_topics(kTopic);
    (*request.mutable_resume()->mutable_positions())[partitions_[1]->key].set_next_offset(5);
    source_ = RelaySource::Start({.address = "b:7",
                                  .request = request,
                                  .positions = {{partitions_[0], "id", {20, 3}}},
                                  .wake = [this](bool /*alone*/) { ++wakes_; }},
                                 peers_, tasks_, resources_);
  }

  FakePeers::Call& call() { return *peers_.subscribed.at(0); }
  v1::SubscribeResponse At(int64_t next_offset, const std::string& topic_id = "id") {
    v1::SubscribeResponse response;
    v1::Position& position = (*response.mutable_cursor()->mutable_positions())[partitions_[0]->key];
    position.set_next_offset(next_offset);
    position.set_topic_id(topic_id);
    return response;
  }
  // Returns whether the source reads on.
  bool Send(const v1::SubscribeResponse& response) {
    return call().listener->OnResponse(response.SerializeAsString());
  }
  bool SendUpdate(int64_t offset, size_t bytes = 1) {
    v1::SubscribeResponse response = At(offset + 1);
    response.add_updates()->set_raw(std::string(bytes, 'x'));
    return Send(response);
  }
  void SendGap(v1::GapReason reason, int64_t next_offset) {
    v1::SubscribeResponse response = At(next_offset);
    v1::Notice& notice = *response.add_notices();
    notice.set_kind(v1::NOTICE_KIND_GAP);
    notice.set_gap_reason(reason);
    notice.set_topic(kTopic);
    Send(response);
  }
  void Accept() {
    v1::SubscribeResponse response = At(20);
    response.add_notices()->set_kind(v1::NOTICE_KIND_SUBSCRIBED);
    Send(response);
    EXPECT_TRUE(std::holds_alternative<dispatch::event::Opened>(Take().value()));
  }
  // Up to the next event. The positions that it passes are added to `offsets_`.
  std::optional<dispatch::Event> Take() {
    int64_t room = kPlenty;
    std::vector<dispatch::ChunkRef> chunks;
    std::optional<dispatch::Event> event = source_->Take(room, chunks);
    for (const dispatch::ChunkRef& chunk : chunks) {
      for (const auto& one : chunk->contents().positions) {
        offsets_.push_back(one.position.next_offset);
      }
    }
    return event;
  }
  Ended TakeEnd() { return std::get<Ended>(Take().value()); }
  void Wait(int seconds) { source_->CheckSilence(tasks_.now_ns += seconds * kSecond); }

  FakePeers peers_;
  int wakes_ = 0;
  std::vector<int64_t> offsets_;
  std::shared_ptr<RelaySource> source_;
};

TEST_F(RelaySourceTest, AsksTheOwnerForItsOwnPartitionsOnly) {
  EXPECT_EQ(call().address, "b:7");
  EXPECT_THAT(call().request.partitions(), ElementsAre("signals.m/0"));
  EXPECT_THAT(call().request.request().topics(), IsEmpty());
  const auto& positions = call().request.request().resume().positions();
  ASSERT_EQ(positions.size(), 1U);
  EXPECT_EQ(positions.at("signals.m/0").next_offset(), 20);
  EXPECT_EQ(positions.at("signals.m/0").leader_epoch(), 3);
  EXPECT_EQ(positions.at("signals.m/0").topic_id(), "id");
}

TEST_F(RelaySourceTest, AMemberThatGoesDownIsLostAfterWhatItSent) {
  Accept();
  SendUpdate(20);
  const int before = wakes_;
  call().listener->OnEnd(absl::UnavailableError("connection reset"));
  EXPECT_EQ(wakes_, before + 1);
  const Ended ended = TakeEnd();
  EXPECT_THAT(offsets_, ElementsAre(21));
  EXPECT_EQ(ended.reason, Ended::kLost);
  EXPECT_EQ(ended.detail, "member b:7: connection reset");
}

TEST_F(RelaySourceTest, ASilentMemberIsToldOfThenGivenUpAndNotHeardAgain) {
  const auto trouble = [&] { return std::get<dispatch::event::Trouble>(Take().value()).reason; };
  Accept();
  Wait(2);
  EXPECT_FALSE(Take());
  Wait(1);
  EXPECT_THAT(trouble(), HasSubstr("does not answer"));
  Send({});  // A heartbeat.
  EXPECT_EQ(trouble(), "");
  Wait(3);
  EXPECT_NE(trouble(), "");
  EXPECT_FALSE(source_->ended());
  Wait(1);
  SendUpdate(20);
  EXPECT_THAT(TakeEnd().detail, HasSubstr("does not answer"));
  EXPECT_FALSE(Take());
  EXPECT_THAT(offsets_, IsEmpty());
  tasks_.RunDue();
  EXPECT_TRUE(call().cancelled);
}

TEST_F(RelaySourceTest, AFullMemberIsLost) {
  call().listener->OnEnd(absl::ResourceExhaustedError("too many streams"));
  EXPECT_EQ(TakeEnd().reason, Ended::kLost);
}

TEST_F(RelaySourceTest, TheSameStatusOnAnOpenCallMeansASlowClient) {
  Accept();
  call().listener->OnEnd(absl::ResourceExhaustedError("the outbox is full"));
  EXPECT_EQ(TakeEnd().reason, Ended::kOverflow);
}

TEST_F(RelaySourceTest, ASlowClientPausesTheCallWhichIsNotSilence) {
  Accept();
  EXPECT_FALSE(SendUpdate(20, size_t{1} << 20));
  Wait(60);
  EXPECT_FALSE(Take());
  EXPECT_EQ(call().resumes, 0);  // The caller of Take holds the stream's lock.
  tasks_.RunDue();
  EXPECT_EQ(call().resumes, 1);
  Wait(3);
  EXPECT_FALSE(source_->ended());
}

TEST_F(RelaySourceTest, ClosingItWhenThePartitionMovesFreesItsUpdatesAndCancelsTheCall) {
  Accept();
  SendUpdate(20);
  EXPECT_GT(resources_.buffered_bytes.used(), 0);
  source_->Close();
  EXPECT_EQ(resources_.buffered_bytes.used(), 0);
  EXPECT_FALSE(call().cancelled);  // The caller of Close holds the stream's lock.
  tasks_.RunDue();
  EXPECT_TRUE(call().cancelled);
}

TEST_F(RelaySourceTest, PassesOnWhereTheLogWasTruncated) {
  Accept();
  SendGap(v1::GAP_REASON_TRUNCATED, 15);
  const Ended ended = TakeEnd();
  EXPECT_EQ(ended.reason, Ended::kTruncated);
  EXPECT_EQ(ended.truncated.partition, partitions_[0]);
  EXPECT_EQ(ended.truncated.position.next_offset, 15);
}

TEST_F(RelaySourceTest, AnyOtherGapEndsItWithoutMovingTheCursor) {
  Accept();
  SendGap(v1::GAP_REASON_RETENTION, 30);
  EXPECT_EQ(TakeEnd().reason, Ended::kLost);
  EXPECT_THAT(offsets_, IsEmpty());
}

TEST_F(RelaySourceTest, TakesNoPositionFromARecreatedTopic) {
  Accept();
  Send(At(30, "second"));
  EXPECT_THAT(TakeEnd().detail, HasSubstr("has another signals.m/0"));
  EXPECT_THAT(offsets_, IsEmpty());
}

TEST_F(RelaySourceTest, AnUnreadableResponseEndsIt) {
  call().listener->OnResponse("\xff\xff");
  EXPECT_THAT(TakeEnd().detail, HasSubstr("cannot be read"));
}

}  // namespace
}  // namespace tickgate::gateway
