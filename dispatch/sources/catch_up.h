#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dispatch/lanes/lane.h"
#include "dispatch/sources/lane_source.h"

namespace tickgate::dispatch {

// Takes a source from its positions to the head of its lane, or to the end of its window, at the
// client's pace and by the cheapest means: skipping, the rows, the ring, or else Kafka. One feeder
// has it at a time, and while its source is full, none does.
class CatchUp : public std::enable_shared_from_this<CatchUp> {
 public:
  CatchUp(Lane& lane, std::shared_ptr<LaneSource> source, std::vector<StreamPosition> positions,
          const Feeders& feeders, Resources& resources)
      : lane_(lane),
        source_(std::move(source)),
        positions_(std::move(positions)),
        feeders_(feeders),
        resources_(resources) {}

  // Hands it to a feeder.
  void Continue();

  // For the Replay that has it.

  LaneSource& source() const { return *source_; }
  std::span<const Hole> holes() const { return holes_; }
  // All before them has been queued, or is not wanted.
  std::span<StreamPosition> positions() { return positions_; }
  // Reports progress, about once a second.
  void OnScanned(int64_t records, int64_t now_ns);

 private:
  void Step();
  void OfferPositions();

  Lane& lane_;
  const std::shared_ptr<LaneSource> source_;
  std::vector<StreamPosition> positions_;
  const Feeders& feeders_;
  Resources& resources_;
  std::vector<Hole> holes_;
  int ring_readings_ = 0;
  int64_t scanned_ = 0;
  int64_t reported_ns_ = 0;
};

}  // namespace tickgate::dispatch
