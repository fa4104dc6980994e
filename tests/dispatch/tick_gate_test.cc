#include "dispatch/sources/tick_gate.h"

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "dispatch/streams/outbox.h"
#include "gmock/gmock.h"
#include "tests/dispatch/support.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Owner final : Source {
  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) override {
    return outbox.Take(room, out);
  }
  void Close() override {}
  int64_t backlog_bytes() const override { return 0; }

  Outbox outbox;
};

// Two members, each with one partition, and an interval of a second.
class TickGateTest : public DispatchTest, Clock {
 protected:
  TickGateTest() {
    const auto gate = std::make_shared<TickGate>(TickGate::Options{kSecond, 10'000, [](bool) {}},
                                                 static_cast<const Clock&>(*this), resources_);
    for (size_t i = 0; i < 2; ++i) {
      covers_[i] = {.source = owners_[i], .positions = {{partitions_[i]}}};
      gate->Guard(covers_[i]);
    }
  }
  ~TickGateTest() override {
    for (const Cover& cover : covers_) cover.source->Close();
  }
  int64_t NowNs() const override { return now_ns_; }

  void Send(int partition, const std::string& symbol, int64_t skipped = 0) {
    v1::SubscribeResponse response;
    v1::Update& update = *response.add_updates();
    update.set_topic(partitions_[0]->topic->name());
    update.set_symbol(symbol);
    update.set_partition(partition);
    update.set_offset(++sent_);
    update.set_kafka_time_ns(sent_);
    update.set_skipped(skipped);
    owners_[partition]->outbox.Push(std::make_shared<const Chunk>(
        Chunk::Contents{response.SerializeAsString(), 1, {{partitions_[partition], {sent_ + 1}}}},
        resources_.buffered_bytes));
  }
  // Each as "symbol@offset+skipped".
  std::vector<std::string> Taken() {
    v1::SubscribeResponse response;
    for (const Cover& cover : covers_) EXPECT_TRUE(response.MergeFromString(Drain(*cover.source)));
    std::vector<std::string> taken;
    for (const v1::Update& update : response.updates()) {
      taken.push_back(absl::StrCat(update.symbol(), "@", update.offset(), "+", update.skipped()));
    }
    return taken;
  }
  void TickAfter(int64_t ns) {
    now_ns_ += ns;
    for (const Cover& cover : covers_) cover.source->Tick();
  }

  std::array<std::shared_ptr<Owner>, 2> owners_{std::make_shared<Owner>(),
                                                std::make_shared<Owner>()};
  std::array<Cover, 2> covers_;
  int64_t now_ns_ = 100 * kSecond;
  int64_t sent_ = 0;
};

TEST_F(TickGateTest, KeysThatKeepToTheirPartitionsNeverWait) {
  for (int round = 0; round < 3; ++round) {
    Send(0, "A");
    Send(1, "B");
    EXPECT_EQ(Taken().size(), 2U);
  }
}

TEST_F(TickGateTest, ASplitKeyComesOnceInAnIntervalAndCountsAllThatItReplaces) {
  Send(0, "A");
  EXPECT_THAT(Taken(), ElementsAre("A@1+0"));
  Send(1, "A", 4);
  Send(1, "B");
  EXPECT_THAT(Taken(), IsEmpty());
  EXPECT_TRUE(covers_[1].source->holds_rows());
  TickAfter(kSecond / 2);
  Send(0, "A", 2);
  EXPECT_THAT(Taken(), IsEmpty());
  TickAfter(kSecond / 2);
  EXPECT_THAT(Taken(), ElementsAre("A@4+7", "B@3+0"));

  Send(0, "A");  // From the same partition as the last, but the other's may follow.
  EXPECT_THAT(Taken(), IsEmpty());
  TickAfter(kSecond);
  EXPECT_THAT(Taken(), ElementsAre("A@5+0"));
}

TEST_F(TickGateTest, NeitherAnEventNorALargeBacklogWaits) {
  Send(0, "A");
  Send(1, "A");
  owners_[1]->outbox.Push(event::Live{});
  EXPECT_THAT(Taken(), ElementsAre("A@1+0", "A@2+0"));
  Send(0, "A");
  for (int i = 0; i < 1'000; ++i) Send(0, absl::StrCat("K", i));
  EXPECT_EQ(Taken().size(), 1'001U);
}

}  // namespace
}  // namespace tickgate::dispatch
