#include "gateway/planning/window_end.h"

#include <algorithm>
#include <bit>
#include <set>

#include "absl/strings/str_cat.h"
#include "dispatch/streams/notices.h"

namespace tickgate::gateway {
namespace {

// This many records cost less to read than to sample.
constexpr int64_t kFewRecords = 4'096;
constexpr int64_t kShortestStride = 1'024;
constexpr int64_t kStrides = 32;

TimeSample SampleOf(const dispatch::StreamPosition& position, int64_t from, int64_t to) {
  // Closely at first, for the record at `from` may be one of a few with a wrong clock.
  std::set<int64_t> offsets = {from, to - 1};
  for (const int64_t step : {1, 32}) offsets.insert(std::min(from + step, to - 1));
  // On a grid, so that other windows ask for the same ones.
  const auto stride = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::max((to - from) / kStrides, kShortestStride))));
  for (int64_t at = (from / stride + 1) * stride; at < to; at += stride) offsets.insert(at);
  return {position.partition, position.topic_id, {offsets.begin(), offsets.end()}};
}

}  // namespace

int64_t PlanStop(const dispatch::StreamPosition& position, int64_t first_past, int64_t end,
                 const std::optional<dispatch::Lane::Seen>& seen, TimeSamples& samples) {
  int64_t stop = first_past;
  if (seen) {
    // The lane can tell which records are misplaced only if it has read the one that they follow.
    stop = std::max(stop, first_past >= seen->from ? seen->reach.misplaced : seen->reach.any);
  }
  const auto unread = [&](int64_t from, int64_t to) {
    if (to <= stop || to <= from) return;
    if (to - stop <= kFewRecords) {
      stop = to;
    } else {
      samples.push_back(SampleOf(position, std::max(from, stop), to));
    }
  };
  unread(first_past, seen ? std::min(seen->from, end) : end);
  if (seen) unread(seen->to, end);
  return stop;
}

bool Vouches(const std::optional<dispatch::Lane::Seen>& seen, int64_t first_past, int64_t end,
             int64_t skew_ns) {
  return seen && seen->step_back_ns <= skew_ns && first_past >= seen->from &&
         (end <= seen->to || (first_past < seen->to && end - seen->to <= kFewRecords));
}

std::optional<v1::Notice> DisorderPastCut(dispatch::Lane& lane, const dispatch::StreamPosition& cut,
                                          const dispatch::SymbolSet& symbols, int64_t time_ns) {
  const auto seen = lane.FindWindow(cut, {.end_ns = time_ns});
  if (!seen || seen->reach.misplaced <= cut.position.next_offset) return std::nullopt;
  const auto sight = lane.Look(symbols, cut, seen->reach.misplaced);
  if (!sight || sight->from.next_offset >= seen->reach.misplaced) return std::nullopt;
  v1::Notice notice =
      dispatch::OutOfOrderNotice({cut.partition, cut.position.next_offset, seen->step_back_ns});
  notice.set_message(absl::StrCat(cut.partition->key, ": Kafka time steps back after offset ",
                                  cut.position.next_offset,
                                  ", where the snapshot is cut, so its rows may be missing or old; "
                                  "merge files by time before loading them"));
  return notice;
}

std::optional<int64_t> StopAfter(const TimeSample& sample, int64_t window_end_ns, int64_t skew_ns) {
  int64_t latest_ns = 0;
  for (const int64_t time_ns : sample.times_ns) {
    if (time_ns == 0) continue;
    if (time_ns < window_end_ns || latest_ns - time_ns > skew_ns) return sample.offsets.back() + 1;
    latest_ns = std::max(latest_ns, time_ns);
  }
  return std::nullopt;
}

}  // namespace tickgate::gateway
