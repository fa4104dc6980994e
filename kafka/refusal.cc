#include "kafka/refusal.h"

#include <algorithm>

namespace tickgate::kafka {
namespace {

constexpr int64_t kPastEveryLog = int64_t{1} << 62;

}  // namespace

std::optional<Refusal::Verdict> Refusal::Hear(Answer answer) {
  const bool past_epoch = answer == Answer::kPastEpoch;
  switch (asking_) {
    case Asking::kAgain:
      if (answer == Answer::kAccepted) return Verdict{Verdict::kMistaken};
      if (past_epoch) return Search(past_epoch);
      if (position_.epoch < 0) return Verdict{Verdict::kOutOfRange};
      return Ask(Asking::kIsEpochKnown, {kPastEveryLog, position_.epoch});
    case Asking::kIsEpochKnown:
      if (past_epoch) return Verdict{Verdict::kOutOfRange};
      // Every broker that checks epochs can say where the first one ends.
      return Ask(Asking::kAreEpochsChecked, {kPastEveryLog, 0});
    case Asking::kAreEpochsChecked:
      return Verdict{past_epoch ? Verdict::kUnknownEpoch : Verdict::kOutOfRange};
    case Asking::kWhereEpochEnds:
      break;
  }
  return Search(past_epoch);
}

std::optional<Refusal::Verdict> Refusal::Ask(Asking asking, Position question) {
  asking_ = asking;
  question_ = question;
  return std::nullopt;
}

std::optional<Refusal::Verdict> Refusal::Search(bool past_epoch) {
  (past_epoch ? high_ : low_) = question_.next_offset;
  if (high_ - low_ <= 1) return Verdict{Verdict::kDiverges, low_};
  // Most logs lose little, so step back in growing strides before halving.
  const int64_t stride = std::min(position_.next_offset - high_ + 1, (high_ - low_) / 2);
  return Ask(Asking::kWhereEpochEnds, {high_ - stride, position_.epoch});
}

}  // namespace tickgate::kafka
