#include <string>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "gateway/publish/allowance.h"
#include "gateway/publish/courier.h"
#include "gtest/gtest.h"

namespace tickgate::gateway {
namespace {

using Outcome = absl::StatusOr<v1::PublishResponse>;

struct FakeKafka {
  std::vector<std::string> offered;  // A record's index is its tag.
  size_t room = 100;
  std::vector<kafka::Producer::Delivery> due;
  int producers = 0;
};

class FakeProducer final : public kafka::Producer {
 public:
  FakeProducer(FakeKafka& fake, Options options) : kafka_(fake), options_(std::move(options)) {
    ++fake.producers;
  }

  absl::Status Offer(const std::string& topic, const Outgoing& record) override {
    if (kafka_.offered.size() == kafka_.room) return absl::NotFoundError("no room");
    EXPECT_EQ(record.tag, kafka_.offered.size());
    kafka_.offered.push_back(absl::StrCat(topic, " ", record.key, " ", record.headers[0].name, "=",
                                          record.headers[0].value));
    return absl::OkStatus();
  }
  void Poll(absl::Duration) override {
    for (const Delivery& delivery : std::exchange(kafka_.due, {})) options_.on_delivery(delivery);
  }

  absl::Status Send(const std::string&, std::string_view, std::optional<std::string_view>,
                    int64_t) override {
    return Unexpected();
  }
  absl::Status Flush(absl::Duration) override { return Unexpected(); }
  int64_t delivered() const override { return 0; }
  absl::Status BeginTransaction(absl::Duration) override { return Unexpected(); }
  absl::Status CommitTransaction(const kafka::GroupGeneration&,
                                 std::span<const kafka::PartitionPosition>,
                                 absl::Duration) override {
    return Unexpected();
  }

 private:
  static absl::Status Unexpected() {
    ADD_FAILURE() << "a call that may wait for Kafka";
    return absl::InternalError("");
  }

  FakeKafka& kafka_;
  const Options options_;
};

class CourierTest : public testing::Test {
 protected:
  // A record for each letter.
  void Add(std::string_view symbols) {
    v1::PublishRequest request;
    request.set_topic("signals.a");
    for (const char letter : symbols) request.add_records()->set_symbol(std::string(1, letter));
    courier_.Add(
        {request, "desk", [this](const Outcome& outcome) { answers_.push_back(outcome); }});
  }

  // The code, and then the first byte of the bits of written records and of those in doubt.
  std::string Verdict(size_t answer) const {
    const absl::Status& status = answers_.at(answer).status();
    v1::PublishFailure report;
    EXPECT_TRUE(report.ParseFromString(
        std::string(status.GetPayload(kPublishFailureKey).value_or(absl::Cord()))));
    const auto first = [](std::string_view bits) { return bits.empty() ? 0 : bits[0]; };
    return absl::StrCat(absl::StatusCodeToString(status.code()), " ", first(report.written()), " ",
                        first(report.maybe_written()));
  }

