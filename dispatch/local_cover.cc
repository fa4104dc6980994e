#include "dispatch/local_cover.h"

#include <map>
#include <utility>

#include "dispatch/snapshot.h"

namespace tickgate::dispatch {

absl::StatusOr<LocalCover> CoverLocally(std::vector<Track> tracks, Rows snapshot,
                                        const LocalSource::Options& options,
                                        std::span<Lane* const> lanes, Resources& resources) {
  LocalCover local;
  if (tracks.empty()) return local;
  std::map<uint32_t, std::vector<Track>> by_lane;
  for (Track& track : tracks) by_lane[track.partition->lane].push_back(std::move(track));

  SnapshotRows rows{.is_part = snapshot == Rows::kPart};
  for (auto& [index, lane_tracks] : by_lane) {
    Lane& lane = *lanes[index];
    auto source = std::make_shared<LocalSource>(lane, resources, options, std::move(lane_tracks));
    // A selection that ends is read from Kafka, whoever owns its partitions.
    if (!options.selection->bounded() &&
        !lane.Place(*source, snapshot != Rows::kNone ? &rows : nullptr)) {
      return absl::UnavailableError("the gateway is still restoring some of the partitions");
    }
    local.covers.push_back({.source = source, .tracks = source->tracks()});
    local.sources.push_back(std::move(source));
  }
  if (snapshot != Rows::kNone) {
    auto source = MakeSnapshotSource(std::move(rows), options.selection->format, resources);
    if (source == nullptr) {
      return absl::UnavailableError("unfinished snapshots hold all the memory that they may");
    }
    local.covers.push_back({.source = std::move(source), .snapshot = true});
  }
  return local;
}

}  // namespace tickgate::dispatch
