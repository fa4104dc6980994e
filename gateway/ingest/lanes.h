#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "dispatch/lane.h"

namespace tickgate::gateway {

// All of a gateway's lanes: those for ticks, then the one for bulk topics. Thread-safe.
class Lanes {
 public:
  Lanes(uint32_t tick_lanes, int64_t ring_bytes, dispatch::Resources& resources);

  std::span<dispatch::Lane* const> all() const { return pointers_; }
  // As Lane::With and Lane::ForEach.
  bool With(const dispatch::Partition& partition,
            absl::FunctionRef<void(dispatch::OwnedPartition&)> visit) const {
    return lanes_[partition.lane]->With(partition, visit);
  }
  void ForEach(absl::FunctionRef<void(dispatch::OwnedPartition&)> visit) const {
    for (const auto& lane : lanes_) lane->ForEach(visit);
  }
  bool Owns(const dispatch::Partition& partition) const {
    return With(partition, [](const dispatch::OwnedPartition&) {});
  }

  // While rows are over a limit, evicts the oldest of the partition that has the most.
  void EnforceRowLimits() const;
  void ExpireContracts(absl::Time now) const;

 private:
  dispatch::Resources& resources_;
  std::vector<std::unique_ptr<dispatch::Lane>> lanes_;
  std::vector<dispatch::Lane*> pointers_;
};

}  // namespace tickgate::gateway
