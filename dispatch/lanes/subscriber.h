#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "dispatch/rows/row_scan.h"
#include "dispatch/shapes/delivery.h"
#include "dispatch/shapes/selection.h"

namespace tickgate::dispatch {

// What a Fanout matches records against: a selection on some partitions, each from an offset on.
class Matcher {
 public:
  explicit Matcher(std::shared_ptr<const Selection> selection) : selection_(std::move(selection)) {}

  // Only while it is in no Fanout.
  void SetFrom(Offsets from);
  const Selection& selection() const { return *selection_; }
  int64_t start(const Partition& partition) const { return from_->at(&partition); }

 private:
  friend class Fanout;
  friend class Lane;
  friend class Subscriber;
  static constexpr Moment kNever = std::numeric_limits<Moment>::max();

  const std::shared_ptr<const Selection> selection_;
  std::shared_ptr<const Offsets> from_;
  std::vector<const Topic*> topics_;

  // For whoever has the Fanout that it is in.
  std::vector<uint32_t> matched_;  // Of the batch being delivered.
  Moment watches_since_ = kNever;
};

// All that a lane knows of a stream.
//
// A subscriber either takes updates or *watches*. One that watches costs nothing per record: it
// notes each of its rows once, when that is first written, until it takes those changes. With a
// filter it is offered every record all the same, and notes the rows that the shared tests leave.
class Subscriber : public Matcher, public std::enable_shared_from_this<Subscriber> {
 public:
  enum class Verdict : uint8_t { kQueued, kWake, kWakeAndWatch };

  // With `conflates`, it watches from the start, if rows can serve its selection.
  Subscriber(std::shared_ptr<const Selection> selection, bool conflates, Budget& held_bytes)
      : Matcher(std::move(selection)),
        always_watches_(conflates && selection_->rows_serve()),
        held_bytes_(held_bytes),
        changes_charge_(held_bytes) {}
  virtual ~Subscriber() = default;

  bool always_watches() const { return always_watches_; }
  // Zero unless it has changes to take. Thread-safe.
  int64_t changes_bytes() const { return changes_charge_.amount(); }

  // These are called one at a time, usually under the lane's lock, and Wake follows without it.

  // Returns whether it has room for more.
  virtual bool OnBacklog(Delivery& delivery, Entries entries) = 0;
  // It is at the head, once it has sent `rows`. `positions` says where that is.
  virtual void OnJoined(std::optional<RowScan> rows, const Chunks& positions) = 0;
  virtual Verdict OnLive(Delivery& delivery, Entries entries) = 0;
  // It has asked to watch, and does from the next batch on, until it takes its changes.
  virtual void OnWatching() = 0;
  // Positions that its updates and changes lead up to, in partitions that may not be its own.
  virtual void OnPositions(const Chunks& positions) = 0;
  // Whether the lane is late on any of its partitions. It may come just before OnJoined.
  virtual void OnLate(bool late) = 0;
  virtual void OnLost(std::string detail) = 0;

  // Thread-safe.
  virtual bool ended() const = 0;
  // See Waker.
  virtual void Wake(bool alone) const = 0;

 protected:
  // Delivery::Sift, for a live batch.
  Sifted SiftLive(Delivery& delivery, Entries entries);

 private:
  friend class Lane;

  // Returns whether they are its first.
  bool NoteChanges(Delivery& delivery, Entries entries, std::span<const Write> writes);
  // Whether it is offered only the first write of a row since it took its changes.
  bool skims() const { return always_watches_ && !selection().shape.filters(); }

  const bool always_watches_;
  Budget& held_bytes_;

  // Under the lock of the lane that it has joined.
  int late_partitions_ = 0;
  // Where the log ended when it resumed, if the lane had not come that far. A faster gateway may
  // have conflated those records for it, so its client may have a row whose last record failed.
  Offsets doubt_until_;
  Changes changes_;
  absl::flat_hash_set<const Cell*> noted_;  // Their cells, if it filters.
  Charge changes_charge_;
};

}  // namespace tickgate::dispatch
