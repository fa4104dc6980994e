#include "state/follower.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "state/bookmark.h"
#include "tests/state/fake_topic.h"
#include "tests/state/support.h"

namespace tickgate::state {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(30);
constexpr absl::Duration kMoment = absl::Milliseconds(50);
constexpr std::string_view kPrefix = "prefix: ";

// Its follower joins the values of a key, so that a record applied twice or never would show.
class FollowerTest : public testing::Test {
 protected:
  FollowerTest() {
    options_.apply = [this](const kafka::Record& record, Store::Batch& batch) {
      if (record.value == "!" && failing_) return absl::DataLossError("the store has failed");
      const std::string key = absl::StrCat(kPrefix, record.key);
      const std::string joined = absl::StrCat(batch.Get(key).value().value_or(""), record.value);
      record.tombstone ? batch.Delete(key) : batch.Put(key, joined);
      return absl::OkStatus();
    };
    Append(0, "a", "1");
    Append(1, "b", "2");
    Append(0, "a", "3");
  }

  void Start() {
    follower_.reset();
    store_.reset();
    store_ = OpenOrDie(folder_.path());
    follower_ = Follower::Start(*store_, topic_, [this] { return topic_.MakeReader(); }, options_);
  }

  void Append(int partition, const std::string& key, const std::optional<std::string>& value) {
    topic_.Change([&](FakeTopicState& state) { state.logs[partition].Append(key, value); });
  }

  // The store once it has caught up, as "key=value key=value ".
  std::string Contents() {
    absl::StatusOr<Store::View> view = follower_->CatchUp(kPatience);
    if (!view.ok()) return view.status().ToString();
    std::string text;
    for (const auto& [key, value] : ScanAll(*std::move(view), kPrefix)) {
      absl::StrAppend(&text, key.substr(kPrefix.size()), "=", value, " ");
    }
    return text;
  }

  // Changes the topic while the follower is not running.
  void WhileAway(const std::function<void(FakeTopicState&)>& change) {
    Start();
    ASSERT_EQ(Contents(), "a=13 b=2 ");
    follower_.reset();
    topic_.Change(change);
    Start();
  }

