#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "dispatch/lanes/lane.h"
#include "dispatch/rows/split_keys.h"
#include "dispatch/sources/conflator.h"
#include "dispatch/sources/fed_source.h"

namespace tickgate::dispatch {

// For a record that a stream has missed: the event that must come first if it is too old to be
// live.
std::optional<event::Late> LateIfOld(int64_t time_ns, int64_t wall_ns, const Resources& resources);

// Rows, in the order of their partitions and offsets, and then SnapshotEnd: a snapshot, or one tick
// of a conflated stream. It first takes references to them all, in pages and as fast as the lanes
// allow, and then encodes them at the client's pace.
class RowSource final : public FedSource {
 public:
  struct Scan {
    Lane* lane;
    RowScan rows;
  };
  struct Setup {
    Purpose purpose = Purpose::kSnapshot;
    Shape shape;
    bool by_time = false;  // The partitions' rows are merged.
    // The rows are these, or those of the scans, or the changes that a subscriber of `lane` has
    // when a feeder comes to it.
    Conflator::Rows copies;
    std::vector<Scan> scans;
    Lane* lane = nullptr;
    std::weak_ptr<Subscriber> subscriber;
    event::SnapshotEnd end;
    // The rows stand in for records that the stream has missed, so it is told if any is old.
    bool missed = false;
    // For a snapshot that may have several records of a row, if rows leave. It fills this in.
    std::shared_ptr<RowsInView> rows_in_view;
  };

  static std::shared_ptr<RowSource> Start(Setup setup, const Feeders& feeders, Resources& resources,
                                          Waker wake);
  RowSource(Setup setup, const Feeders& feeders, Resources& resources, Waker wake);

  // For one that was not started, and whose rows someone else collects: what those take so far,
  // and then the rows in their order, or why there are none.
  void SetCollecting(int64_t bytes) { collecting_bytes_ = bytes; }
  void Supply(std::variant<Picks, event::Ended> outcome);

  int64_t held_bytes() const override;

 private:
  Made Make(int64_t bytes) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_);
  void Free() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_);
  // Reads a page. Returns whether all are in.
  absl::StatusOr<bool> Collect() ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_);
  // Whether the client had the row before this pick.
  bool WasInView(const Pick& pick, bool passes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_);
  Made Encode(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(work_mutex_);

  const int64_t ready_ns_ = resources_.clock.WallNs();
  Setup setup_ ABSL_GUARDED_BY(work_mutex_);
  Picks picks_ ABSL_GUARDED_BY(work_mutex_);
  Picks scanned_ ABSL_GUARDED_BY(work_mutex_);  // Of the last scan.
  bool collected_ ABSL_GUARDED_BY(work_mutex_) = false;
  std::optional<event::Ended> failure_ ABSL_GUARDED_BY(work_mutex_);
  std::atomic<int64_t> collecting_bytes_ = 0;
  Charge charge_;
};

}  // namespace tickgate::dispatch
