#include "gateway/ingest/topic_ledger.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tickgate::gateway {
namespace {

using kafka::TopicAccess;
using kafka::TopicInfo;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

constexpr const char* kTopic = "signals.m";

TopicInfo Shown(std::string id, int32_t partitions = 2) {
  return {kTopic, std::move(id), partitions};
}

class TopicLedgerTest : public testing::Test, private Clock {
 protected:
  int64_t WallNs() const override { return wall_ns_; }
  TopologyRef Update(std::vector<TopicInfo> topics, int64_t after_ns = kSecond) {
    return ledger_.Update(std::move(topics), wall_ns_ += after_ns);
  }
  std::string_view Reason() const { return ledger_.topology()->withheld.at(kTopic).trouble.reason; }

  int64_t wall_ns_ = 1'000 * kSecond;
  Options options_;
  TopicLedger ledger_{options_, 1, *this};
};

TEST_F(TopicLedgerTest, ATopicThatWasDeniedKeepsItsAge) {
  const ServedTopic first = *Update({Shown("id")})->Find(kTopic);
  for (const TopicInfo& denied : {TopicInfo{kTopic, "id", 2, 1, TopicAccess::kUnreadable},
                                  TopicInfo{.name = kTopic, .access = TopicAccess::kHidden}}) {
    EXPECT_THAT(Update({denied})->topics, IsEmpty());
    EXPECT_EQ(Reason(), Trouble::kDenied);
    const int64_t last_denied_ns = wall_ns_ += kSecond;
    ASSERT_TRUE(ledger_.Confirm({denied}, last_denied_ns));
    ASSERT_FALSE(ledger_.Confirm({Shown("id")}, last_denied_ns + 1));

    const TopologyRef back = Update({Shown("id")});
    EXPECT_THAT(back->withheld, IsEmpty());
    EXPECT_EQ(back->Find(kTopic)->seen_ns, first.seen_ns);
    EXPECT_EQ(back->Find(kTopic)->changed, absl::InfinitePast());
    EXPECT_EQ(back->Find(kTopic)->served_since_ns, last_denied_ns);
  }
}

TEST_F(TopicLedgerTest, AsksByNameForWhatItKnowsAndWhatIsNamedInFull) {
  options_.topics.emplace_back("exact");
  Update({Shown("id")});
  EXPECT_THAT(ledger_.Names(), ElementsAre(kTopic, "exact"));
  Update({});
  EXPECT_THAT(ledger_.Names(), ElementsAre("exact"));
}

TEST_F(TopicLedgerTest, RemembersOnlySoManyVanishedTopicsForSoLong) {
  Update({Shown("id")});
  Update({});
  EXPECT_EQ(Reason(), Trouble::kDeleted);
  EXPECT_THAT(Update({}, TopicLedger::kDeletedForNs)->withheld, IsEmpty());

  std::vector<TopicInfo> many;
  for (int i = 0; i <= TopicLedger::kMaxVanished; ++i) {
    many.push_back({absl::StrCat("signals.", 10'000 + i), "id", 1});
  }
  Update(many);
  EXPECT_EQ(std::ssize(Update({})->withheld), TopicLedger::kMaxVanished);
}

TEST_F(TopicLedgerTest, ALaggingBrokerDoesNotUndoARecreationThatWasSeenInSteps) {
  Update({Shown("id")});
  Update({});
  for (const char* id : {"second", "id", "second"}) {
    EXPECT_EQ(Update({Shown(id)})->Find(kTopic)->id, "second");
  }
}

TEST_F(TopicLedgerTest, ANewTopicDoesNotDisplaceOneThatGrows) {
  options_.limits.partitions = 4;
  Update({Shown("id")});
  const TopologyRef topology = Update({{"signals.a", "a", 2}, Shown("id", 3)});
  EXPECT_THAT(topology->topics, ElementsAre(Key(kTopic)));
  EXPECT_THAT(topology->WhyNotServed("signals.a"), HasSubstr("--max-partitions, which is 4"));
}

TEST_F(TopicLedgerTest, WithNoIdsATopicThatWasAwayOrHasShrunkIsAnother) {
  const auto seen_ns = [&](TopicInfo info, int64_t after_ns) {
    return Update({std::move(info)}, after_ns)->Find(kTopic)->seen_ns;
  };
  const int64_t first_ns = seen_ns(Shown("", 3), kSecond);
  Update({});
  const int64_t second_ns = seen_ns(Shown("", 3), kSecond);
  EXPECT_GT(second_ns, first_ns);
  // So soon after a change, it is a broker that has not heard of it.
  EXPECT_EQ(seen_ns(Shown("", 2), kSecond), second_ns);
  EXPECT_GT(seen_ns(Shown("", 2), 60 * kSecond), second_ns);
}

}  // namespace
}  // namespace tickgate::gateway
