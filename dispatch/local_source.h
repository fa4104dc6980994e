#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "dispatch/conflator.h"
#include "dispatch/fanout.h"
#include "dispatch/resources.h"
#include "dispatch/selection.h"
#include "dispatch/source.h"
#include "dispatch/track.h"

namespace tickgate::dispatch {

class Lane;

// A stream's updates from some partitions of one lane. It starts behind, is fed at the client's
// pace until it joins the lane, and ends if it overflows there. It never goes back: a stream that
// falls behind again gets a new source, from its cursor.
//
// One feeder at a time calls the feeding methods: a catch-up worker, or the lane under its lock.
class LocalSource final : public Source, public std::enable_shared_from_this<LocalSource> {
 public:
  // What a stream may queue however tight the shared budget is.
  static constexpr int64_t kGuaranteedBytes = int64_t{64} << 10;

  struct Options {
    std::shared_ptr<const Selection> selection;
    int64_t outbox_bytes = 0;
    bool conflate = false;
    bool conflate_when_slow = false;
    Waker wake;
    // Called, with no lock of the source held, when it is behind and has room again.
    std::function<void(std::shared_ptr<LocalSource>)> on_hungry;
  };

  LocalSource(Lane& lane, Resources& resources, Options options, std::vector<Track> tracks);

  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) override;
  void Close() override;
  int64_t backlog_bytes() const override;
  bool drained() const override;
  bool holds_rows() const override;
  void Tick() override;
  bool overflowed() const override;

  // For its feeder, who calls Wake afterwards with no lock held.

  Lane& lane() const { return lane_; }
  const Selection& selection() const { return *options_.selection; }
  int64_t outbox_bytes() const { return options_.outbox_bytes; }
  // All before them has been queued or is not wanted. Given up when it joins the lane.
  std::vector<Track>& tracks() { return tracks_; }
  void Wake(bool alone = false) const { options_.wake(alone); }

  void OfferBacklog(Delivery& delivery);
  // Returns whether the stream needs waking.
  bool OfferLive(Delivery& delivery);
  // Positions that all queued updates lead up to. Those of other partitions are ignored later.
  void OfferPositions(const Chunks& positions);
  void OfferOwnPositions();
  // Reports progress, about once a second.
  void OnScanned(int64_t records, int64_t left, int64_t now_ns);
  void OnLive();
  void End(event::Ended ended);

  bool ended() const;
  bool HasRoomForMore() const;
  // Whether to go on feeding it. After a no, the feeder lets go of it, and on_hungry brings it back
  // unless it has ended.
  bool WantsMore();

 private:
  bool HasRoom() const;
  bool Overflows(int64_t bytes, int64_t now_ns) const;
  void Queue(Event event);
  void FlushRows();
  void CallIfHungry(std::unique_lock<std::mutex>& lock);

  Lane& lane_;
  Resources& resources_;
  const Options options_;

  // The feeder's.
  std::vector<Track> tracks_;
  int64_t scanned_ = 0;
  int64_t reported_ns_ = 0;

  mutable std::mutex mutex_;
  Outbox outbox_;
  Conflator conflator_;
  std::vector<Event> after_rows_;  // Events that must follow the conflated rows.
  int64_t waiting_since_ns_ = 0;   // When the first live update since the last Take came.
  bool slow_ = false;              // Conflating because the client is.
  bool parked_ = false;
  bool ended_ = false;
  bool overflowed_ = false;
};

}  // namespace tickgate::dispatch
