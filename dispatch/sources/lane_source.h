#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "dispatch/lanes/lane.h"
#include "dispatch/sources/conflator.h"
#include "dispatch/sources/row_source.h"
#include "dispatch/streams/outbox.h"

namespace tickgate::dispatch {

// A stream's updates from some partitions of one lane. If it starts behind, a CatchUp feeds it at
// the client's pace until it joins the lane. It never goes back: it ends if it overflows there, and
// the stream gets a new source, from its cursor. One that an OrderedReplay feeds may have any
// partitions, and never joins.
class LaneSource final : public Source, public Subscriber {
 public:
  struct Options {
    std::shared_ptr<const Selection> selection;
    int64_t outbox_bytes = 0;
    bool conflate = false;
    bool conflate_when_slow = false;
    Waker wake;
    int64_t max_delay_ns = kForeverNs;  // An update that waits for longer overflows the outbox.
    // The stream reads the past first, so the client is not to blame for what piles up meanwhile.
    bool after_past = false;
    // If rows leave: what the snapshot before it fills in, so it reads nothing until it is asked.
    std::shared_ptr<RowsInView> rows_in_view;
  };

  LaneSource(Lane& lane, const Feeders& feeders, Resources& resources, Options options);

  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) override;
  void Close() override;
  int64_t backlog_bytes() const override;
  int64_t held_bytes() const override;
  bool drained() const override;
  bool holds_rows() const override;
  void Tick() override;
  bool overflowed() const override;

  bool OnBacklog(Delivery& delivery, Entries entries) override;
  void OnJoined(std::optional<RowScan> rows, const Chunks& positions) override;
  Verdict OnLive(Delivery& delivery, Entries entries) override;
  void OnWatching() override;
  void OnPositions(const Chunks& positions) override;
  void OnLate(bool late) override;
  void OnLost(std::string detail) override { End({.detail = std::move(detail)}); }
  bool ended() const override;
  void Wake(bool alone) const override { options_.wake(alone); }

  // For its errand, which calls Wake afterwards.

  const Options& options() const { return options_; }
  // What the errand holds for it.
  Charge& read_ahead() { return read_ahead_; }
  bool has_room() const;
  // Returns false if it has room. Otherwise `resume` is called once it has, if ever, and must only
  // post a task.
  bool Park(std::function<void()> resume);
  void OnProgress(event::Behind progress);
  void OnDisorder(event::OutOfOrder disorder);
  // After all that it has, and then the positions.
  void End(event::Ended ended, const Chunks& positions = {});

 private:
  bool HasRoom() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Overflows(int64_t now_ns) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void BeginSlowSpell() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Queue(const Chunks& updates) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Copy(const Batch& batch, Sifted sifted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void QueueRows(RowSource::Setup setup) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void QueueCopies() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void QueueChanges() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Lane& lane_;
  const Feeders& feeders_;
  Resources& resources_;
  const Options options_;
  const std::shared_ptr<RowsInView> rows_in_view_;  // Until it joins. OnBacklog's.
  Charge read_ahead_{resources_.buffered_bytes};

  mutable Mutex mutex_;
  Outbox outbox_ ABSL_GUARDED_BY(mutex_);
  Conflator copies_ ABSL_GUARDED_BY(mutex_);
  Chunks after_rows_ ABSL_GUARDED_BY(mutex_);  // Positions that must follow the conflated rows.
  std::function<void()> resume_ ABSL_GUARDED_BY(mutex_);
  // When the first live update since the last Take came.
  int64_t waiting_since_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  // Time before the first Take, as during a snapshot, is not the client's delay.
  int64_t first_take_ns_ ABSL_GUARDED_BY(mutex_) = kForeverNs;
  bool slow_ ABSL_GUARDED_BY(mutex_) = false;       // It conflates because the client is slow.
  bool late_ ABSL_GUARDED_BY(mutex_) = false;       // The lane is late on one of its partitions.
  bool owes_live_ ABSL_GUARDED_BY(mutex_) = false;  // Live must follow the next tick's late rows.
  bool told_old_ ABSL_GUARDED_BY(mutex_) = false;   // Late has been queued for an old backlog.
  // The outbox has not been empty since the lane was late, so the client is not to blame for it.
  bool excused_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool overflowed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tickgate::dispatch
