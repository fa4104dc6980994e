#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "dispatch/lanes/lane.h"
#include "dispatch/sources/errand.h"
#include "dispatch/sources/lane_source.h"

namespace tickgate::dispatch {

// Takes a source from its positions to the head of its lane, at the client's pace: by skipping, the
// rows and the ring where they reach. While its source is full, no thread has it.
class CatchUp final : public Errand {
 public:
  CatchUp(Lane& lane, std::shared_ptr<LaneSource> source, std::vector<StreamPosition> positions,
          const Feeders& feeders, Resources& resources)
      : Errand(source->options().selection, std::move(positions), feeders, resources),
        lane_(lane),
        source_(std::move(source)) {}

  void OnRecords(Delivery& delivery, Entries entries) override {
    source_->OnBacklog(delivery, entries);
  }
  void OnPassed(const Hole& hole, kafka::Position position, int64_t began_by_ns) override;
  bool OnScanned(int64_t records, int64_t now_ns) override;
  void Fail(event::Ended ended) override;
  bool ended() const override { return source_->ended(); }
  int64_t Appetite(const Hole& /*hole*/) const override {
    return source_->options().outbox_bytes / 2;
  }

 private:
  void Step() override;

  Lane& lane_;
  const std::shared_ptr<LaneSource> source_;
};

}  // namespace tickgate::dispatch
