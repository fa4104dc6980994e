#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "dispatch/lanes/lane.h"

namespace tickgate::dispatch {

// All of a gateway's lanes: those for ticks, then the one for bulk topics. Work that takes many of
// a lane's pages is done here. Thread-safe.
class Lanes {
 public:
  Lanes(uint32_t tick_lanes, int64_t ring_bytes, Resources& resources);

  std::deque<Lane>& all() { return lanes_; }
  Lane& Of(const Partition& partition) { return lanes_[partition.lane]; }
  // Nothing unless the partition is owned.
  std::optional<PartitionState> StateOf(const Partition& partition) {
    return Of(partition).StateOf(partition);
  }
  std::vector<PartitionState> States();

  // The rows that have changed since the partition's last image, or nothing if none has.
  std::optional<PartitionImage> TakeImage(const Partition& partition);
  // While rows are over a limit, evicts the oldest of the topic that has the most, so that one
  // which invents keys cannot push out a smaller one. Returns the last such topic, or null.
  const Topic* EnforceRowLimits();
  void ExpireContracts(absl::Time now);

 private:
  Resources& resources_;
  std::deque<Lane> lanes_;
};

}  // namespace tickgate::dispatch
