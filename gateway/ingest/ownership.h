#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "gateway/config/options.h"
#include "gateway/ingest/cluster_watch.h"
#include "gateway/ingest/lane_reader.h"
#include "gateway/ingest/lanes.h"
#include "gateway/checkpoints/checkpoints.h"
#include "base/threads.h"

namespace tickgate::gateway {

// Keeps the lanes reading the partitions that are this gateway's: all of them for a replica, and
// its assignment for a member of a group. A partition that it gains is restored from its
// checkpoint, or else from its topic's look-back. Thread-safe.
class Ownership {
 public:
  struct Parts {
    const Options& options;
    ClusterWatch& cluster;
    Lanes& lanes;
    dispatch::Resources& resources;
    Checkpoints* checkpoints;            // May be null.
    std::function<int64_t()> linger_ns;  // See LaneReader.
    std::function<void()> on_change;
  };

  explicit Ownership(Parts parts) : parts_(std::move(parts)) {}
  absl::Status Start(uint32_t shards);
  void RequestStop() { loop_.RequestStop(); }
  // The lanes keep what they have.
  void Stop();

  void OnTopologyChanged() { loop_.Poke(); }
  void OnAssignment(const std::vector<kafka::TopicPartition>& assigned);
  // For a partition whose fetching seems to have stopped. Not after Stop.
  void Refetch(const dispatch::Partition& partition) {
    readers_[partition.lane]->Refetch(partition);
  }
  bool IsAssigned(const dispatch::Partition& partition) const;

  // Unavailable, with the progress, until what it was first given has been restored.
  absl::Status restored() const;
  int64_t rebalances() const { return rebalances_; }
  // By lane. Not after Stop.
  std::vector<dispatch::Shards::Stats> stats() const;

 private:
  using Gained = std::vector<std::unique_ptr<dispatch::OwnedPartition>>;

  absl::Duration Reconcile();
  void Lose(const dispatch::Partitions& partitions);
  // It leaves out those that Kafka cannot answer for.
  absl::StatusOr<Gained> Restore(const dispatch::Partitions& partitions);
  void Gain(Gained gained);
  void OnUnreadable(const dispatch::Partition& partition);
  void CheckRestored(size_t missing, const absl::Status& why);

  const Parts parts_;
  std::vector<std::unique_ptr<LaneReader>> readers_;
  std::atomic<int64_t> rebalances_ = 0;

  // The loop's.
  absl::Duration sync_timeout_ = absl::Seconds(1);                      // Grows, for a slow link.
  absl::flat_hash_map<const dispatch::Partition*, std::string> owned_;  // To the topic's id.
  absl::flat_hash_set<const dispatch::Partition*> distrusted_;          // Their checkpoints.

  mutable std::mutex mutex_;
  std::optional<std::set<kafka::TopicPartition>> assigned_;
  absl::flat_hash_set<const dispatch::Partition*> unreadable_;
  absl::Status restored_ = absl::UnavailableError("the gateway is starting");

  Loop loop_;
};

}  // namespace tickgate::gateway
