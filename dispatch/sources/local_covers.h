#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "dispatch/lanes/lanes.h"
#include "dispatch/sources/lane_source.h"
#include "dispatch/streams/coverage.h"

namespace tickgate::dispatch {

// Makes and starts the sources for partitions that this gateway serves itself.
struct LocalCovers {
  // From positions that are fixed.
  std::vector<Cover> CatchingUp(std::vector<StreamPosition> positions,
                                const LaneSource::Options& options) const;
  // From positions that are fixed to their stops, in time order. See OrderedReplay.
  Cover InTimeOrder(std::vector<StreamPosition> positions, LaneSource::Options options,
                    int64_t stops_wall_ns) const;
  // A snapshot of the last `depth` records of each row, between positions and their stops. It
  // covers no partition.
  Cover Recalled(std::vector<StreamPosition> ranges, const LaneSource::Options& options, int depth,
                 int64_t complete_since_ns) const;
  // From the heads of the partitions, after a `snapshot` if one is asked for. Without `live`, that
  // is all. Unavailable, saying why, if the lanes are not ready.
  absl::StatusOr<std::vector<Cover>> FromHeads(std::vector<StreamPosition> positions,
                                               const LaneSource::Options& options,
                                               std::optional<Purpose> snapshot, bool live) const;

  Lanes& lanes;
  const Feeders& feeders;
  Resources& resources;
};

}  // namespace tickgate::dispatch
