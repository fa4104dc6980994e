#include "dispatch/sources/local_covers.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "dispatch/sources/catch_up.h"
#include "dispatch/sources/ordered_replay.h"
#include "dispatch/sources/recall.h"
#include "dispatch/sources/row_source.h"

namespace tickgate::dispatch {
namespace {

std::map<uint32_t, std::vector<StreamPosition>> ByLane(std::vector<StreamPosition> positions) {
  std::map<uint32_t, std::vector<StreamPosition>> by_lane;
  for (StreamPosition& one : positions) by_lane[one.partition->lane].push_back(std::move(one));
  return by_lane;
}

}  // namespace

std::vector<Cover> LocalCovers::CatchingUp(std::vector<StreamPosition> positions,
                                           const LaneSource::Options& options) const {
  std::vector<Cover> covers;
  for (auto& [index, own] : ByLane(std::move(positions))) {
    Lane& lane = lanes.all()[index];
    const auto source = std::make_shared<LaneSource>(lane, feeders, resources, options);
    std::make_shared<CatchUp>(lane, source, own, feeders, resources)->Continue();
    covers.push_back({.source = source, .positions = std::move(own)});
  }
  return covers;
}

Cover LocalCovers::InTimeOrder(std::vector<StreamPosition> positions, LaneSource::Options options,
                               int64_t stops_wall_ns) const {
  const int64_t read_ahead_bytes = options.outbox_bytes / 4 * 3;
  options.outbox_bytes -= read_ahead_bytes;
  const auto source =
      std::make_shared<LaneSource>(lanes.all()[0], feeders, resources, std::move(options));
  std::make_shared<OrderedReplay>(source, positions, stops_wall_ns, read_ahead_bytes, feeders,
                                  resources)
      ->Continue();
  return {.source = source, .positions = std::move(positions)};
}

Cover LocalCovers::Recalled(std::vector<StreamPosition> ranges, const LaneSource::Options& options,
                            int depth, int64_t complete_since_ns) const {
  const Selection& wanted = *options.selection;
  const auto source = std::make_shared<RowSource>(
      RowSource::Setup{
          .shape = wanted.shape, .end = {complete_since_ns}, .rows_in_view = options.rows_in_view},
      feeders, resources, options.wake);
  auto at_any_time = std::make_shared<Selection>(
      Selection{.symbols = wanted.symbols, .share = wanted.share, .options = wanted.options});
  std::make_shared<Recall>(source, std::move(at_any_time), depth, std::move(ranges), feeders,
                           resources)
      ->Continue();
  return {.source = source, .snapshot = true};
}

absl::StatusOr<std::vector<Cover>> LocalCovers::FromHeads(std::vector<StreamPosition> positions,
                                                          const LaneSource::Options& options,
                                                          std::optional<Purpose> snapshot,
                                                          bool live) const {
  std::vector<Cover> covers;
  Cover rows{.snapshot = true};
  RowSource::Setup setup{.purpose = snapshot.value_or(Purpose::kSnapshot),
                         .shape = options.selection->shape};
  for (auto& [index, own] : ByLane(std::move(positions))) {
    Lane& lane = lanes.all()[index];
    const auto source =
        live ? std::make_shared<LaneSource>(lane, feeders, resources, options) : nullptr;
    auto opening = lane.Open(own, source, snapshot ? options.selection : nullptr);
    if (!opening.ok()) {
      for (const Cover& cover : covers) cover.source->Close();
      for (const RowSource::Scan& scan : setup.scans) scan.lane->Drop(scan.rows);
      return opening.status();
    }
    if (snapshot) setup.scans.push_back({&lane, *std::move(opening->snapshot)});
    setup.end.complete_since_ns = std::max(setup.end.complete_since_ns, opening->complete_since_ns);
    setup.end.rows_evicted |= opening->rows_evicted;
    if (live) {
      covers.push_back({.source = source, .positions = std::move(own)});
    } else {
      std::ranges::move(own, std::back_inserter(rows.positions));
    }
  }
  if (snapshot) {
    std::ranges::reverse(setup.scans);  // They are read from the back.
    rows.source = RowSource::Start(std::move(setup), feeders, resources, options.wake);
    covers.push_back(std::move(rows));
  }
  return covers;
}

}  // namespace tickgate::dispatch