  FakeKafka kafka_;
  std::vector<Outcome> answers_;
  Courier courier_{[this](const kafka::Producer::Options& options) {
    return std::make_unique<FakeProducer>(kafka_, options);
  }};
};

TEST_F(CourierTest, AnswersEachRequestWhenAllItsRecordsAreAcknowledged) {
  Add("AB");
  Add("C");
  EXPECT_TRUE(courier_.Step());
  ASSERT_EQ(kafka_.offered.size(), 3);
  EXPECT_EQ(kafka_.offered[1], "signals.a B tickgate-principal=desk");

  kafka_.due = {{.tag = 1, .partition = 4, .offset = 40}, {.tag = 2, .offset = 7}};
  EXPECT_TRUE(courier_.Step());
  ASSERT_EQ(answers_.size(), 1);
  EXPECT_EQ(answers_[0]->positions(0).offset(), 7);

  kafka_.due = {{.tag = 0, .partition = 3, .offset = 30}};
  EXPECT_FALSE(courier_.Step());
  ASSERT_EQ(answers_.size(), 2);
  EXPECT_EQ(answers_[1]->positions(0).partition(), 3);
  EXPECT_EQ(answers_[1]->positions(1).offset(), 40);
  EXPECT_EQ(courier_.records_written(), 3);
}

TEST_F(CourierTest, AFailureTellsEachRecordsFate) {
  kafka_.room = 3;
  Add("ABCD");
  kafka_.due = {{.tag = 0, .status = absl::UnavailableError("timed out"), .in_doubt = true},
                {.tag = 1, .status = absl::UnavailableError("timed out")},
                {.tag = 2}};
  courier_.Step();
  EXPECT_EQ(Verdict(0), "ABORTED 4 1");
  Add("E");
  courier_.Step();
  EXPECT_EQ(Verdict(1), "NOT_FOUND 0 0");
  EXPECT_EQ(courier_.failures(), 2);
}

TEST_F(CourierTest, AProducerThatFailedIsReplacedOnceItIsIdle) {
  Add("A");
  Add("B");
  kafka_.due = {{.tag = 0, .status = absl::PermissionDeniedError("denied")}};
  courier_.Step();
  Add("C");
  kafka_.due = {{.tag = 1}, {.tag = 2}};
  courier_.Step();
  EXPECT_EQ(kafka_.producers, 1);
  Add("D");
  courier_.Step();
  EXPECT_EQ(kafka_.producers, 2);
}

TEST_F(CourierTest, ClosingAnswersEverything) {
  Add("AB");
  kafka_.due = {{.tag = 0}};
  courier_.Step();
  Add("C");
  courier_.Close(absl::ZeroDuration());
  Add("D");
  EXPECT_EQ(Verdict(0), "UNAVAILABLE 0 0");
  EXPECT_EQ(Verdict(1), "ABORTED 1 2");
  EXPECT_EQ(Verdict(2), "UNAVAILABLE 0 0");
  EXPECT_EQ(kafka_.offered.size(), 2);
}

TEST(AllowanceTest, EachPrincipalHasASecondsRecords) {
  Allowance allowance({.publish_rate = 10});
  EXPECT_FALSE(allowance.Take("a", 11, 1, 0).ok());
  EXPECT_TRUE(allowance.Take("a", 10, 1, 0).ok());
  EXPECT_FALSE(allowance.Take("a", 1, 1, 99 * kMillisecond).ok());
  EXPECT_TRUE(allowance.Take("b", 10, 1, 99 * kMillisecond).ok());
  EXPECT_TRUE(allowance.Take("a", 1, 1, 100 * kMillisecond).ok());
  EXPECT_TRUE(allowance.Take("a", 10, 1, 60 * kSecond).ok());
  EXPECT_FALSE(allowance.Take("a", 1, 1, 60 * kSecond).ok());
}

TEST(AllowanceTest, BytesAreSharedAndARefusalTakesNothing) {
  Allowance allowance({.publish_rate = 10, .publish_bytes = 100});
  EXPECT_TRUE(allowance.Take("a", 10, 60, 0).ok());
  EXPECT_FALSE(allowance.Take("a", 1, 40, 0).ok());
  EXPECT_FALSE(allowance.Take("b", 10, 41, 0).ok());
  allowance.Return(60);
  EXPECT_TRUE(allowance.Take("b", 10, 100, 0).ok());
}

TEST(AllowanceTest, ForgetsPrincipalsThatHaveStopped) {
  Allowance allowance(Limits{});
  for (int i = 0; i < 10'000; ++i) ASSERT_TRUE(allowance.Take(absl::StrCat(i), 1, 1, 0).ok());
  EXPECT_FALSE(allowance.Take("new", 1, 1, 0).ok());
  EXPECT_TRUE(allowance.Take("new", 1, 1, kSecond).ok());
}

}  // namespace
}  // namespace tickgate::gateway
