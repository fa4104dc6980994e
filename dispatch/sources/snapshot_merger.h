#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "dispatch/rows/split_keys.h"
#include "dispatch/sources/fed_source.h"

namespace tickgate::dispatch {

// A key may have a row or a tombstone in two parts, so nothing can be sent before all are in.
class SnapshotMerger final : public FedSource, public Merger {
 public:
  SnapshotMerger(const Feeders& feeders, Resources& resources, Waker wake)
      : FedSource(feeders, resources, std::move(wake)), charge_(resources.held_bytes) {}

  void Add(const Chunk& part) override;
  void Merge() override { Start(); }
  int64_t held_bytes() const override { return charge_.amount(); }

 private:
  Made Make(int64_t bytes) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_);
  void Free() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_);

  std::deque<std::string> parts_ ABSL_GUARDED_BY(work_mutex_);
  size_t rows_ ABSL_GUARDED_BY(work_mutex_) = 0;
  LatestRows latest_ ABSL_GUARDED_BY(work_mutex_);
  // The parts are gone through twice: to find the latest of each row, and to send those.
  size_t compared_ ABSL_GUARDED_BY(work_mutex_) = 0;
  size_t sent_ ABSL_GUARDED_BY(work_mutex_) = 0;
  size_t sent_bytes_ ABSL_GUARDED_BY(work_mutex_) = 0;  // Of the next part.
  Charge charge_;
};

}  // namespace tickgate::dispatch
