#pragma once

#include <cstdint>
#include <optional>

#include "kafka/record.h"

namespace tickgate::kafka {

// Finds out why a log has refused a position. librdkafka has one error code for every reason, and
// no call that tells where a log diverges. So the caller tries reading from each question() in
// turn. A divergence of N offsets takes about 2 log2(N) questions.
class Refusal {
 public:
  enum class Answer : uint8_t {
    kAccepted,   // A record came, or the end of the log.
    kPastEpoch,  // The position's epoch ended before its offset.
    kRefused,    // The offset is not in the log, or the log has never had the epoch.
  };

  struct Verdict {
    enum Kind : uint8_t { kMistaken, kOutOfRange, kUnknownEpoch, kDiverges } kind;
    int64_t epoch_end = 0;  // For kDiverges: where the position's epoch ends in the log.
  };

  explicit Refusal(Position position) : position_(position), question_(position) {}

  Position question() const { return question_; }
  // Takes the answer to question(). Without a verdict, there is a new question.
  std::optional<Verdict> Hear(Answer answer);

 private:
  enum class Asking : uint8_t { kAgain, kIsEpochKnown, kAreEpochsChecked, kWhereEpochEnds };

  std::optional<Verdict> Ask(Asking asking, Position question);
  std::optional<Verdict> Search(bool past_epoch);

  Position position_;
  Position question_;
  Asking asking_ = Asking::kAgain;
  // The epoch ends at `low_` or later, and before `high_`.
  int64_t low_ = 0;
  int64_t high_ = 0;
};

}  // namespace tickgate::kafka