  FakeTopic topic_;
  ScratchFolder folder_;
  std::atomic<bool> failing_ = false;
  Follower::Options options_{.topic = FakeTopic::kName};
  std::unique_ptr<Store> store_;
  std::unique_ptr<Follower> follower_;
};

void Recreate(FakeTopicState& state) {
  state = {.id = "second"};
  for (const char* value : {"7", "8", "9"}) state.logs[0].Append("c", value);
  state.logs[1].Append("d", "0");
}

TEST_F(FollowerTest, AppliesEachRecordOnceAcrossARestart) {
  WhileAway([](FakeTopicState& state) {
    state.logs[0].entries.clear();  // So that reading it again would show.
    state.logs[0].Append("a", "4");
    state.logs[1].Append("b", std::nullopt);
  });
  EXPECT_EQ(Contents(), "a=134 ");
}

TEST_F(FollowerTest, CatchUpSeesWhatWasWrittenJustBefore) {
  Start();
  std::string expected = "a=13 b=2";
  for (int i = 0; i < 50; ++i) {
    Append(1, "b", "x");
    ASSERT_EQ(Contents(), (expected += "x") + " ");
  }
}

TEST_F(FollowerTest, WaitsOutAnOpenTransactionAndPassesItsMarker) {
  topic_.Change([](FakeTopicState& state) { state.logs[0].open_transaction = 1; });
  Start();
  EXPECT_TRUE(absl::IsDeadlineExceeded(follower_->CatchUp(kMoment).status()));
  topic_.Change([](FakeTopicState& state) {
    state.logs[0].open_transaction.reset();
    ++state.logs[0].end;
  });
  EXPECT_EQ(Contents(), "a=13 b=2 ");
}

TEST_F(FollowerTest, ALongWaitKeepsItsGoalWhileLaterTransactionsOpen) {
  topic_.Change([](FakeTopicState& state) { state.logs[0].open_transaction = 1; });
  Start();
  int asked = 0;
  const absl::StatusOr<Store::View> view = follower_->CatchUp([&] {
    if (++asked == 5) {
      topic_.Change([](FakeTopicState& state) {
        state.logs[0].open_transaction = state.logs[0].end;
        state.logs[0].Append("a", "4");
      });
    }
    return asked < 100 ? kPatience : absl::ZeroDuration();
  });
  EXPECT_TRUE(view.ok()) << view.status();
  EXPECT_GE(asked, 5);
}

TEST_F(FollowerTest, ReportsATopicThatSendsNothing) {
  topic_.Change([](FakeTopicState& state) { state.logs[0].open_transaction = 0; });
  options_.survey_interval = options_.stall_timeout = kMoment;
  Start();
  EXPECT_TRUE(Says(follower_->CatchUp(kPatience).status(), "nothing has arrived"));
}

TEST_F(FollowerTest, ReadsAnAddedPartitionFromItsBeginning) {
  Start();
  ASSERT_EQ(Contents(), "a=13 b=2 ");
  topic_.Change([](FakeTopicState& state) { state.logs.emplace_back().Append("c", "4"); });
  EXPECT_EQ(Contents(), "a=13 b=2 c=4 ");
}

TEST_F(FollowerTest, StartsOverOnATopicThatIsRecreatedUnderIt) {
  Start();
  ASSERT_EQ(Contents(), "a=13 b=2 ");
  topic_.Change(Recreate);
  EXPECT_EQ(Contents(), "c=789 d=0 ");
}

TEST_F(FollowerTest, StartsOverOnATopicThatWasRecreatedMeanwhile) {
  WhileAway(Recreate);
  EXPECT_EQ(Contents(), "c=789 d=0 ");
}

TEST_F(FollowerTest, StartsOverOnATruncatedTopic) {
  WhileAway([](FakeTopicState& state) { state.logs[0].entries.erase(--state.logs[0].end); });
  EXPECT_EQ(Contents(), "a=1 b=2 ");
}

TEST_F(FollowerTest, StartsOverWhenUnreadRecordsAreGone) {
  WhileAway([](FakeTopicState& state) {
    state.logs[0].Append("a", std::nullopt);
    state.logs[0].begin = state.logs[0].end;
    state.logs[0].Append("c", "4");
  });
  EXPECT_EQ(Contents(), "b=2 c=4 ");
}

TEST_F(FollowerTest, StartsOverWhenTombstonesMayHaveBeenDropped) {
  WhileAway([&](FakeTopicState& state) {
    state.logs[0].Append("a", std::nullopt);
    state.logs[0].entries.clear();
    Bookmark bookmark = DecodeBookmark(store_->GetBookmark().value().value()).value();
    bookmark.current_at -= options_.max_absence;
    Store::Batch batch(*store_);
    batch.SetBookmark(EncodeBookmark(bookmark));
    CHECK_OK(store_->Write(batch));
  });
  EXPECT_EQ(Contents(), "b=2 ");
}

TEST_F(FollowerTest, SaysThatATopicIsAbsentAndWaitsForIt) {
  topic_.Change([](FakeTopicState& state) { state.logs.clear(); });
  Start();
  EXPECT_EQ(Contents(), "NOT_FOUND: cannot follow topic topic: it does not exist");
  topic_.Change(Recreate);
  EXPECT_EQ(Contents(), "c=789 d=0 ");
}

TEST_F(FollowerTest, NeverClaimsToBeCaughtUpWithTheBrokersAway) {
  Start();
  ASSERT_EQ(Contents(), "a=13 b=2 ");
  topic_.Change([](FakeTopicState& state) { state.up = false; });
  Append(1, "b", "4");
  EXPECT_TRUE(absl::IsDeadlineExceeded(follower_->CatchUp(kMoment).status()));
  topic_.Change([](FakeTopicState& state) { state.up = true; });
  EXPECT_EQ(Contents(), "a=13 b=24 ");
}

TEST_F(FollowerTest, DropsAFailedBatchAndReadsItAgain) {
  failing_ = true;
  Append(0, "a", "!");
  Start();
  EXPECT_TRUE(Says(follower_->CatchUp(kPatience).status(), "the store has failed"));
  failing_ = false;
  // A call that had begun before the repair may still report the fault.
  follower_->CatchUp(kPatience).IgnoreError();
  EXPECT_EQ(Contents(), "a=13! b=2 ");
}

}  // namespace
}  // namespace tickgate::state
