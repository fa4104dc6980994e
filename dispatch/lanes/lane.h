#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "dispatch/batches/ring.h"
#include "dispatch/lanes/backlog.h"
#include "dispatch/lanes/fair_mutex.h"
#include "dispatch/lanes/fanout.h"
#include "dispatch/lanes/owned_partition.h"
#include "dispatch/rows/row_scan.h"
#include "dispatch/shapes/interest.h"

namespace tickgate::dispatch {

struct PartitionState {
  bool restoring() const { return head.next_offset < restore_end; }

  const Partition* partition = nullptr;
  std::string topic_id;
  kafka::Position head;
  int64_t restore_end = 0;
  int64_t records = 0;
  int64_t last_time_ns = 0;
  int64_t rows = 0;
  int64_t row_bytes = 0;
  uint64_t tenure = 0;     // As in OwnedPartition.
  int64_t arrived_ns = 0;  // Likewise.
};

// Some partitions, their rows and recent batches, and the subscribers that are live on them.
// Batches are released one at a time under one mutex, so a moment between two is a point at which
// positions, rows and subscribers agree. No call holds the mutex for more than a batch, a page of
// rows, or a pass over partitions or subscribers. Thread-safe.
class Lane {
 public:
  Lane(Resources& resources, int64_t ring_bytes) : resources_(resources), ring_(ring_bytes) {}

  // For the lane's reader. No batch may be between the reader and Release when it gains or loses a
  // partition.

  void Own(std::vector<std::unique_ptr<OwnedPartition>> partitions);
  // Ends the subscribers and scans that need any of them. Freeing the result takes a while.
  std::vector<std::unique_ptr<OwnedPartition>> Disown(std::span<const Partition* const> partitions);
  // In the order in which the batches were polled.
  void Release(const BatchRef& batch, Encodings& encodings, market::Encoder& encoder);
  const Interest& interest() const { return interest_; }
  // Where the partition's committed records, and all of them, ended at `wall_ns` or later. By this
  // the lane knows how late it is, so it is to be told several times in each max_lag.
  void NoteEnd(const Partition& partition, int64_t committed_end, int64_t end, int64_t wall_ns);

  // For streams.

  struct Opening {
    std::optional<RowScan> snapshot;
    int64_t complete_since_ns = 0;
    bool rows_evicted = false;
  };
  // At one moment: fixes the positions at the head, has `subscriber` join there, and starts a scan
  // of the rows of `snapshot`. Either may be null. Unavailable unless the partitions are restored.
  absl::StatusOr<Opening> Open(std::span<StreamPosition> positions,
                               const std::shared_ptr<Subscriber>& subscriber,
                               std::shared_ptr<const Selection> snapshot);
  // Says what the subscriber must read next. If that is little, it delivers it, and has the
  // subscriber join: this is the whole seam between the past and live.
  Backlog Approach(const std::shared_ptr<Subscriber>& subscriber,
                   std::span<StreamPosition> positions, market::Encoder& encoder);
  // Starts a scan of a watching subscriber's changes, unless it has left. One that watched only
  // because it was slow takes updates again from here.
  std::optional<RowScan> TakeChanges(Subscriber& subscriber);
  void Leave(Subscriber& subscriber);
  // Where the records of the selection's window are, among the offsets that the lane has read.
  struct Seen {
    int64_t from = 0;
    int64_t to = 0;
    TimeIndex::Reach reach;
    int64_t step_back_ns = 0;  // The most that any record's time has.
    uint64_t tenure = 0;
  };
  std::optional<Seen> FindWindow(const StreamPosition& position, const Selection& selection);
  // What a subscriber's or a scan's changes take, with the removed rows that they keep alive.
  int64_t HeldBy(const Subscriber& subscriber) { return HeldBy(subscriber.changes_); }
  int64_t HeldBy(const Changes& changes);
  // Gives each subscriber the head positions, so that cursors move on quiet partitions too.
  void PublishPositions();

  // For readers of the past, who do not join.

