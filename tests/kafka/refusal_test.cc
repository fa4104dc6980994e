#include "kafka/refusal.h"

#include <gtest/gtest.h>

#include <bit>

namespace tickgate::kafka {
namespace {

using Answer = Refusal::Answer;
using Verdict = Refusal::Verdict;

// Epoch 0 ends at `epoch_end`, and epoch 1 is the last. It answers as librdkafka does.
struct Log {
  int64_t begin = 0;
  int64_t epoch_end = 0;
  int64_t end = 0;
  bool checks_epochs = true;
  int questions = 0;

  Answer Try(Position at) const {
    if (checks_epochs && at.epoch >= 0 && at.next_offset > 0) {
      if (at.epoch > 1) return Answer::kRefused;
      if (at.next_offset > (at.epoch == 0 ? epoch_end : end)) return Answer::kPastEpoch;
    }
    return at.next_offset < begin || at.next_offset > end ? Answer::kRefused : Answer::kAccepted;
  }

  Verdict Judge(Position position) {
    Refusal refusal(position);
    for (questions = 1;; ++questions) {
      if (const auto verdict = refusal.Hear(Try(refusal.question()))) return *verdict;
    }
  }
};

TEST(RefusalTest, FindsWhereTheEpochEndsInFewQuestions) {
  for (const int64_t epoch_end : {0, 1, 2, 5, 6, 1'000'000}) {
    for (const uint32_t lost : {1, 2, 3, 4, 7, 100, 1'000'000'000}) {
      Log log{.begin = std::min<int64_t>(5, epoch_end), .epoch_end = epoch_end, .end = 1'000'050};
      const Verdict verdict = log.Judge({epoch_end + lost, 0});
      EXPECT_EQ(verdict.kind, Verdict::kDiverges);
      EXPECT_EQ(verdict.epoch_end, epoch_end);
      EXPECT_LE(log.questions, 2 * std::bit_width(lost) + 1);
    }
  }
}

TEST(RefusalTest, TellsTheOtherReasonsApart) {
  Log log{.begin = 5, .epoch_end = 10, .end = 20};
  EXPECT_EQ(log.Judge({7, 0}).kind, Verdict::kMistaken);
  EXPECT_EQ(log.Judge({3, 0}).kind, Verdict::kOutOfRange);
  EXPECT_EQ(log.Judge({30, kNoEpoch}).kind, Verdict::kOutOfRange);
  EXPECT_EQ(log.Judge({7, 2}).kind, Verdict::kUnknownEpoch);
  EXPECT_EQ(log.Judge({30, 2}).kind, Verdict::kUnknownEpoch);
  log.checks_epochs = false;
  EXPECT_EQ(log.Judge({3, 0}).kind, Verdict::kOutOfRange);
}

}  // namespace
}  // namespace tickgate::kafka
