#include "kafka/reader.h"

#include <map>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include "kafka/admin.h"
#include "tests/kafka/broker_fixture.h"

namespace tickgate::kafka {
namespace {

std::vector<int64_t> Range(int64_t from, int64_t to) {
  std::vector<int64_t> offsets(to - from);
  std::iota(offsets.begin(), offsets.end(), from);
  return offsets;
}

struct Seen final : Reader::Sink {
  bool OnRecord(uint32_t tag, const Record& record) override {
    offsets[tag].push_back(record.offset);
    texts.push_back(std::string(record.key) + "=" +
                    std::string(record.tombstone ? "null" : record.value));
    last = record;
    return !one_at_a_time;
  }
  void OnEnd(uint32_t tag, int64_t next_offset) override { ends[tag] = next_offset; }
  void OnOutOfRange(uint32_t tag) override { out_of_range.insert(tag); }
  void OnTruncated(uint32_t tag, int64_t end_offset) override { truncated[tag] = end_offset; }

  bool one_at_a_time = false;
  std::map<uint32_t, std::vector<int64_t>> offsets;
  std::vector<std::string> texts;
  Record last;  // Its views are dead.
  std::map<uint32_t, int64_t> ends;
  std::set<uint32_t> out_of_range;
  std::map<uint32_t, int64_t> truncated;
};

class ReaderTest : public BrokerTest {
 protected:
  void Assign(const TopicPartition& partition, Position from, uint32_t tag,
              const std::string& topic_id = "") {
    const Reader::Assignment assignment{partition, from, tag, topic_id};
    ASSERT_EQ(reader_->Assign({&assignment, 1}), absl::OkStatus());
  }

  std::string IdOf(const std::string& topic) {
    const auto admin = Admin::Create(broker_->config()).value();
    return admin->Describe({.named = {topic}}, kPatience).value().topics.at(0).id;
  }

  template <typename Condition>
  bool PollUntil(Condition condition) {
    return Eventually([&] {
      if (!condition()) reader_->Poll(absl::Milliseconds(100), seen_);
      return condition();
    });
  }

  bool ReadTo(uint32_t tag, int64_t end) {
    return PollUntil([&] { return seen_.ends.contains(tag) && seen_.ends[tag] == end; });
  }

