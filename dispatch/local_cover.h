#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "dispatch/lane.h"
#include "dispatch/local_source.h"
#include "dispatch/stream.h"

namespace tickgate::dispatch {

// Whether a snapshot comes first, and whether other members have parts of it.
enum class Rows : uint8_t { kNone, kAll, kPart };

struct LocalCover {
  std::vector<Stream::Cover> covers;
  // To be fed, by way of Lane::CatchUp, once the stream has the covers.
  std::vector<std::shared_ptr<LocalSource>> sources;
};

// Makes a source per lane for the tracks. With `snapshot`, also
// one of the rows of the tracks that start at the head. Unavailable, saying why, if it cannot yet.
absl::StatusOr<LocalCover> CoverLocally(std::vector<Track> tracks, Rows snapshot,
                                        const LocalSource::Options& options,
                                        std::span<Lane* const> lanes, Resources& resources);

}  // namespace tickgate::dispatch
