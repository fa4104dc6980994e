// Where a replay may stop. Kafka gives the first record past its window, but in a log whose times
// step back, more of the window may follow that.
#pragma once

#include <cstdint>
#include <optional>

#include "dispatch/lanes/lane.h"
#include "gateway/history/time_sampler.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// `first_past` is the offset of the first record later than the window and the skew, and `end` the
// log's. Returns the stop as far as it is known. For offsets beyond it that the lane has not read,
// it adds samples to be taken.
int64_t PlanStop(const dispatch::StreamPosition& position, int64_t first_past, int64_t end,
                 const std::optional<dispatch::Lane::Seen>& seen, TimeSamples& samples);

// Whether no record after `first_past` steps back by more than `skew_ns`, by what has been seen.
bool Vouches(const std::optional<dispatch::Lane::Seen>& seen, int64_t first_past, int64_t end,
             int64_t skew_ns);

// An OUT_OF_ORDER notice, if the lane has read records from before `time_ns` that lie past the cut,
// where the symbols occur too.
std::optional<v1::Notice> DisorderPastCut(dispatch::Lane& lane, const dispatch::StreamPosition& cut,
                                          const dispatch::SymbolSet& symbols, int64_t time_ns);

// The end of the sampled offsets, if they show disorder and so must all be read.
std::optional<int64_t> StopAfter(const TimeSample& sample, int64_t window_end_ns, int64_t skew_ns);

}  // namespace tickgate::gateway