  // What the lane knows of some symbols' records from a position up to an offset.
  struct Sight {
    uint64_t tenure = 0;
    int64_t head = 0;
    int64_t began_by_ns = 0;  // As TimeIndex::LatestUpTo, of the position.
    bool diverges = false;    // From `from` on.
    // There are none before `from`. Up to `to`, they are in `ring`, or else have to be read.
    kafka::Position from;
    int64_t to = 0;
    Ring::Reading ring;
  };
  std::optional<Sight> Look(const SymbolSet& symbols, StreamPosition at, int64_t to);
  struct Follower {
    uint64_t tenure = 0;
    int64_t offset = 0;
  };
  // The next batches of each partition that is still in its tenure. It first moves an offset that
  // the ring no longer reaches.
  Ring::Reading ReadRing(absl::flat_hash_map<const Partition*, Follower>& followers);

  // For scans, each of which is read to its end or dropped.

  // Appends a page, and returns whether there are more. Unavailable if a partition has been lost.
  absl::StatusOr<bool> Read(RowScan& scan, Picks& out);
  void Drop(const RowScan& scan);

  // For upkeep. A partition that is not owned gives nothing.

  // Starts the partition's next checkpoint, if it has changed. The scan has the image's rows.
  std::optional<std::pair<PartitionImage, RowScan>> OpenImage(const Partition& partition);
  // Makes each partition's next image whole.
  void ForgetImages();
  // A page each, as in PartitionRows.
  void Evict(const Partition& partition);
  std::optional<int64_t> Expire(const Partition& partition, int64_t offset, int32_t today,
                                int64_t quiet_since_ns);

  // Of up to a page of symbols.
  std::vector<SymbolSummary> Summarize(const Partition& partition,
                                       std::span<const std::string_view> symbols);
  std::optional<PartitionState> StateOf(const Partition& partition);
  std::vector<PartitionState> States();
  struct Stats {
    int64_t ring_bytes;
    int64_t longest_hold_ns;
  };
  Stats stats();

 private:
  using Hold = FairMutex::Hold;

  OwnedPartition* Find(const Partition& partition) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return partition.index < owned_.size() ? owned_[partition.index].get() : nullptr;
  }
  using Subscribers = std::vector<std::shared_ptr<Subscriber>>;

  // Has the batch's late partitions announced, and returns the times of the rest.
  Times TimesOf(const Batch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetLate(OwnedPartition& owned, bool late, Subscribers& to_wake)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Deliver(const Batch& batch, Encodings& encodings, market::Encoder& encoder)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns false if there was nothing to sweep.
  bool SweepPage() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::shared_ptr<Pin> MakePin(std::shared_ptr<const Selection> selection,
                               std::shared_ptr<const Offsets> from)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Join(const std::shared_ptr<Subscriber>& subscriber, std::span<StreamPosition> positions)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // `delta` is 1 when one that does not skim joins, and -1 when it leaves.
  void CountTaker(const Subscriber& subscriber, int delta) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Unlink(Subscriber& subscriber) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Chunks HeadPositions() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Resources& resources_;
  Interest interest_;

  FairMutex mutex_;
  // By partition index.
  std::vector<std::unique_ptr<OwnedPartition>> owned_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<OwnedPartition*> unswept_ ABSL_GUARDED_BY(mutex_);
  Pins pins_ ABSL_GUARDED_BY(mutex_);
  Ring ring_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::shared_ptr<Subscriber>> joined_ ABSL_GUARDED_BY(mutex_);
  Fanout takers_ ABSL_GUARDED_BY(mutex_);
  Fanout watchers_ ABSL_GUARDED_BY(mutex_);  // Those that skim.
  // How many subscribers need to know what a topic's records replace.
  absl::flat_hash_map<const Topic*, int> rows_leave_ ABSL_GUARDED_BY(mutex_);
  // A row that was written since then is no news to any of them.
  Moment newest_watch_ ABSL_GUARDED_BY(mutex_) = 0;

  // Release's.
  std::vector<Write> writes_;
  std::vector<uint32_t> news_;
  std::string padded_;
  Subscribers to_wake_;
};

}  // namespace tickgate::dispatch