  Seen seen_;
  std::unique_ptr<Reader> reader_ =
      Reader::Create(broker_->config(),
                     {.prefetch_bytes = 64 << 10, .fetch_wait = absl::Milliseconds(10)})
          .value();
};

TEST_F(ReaderTest, DeliversEachPartitionInOrderThroughASmallQueue) {
  Produce("AAPL", 3000, 200);
  Produce("SPY", 10);
  Assign(kAapl, {0}, 1);
  Assign(kSpy, {4}, 2);
  ASSERT_TRUE(ReadTo(1, 3000) && ReadTo(2, 10));
  EXPECT_EQ(seen_.offsets[1], Range(0, 3000));
  EXPECT_EQ(seen_.offsets[2], Range(4, 10));
}

TEST_F(ReaderTest, TellsATombstoneFromAnEmptyValueAndKeepsTheTime) {
  ASSERT_TRUE(producer_->Send("ticks", "AAPL", std::nullopt, 0).ok());
  ASSERT_TRUE(producer_->Send("ticks", "AAPL", "", 1'761'661'800'123'456'789).ok());
  ASSERT_TRUE(producer_->Flush(kPatience).ok());
  EXPECT_EQ(producer_->delivered(), 2);
  Assign(kAapl, {0}, 1);
  ASSERT_TRUE(ReadTo(1, 2));
  EXPECT_EQ(seen_.texts, (std::vector<std::string>{"AAPL=null", "AAPL="}));
  EXPECT_EQ(seen_.last.time_ns, 1'761'661'800'123'000'000);
}

TEST_F(ReaderTest, AMoveVoidsWhatWasFetched) {
  Produce("AAPL", 1000);
  seen_.one_at_a_time = true;
  Assign(kAapl, {0}, 1);
  ASSERT_TRUE(PollUntil([&] { return seen_.offsets[1].size() == 5; }));
  Assign(kAapl, {2, seen_.last.epoch}, 2);
  ASSERT_TRUE(ReadTo(2, 1000));
  EXPECT_EQ(seen_.offsets[1], Range(0, 5));
  EXPECT_EQ(seen_.offsets[2], Range(2, 1000));
}

TEST_F(ReaderTest, AnUnassignedPartitionIsSilent) {
  Produce("AAPL", 1000);
  Produce("SPY", 10);
  seen_.one_at_a_time = true;
  Assign(kAapl, {0}, 1);
  ASSERT_TRUE(PollUntil([&] { return seen_.offsets[1].size() == 5; }));
  Assign(kSpy, {0}, 2);
  reader_->Unassign(std::vector<TopicPartition>{kAapl, {"other", 0}, {"ticks", 99}});
  ASSERT_TRUE(ReadTo(2, 10));
  EXPECT_EQ(seen_.offsets[1], Range(0, 5));
}

TEST_F(ReaderTest, ReportsAPositionOutOfRangeAndNeverMovesIt) {
  Produce("AAPL", 3);
  Assign(kAapl, {50}, 1);
  ASSERT_TRUE(PollUntil([&] { return seen_.out_of_range.contains(1); }));
  Assign(kAapl, {1}, 2);
  ASSERT_TRUE(ReadTo(2, 3));
  EXPECT_FALSE(seen_.offsets.contains(1));
  EXPECT_EQ(seen_.offsets[2], Range(1, 3));
}

TEST_F(ReaderTest, ARefusalOfAnEarlierAssignmentIsNotReported) {
  Produce("AAPL", 3);
  Assign(kAapl, {50}, 1);
  Produce("SPY", 1);  // Round trips, in which the refusal arrives unpolled.
  absl::SleepFor(absl::Milliseconds(200));
  Assign(kAapl, {0}, 2);
  ASSERT_TRUE(ReadTo(2, 3));
  EXPECT_TRUE(seen_.out_of_range.empty());
  EXPECT_EQ(seen_.offsets[2], Range(0, 3));
}

TEST_F(ReaderTest, ANewTopicIdLeavesOtherPartitionsWhereTheyWere) {
  Produce("AAPL", 1000);
  ASSERT_TRUE(broker_->CreateTopic("bars", 1).ok());
  seen_.one_at_a_time = true;
  Assign(kAapl, {0}, 1);
  Assign({"bars", 0}, {0}, 2, "old");
  ASSERT_TRUE(PollUntil([&] { return seen_.offsets[1].size() == 5; }));
  Assign({"bars", 0}, {0}, 3, IdOf("bars"));
  ASSERT_TRUE(ReadTo(1, 1000) && ReadTo(3, 0));
  EXPECT_EQ(seen_.offsets[1], Range(0, 1000));
}

TEST_F(ReaderTest, DeliversNothingOfATopicThatHasAnotherId) {
  Produce("AAPL", 3);
  Assign(kAapl, {0}, 1, "old");
  ASSERT_TRUE(PollUntil([&] { return seen_.out_of_range.contains(1); }));
  Assign(kAapl, {0}, 2, IdOf("ticks"));
  ASSERT_TRUE(ReadTo(2, 3));
  EXPECT_TRUE(seen_.offsets[1].empty());
}

TEST_F(ReaderTest, GoesOnAfterTheBrokerReturns) {
  Produce("AAPL", 3);
  Assign(kAapl, {0}, 1);
  ASSERT_TRUE(ReadTo(1, 3));
  broker_->SetUp(false);
  reader_->Poll(absl::Milliseconds(50), seen_);
  broker_->SetUp(true);
  Produce("AAPL", 2);
  ASSERT_TRUE(ReadTo(1, 5));
  EXPECT_EQ(seen_.offsets[1], Range(0, 5));
}

// A lost interrupt hangs this test.
TEST_F(ReaderTest, InterruptEndsTheCurrentOrTheNextPoll) {
  for (int i = 0; i < 200; ++i) {
    const std::jthread other([&] { reader_->Interrupt(); });
    reader_->Poll(absl::InfiniteDuration(), seen_);
  }
  EXPECT_TRUE(seen_.offsets.empty());
}

TEST_F(ReaderTest, RefusesNegativePositions) {
  const Reader::Assignment end{kAapl, {-1}};
  EXPECT_EQ(reader_->Assign({&end, 1}).code(), absl::StatusCode::kInvalidArgument);
}

}  // namespace
}  // namespace tickgate::kafka
