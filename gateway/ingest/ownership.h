#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "dispatch/lanes/lanes.h"
#include "gateway/checkpoints/checkpoints.h"
#include "gateway/group/share.h"
#include "gateway/ingest/cluster_watch.h"
#include "gateway/ingest/lane_reader.h"

namespace tickgate::gateway {

// Keeps the lanes reading the partitions of this gateway's share. A partition that it gains is
// restored from its checkpoint, or else from its topic's look-back. Thread-safe.
class Ownership {
 public:
  struct Parts {
    ClusterWatch& cluster;
    const Share& share;
    dispatch::Lanes& lanes;
    dispatch::Resources& resources;
    const Clock& clock;
    Checkpoints* checkpoints;            // May be null.
    std::function<int64_t()> linger_ns;  // See LaneReader.
    std::function<void()> on_change;
    std::function<void()> reconcile_soon;
  };

  explicit Ownership(Parts parts) : parts_(std::move(parts)) {}
  absl::Status Start(const ReaderFactory& make_reader, uint32_t shards);
  // The lanes keep what they have.
  void Stop() { readers_.clear(); }

  // Gains and loses partitions, and returns when to call it again if nothing changes. It blocks,
  // and one thread calls it.
  absl::Duration Reconcile();
  // For a partition whose fetching seems to have stopped. Not after Stop.
  void Refetch(const dispatch::Partition& partition) {
    readers_[partition.lane]->Refetch(partition);
  }

  // Unavailable, with the progress, until what it was first given has been restored.
  absl::Status restored() const;
  // By lane. Not after Stop.
  std::vector<dispatch::Shards::Stats> stats() const;

 private:
  using Gained = std::vector<std::unique_ptr<dispatch::OwnedPartition>>;

  void Lose(const dispatch::Partitions& partitions);
  // Gains them, but for those that Kafka cannot answer for.
  absl::Status Restore(const dispatch::Partitions& partitions);
  void Gain(Gained gained, const Topology& topology);
  void EnforceRowLimits();
  void OnUnreadable(const dispatch::Partition& partition);
  void CheckRestored(size_t missing, const absl::Status& why);

  const Parts parts_;
  std::vector<std::unique_ptr<LaneReader>> readers_;

  // Reconcile's.
  absl::Duration sync_timeout_ = absl::Seconds(1);  // Grows, for a slow link.
  // Grows too, for tiered storage. It starts short because all other changes wait for a look-up.
  absl::Duration look_up_timeout_ = kKafkaTimeout;
  // To the `seen_ns` of the topic that is being read, which tells it from a recreated one.
  absl::flat_hash_map<const dispatch::Partition*, int64_t> owned_;
  absl::flat_hash_set<const dispatch::Partition*> distrusted_;  // Their checkpoints.
  // To a row of their checkpoints whose schema has yet to come.
  absl::flat_hash_map<const dispatch::Partition*, dispatch::RowRef> undecodable_;

  mutable Mutex mutex_;
  absl::flat_hash_set<const dispatch::Partition*> unreadable_ ABSL_GUARDED_BY(mutex_);
  absl::Status restored_ ABSL_GUARDED_BY(mutex_) =
      absl::UnavailableError("the gateway is starting");
};

}  // namespace tickgate::gateway
