#include <mutex>
#include <vector>

#include "absl/strings/match.h"
#include "kafka/admin.h"
#include "kafka/group_member.h"
#include "kafka/partitioner.h"
#include "tests/kafka/broker_fixture.h"

namespace tickgate::kafka {
namespace {

std::string Refusal(const std::string& name, const std::string& value) {
  return std::string(Validate({"127.0.0.1:1", {{name, value}}}).message());
}

TEST(ValidateTest, NamesTheSetting) {
  EXPECT_EQ(Refusal("security.protocol", "SASL_SSL"), "");
  EXPECT_EQ(Refusal("partitioner", "murmur2_random"), "");
  for (const auto& [name, value] : Settings{{"auto.offset.reset", "latest"},
                                            {"topic.auto.offset.reset", "latest"},
                                            {"partitioner", "consistent_random"},
                                            {"group.id", ""},
                                            {"no.such", "1"},
                                            {"linger.ms", "soon"}}) {
    EXPECT_TRUE(absl::StrContains(Refusal(name, value), '"' + name + '"')) << name;
  }
  EXPECT_FALSE(Validate({}).ok());
}

TEST(ValidateTest, KeepsSecrets) {
  for (const char* name : {"sasl.pasword", "sasl.jaas.config", "sasl.oauthbearer.method"}) {
    EXPECT_NE(Refusal(name, "hunter2"), "");
    EXPECT_FALSE(absl::StrContains(Refusal(name, "hunter2"), "hunter2"));
  }
}

TEST(PatternTest, AStarIsAnyText) {
  EXPECT_TRUE(MatchesPattern("market_data.*", "market_data.equity.tbbo"));
  EXPECT_TRUE(MatchesPattern("*.bars_*m", "a.bars_.bars_1m"));
  EXPECT_TRUE(MatchesPattern("a*b", "ab"));
  EXPECT_FALSE(MatchesPattern("market_data.*", "market_dataXequity"));
  EXPECT_FALSE(MatchesPattern("signals.*", "old.signals.x"));
  EXPECT_FALSE(MatchesPattern("ab*ba", "aba"));
  EXPECT_FALSE(MatchesPattern("ticks", "ticks2"));
}

TEST(PartitionerTest, AgreesWithJavaAndLibrdkafka) {
  EXPECT_EQ(Murmur2Partition("AAPL", 10), 7);
  EXPECT_EQ(Murmur2Partition("SPXW", 10), 4);
  EXPECT_EQ(Crc32Partition("AAPL", 10), 2);
  EXPECT_EQ(Crc32Partition("QQQ", 10), 8);
}

TEST_F(BrokerTest, AdminListsTopicsAndOffsets) {
  Produce("AAPL", 3);
  const auto admin = Admin::Create(broker_->config()).value();
  const ClusterInfo cluster = admin->DescribeCluster(kPatience).value();
  EXPECT_EQ(cluster.brokers, 1);
  ASSERT_EQ(cluster.topics.size(), 1);
  EXPECT_EQ(cluster.topics[0].name, "ticks");
  EXPECT_EQ(cluster.topics[0].partitions, 10);
  EXPECT_EQ(cluster.topics[0].replication, 1);

  const std::vector<TopicPartition> asked = {kAapl, {"ticks", 99}, kSpy, kAapl};
  EXPECT_EQ(admin->EndOffsets(asked, kPatience).value(),
            (std::vector<int64_t>{3, Admin::kUnknown, 0, 3}));
  EXPECT_EQ(admin->BeginOffsets(asked, kPatience).value(),
            (std::vector<int64_t>{0, Admin::kUnknown, 0, 0}));
}

TEST_F(BrokerTest, FailuresNameTheBrokersAndTheCause) {
  broker_->SetUp(false);
  const auto admin = Admin::Create(broker_->config()).value();
  EXPECT_TRUE(Eventually([&] {
    const absl::Status status = admin->DescribeCluster(absl::Milliseconds(100)).status();
    return absl::StrContains(status.message(), "Kafka at " + broker_->address()) &&
           absl::StrContains(status.message(), "Connection refused");
  }));
  EXPECT_TRUE(absl::IsUnavailable(admin->EndOffsets({&kAapl, 1}, absl::Milliseconds(50)).status()));
}

TEST_F(BrokerTest, AProducerFailsOnceARecordHas) {
  broker_->SetUp(false);
  const auto producer =
      Producer::Create(broker_->config(), {.delivery_timeout = absl::Milliseconds(50)}).value();
  ASSERT_TRUE(producer->Send("ticks", "AAPL", "1", 0).ok());
  EXPECT_TRUE(absl::IsUnavailable(producer->Flush(kPatience)));
  EXPECT_TRUE(absl::IsUnavailable(producer->Send("ticks", "AAPL", "2", 0)));
  EXPECT_EQ(producer->delivered(), 0);
}

TEST_F(BrokerTest, AMemberOwnsTheMatchingTopicsAndClosesWithTheBrokerGone) {
  ASSERT_TRUE(broker_->CreateTopic("tacks", 1).ok());
  std::mutex mutex;
  std::vector<TopicPartition> owned;
  const auto member =
      GroupMember::Join(broker_->config(), {.group = "group",
                                            .topics = {"ti*", "*icks", "t.cks"},
                                            .on_assignment =
                                                [&](const std::vector<TopicPartition>& partitions) {
                                                  const std::scoped_lock lock(mutex);
                                                  owned = partitions;
                                                }})
          .value();
  ASSERT_TRUE(Eventually([&] {
    absl::SleepFor(absl::Milliseconds(10));
    const std::scoped_lock lock(mutex);
    return owned.size() == 10 && owned[7] == kAapl;
  }));
  EXPECT_GT(member->generation().id, 0);
  EXPECT_NE(member->generation().member_id, "");
  broker_->SetUp(false);
}

TEST_F(BrokerTest, AMemberRefusesAPatternThatIsNoName) {
  EXPECT_TRUE(absl::IsInvalidArgument(
      GroupMember::Join(broker_->config(), {.group = "group", .topics = {"^a|b"}}).status()));
}

}  // namespace
}  // namespace tickgate::kafka
