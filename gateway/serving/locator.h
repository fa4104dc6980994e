#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "dispatch/stream.h"
#include "gateway/serving/backend.h"
#include "gateway/serving/subscription.h"

namespace tickgate::gateway {

// Finds where a stream is to go on in each partition: at first from its request, and later from its
// cursor. Places are checked against the brokers' own offsets and topic ids, which alone can
// justify a gap or a refused cursor. One thread uses it at a time.
class Locator {
 public:
  // The partitions of `first` start as the request says. Any later one is read from its beginning.
  Locator(const Backend& backend, const Subscription& subscription, dispatch::Stream& stream,
          TopologyRef first, int64_t requested_ns);

  // A source has failed at `now_ns`, so its places are in doubt.
  void Doubt(int64_t now_ns) { check_since_ns_ = now_ns; }

  // Places the tracks, tells the stream of any gaps, and leaves the tracks that are ready for a
  // source. Unavailable if some are not. May block.
  absl::Status Locate(const Topology& topology, std::vector<dispatch::Track>& tracks);

 private:
  // For a track with no place. Returns the Kafka time at which to look for one, if it takes that.
  std::optional<int64_t> Start(const ServedTopic& served, dispatch::Track& track);
  absl::StatusOr<std::shared_ptr<const LogBounds>> BoundsFor(
      const std::vector<dispatch::Track>& tracks);
  absl::Status LookUpTimes(const LogBounds& bounds, int64_t time_ns,
                           const std::vector<dispatch::Track*>& tracks);
  absl::Status LookUpStops(const LogBounds& bounds, const std::vector<dispatch::Track>& tracks);
  absl::Status Check(const LogBounds& bounds, dispatch::Track& track);

  const Backend& backend_;
  const Subscription& subscription_;
  dispatch::Stream& stream_;
  const TopologyRef first_;
  int64_t check_since_ns_;  // Zero while nothing is in doubt.
  absl::flat_hash_map<const dispatch::Partition*, int64_t> stops_;
};

// InvalidArgument if the cursor has a partition that one of these topics does not.
absl::Status CheckCursorPartitions(const v1::Cursor& cursor, const Topology& topology,
                                   const std::vector<std::string>& topics);

}  // namespace tickgate::gateway
