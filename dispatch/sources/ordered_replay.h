#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dispatch/sources/errand.h"
#include "dispatch/sources/lane_source.h"
#include "dispatch/sources/record_queue.h"

namespace tickgate::dispatch {

// Feeds a source the records from its positions to their stops, always the earliest of the
// partitions' next ones. Ties go by topic name and partition. The order depends on nothing but the
// positions, so a stream that resumes goes on as it would have.
//
// It reads and merges by turns. Each partition may be read ahead by a share of `max_bytes`, which
// follows how much the merge takes of it, so the shares span about the same slice of time.
class OrderedReplay final : public Errand {
 public:
  // Unless the selection has an end, the stops are where the log ended at `stops_wall_ns`.
  OrderedReplay(std::shared_ptr<LaneSource> source, std::vector<StreamPosition> positions,
                int64_t stops_wall_ns, int64_t max_bytes, const Feeders& feeders,
                Resources& resources);
  ~OrderedReplay() override { source_->read_ahead().Set(0); }

  void OnRecords(Delivery& delivery, Entries entries) override;
  bool OnScanned(int64_t records, int64_t now_ns) override;
  void Fail(event::Ended ended) override;
  bool ended() const override { return source_->ended(); }
  int64_t Appetite(const Hole& hole) const override;
  bool nibbles() const override;

 private:
  // Of the partition with the same index among the positions.
  struct Track {
    RecordQueue queue;
    std::optional<int64_t> next_time_ns;  // Of the record after those, if it found no room.
    int64_t share = 0;
    int64_t merged_bytes = 0;  // Lately.
    int64_t latest_ns = 0;     // Among the merged records.
    bool told_disorder = false;
  };
  enum class Outcome : uint8_t { kMore, kNeedsRecords, kNearsTheEnd, kDone };

  void Step() override;
  // Up to one batch.
  Outcome Merge();
  void ShareOut();
  void OpenHoles();
  bool HasUnread(size_t i) const { return positions_[i].position.next_offset < positions_[i].stop; }
  // Whether it is known when the track's next record is, or that there is none.
  bool IsKnown(size_t i) const {
    return !tracks_[i].queue.empty() || tracks_[i].next_time_ns || !HasUnread(i);
  }
  // Just before the records that are yet to be merged.
  Chunks Positions() const;

  const std::shared_ptr<LaneSource> source_;
  const int64_t began_ns_ = resources_.clock.WallNs();
  const int64_t max_bytes_;
  std::vector<Track> tracks_;
  absl::flat_hash_map<const Partition*, size_t> indexes_;
  int64_t hold_from_ns_;  // Records that came after the stops may be earlier than these.

  int64_t budget_ = 0;
  int64_t page_bytes_ = 0;
  int64_t bytes_ = 0;
  std::optional<size_t> due_;  // The merge waits for this track, so one record fits regardless.
  int64_t reading_since_ns_ = 0;
  int64_t scanned_ = 0;
  int64_t selected_ = 0;
};

}  // namespace tickgate::dispatch
