#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "dispatch/lanes/lanes.h"
#include "gateway/checkpoints/checkpoints.h"
#include "gateway/group/share.h"

namespace tickgate::gateway {

// Saves the rows of the partitions that have changed. Thread-safe.
class Checkpointer {
 public:
  Checkpointer(dispatch::Lanes& lanes, const Share& share, Checkpoints& checkpoints)
      : lanes_(lanes), share_(share), checkpoints_(checkpoints) {}

  // Blocks. If a partition moves after `generation` was read, the group refuses the save.
  void Save(const kafka::GroupGeneration& generation, absl::Duration timeout);

  int64_t saved() const { return saved_; }
  int64_t failed() const { return failed_; }

 private:
  dispatch::Lanes& lanes_;
  const Share& share_;
  Checkpoints& checkpoints_;
  std::atomic<int64_t> saved_ = 0;
  std::atomic<int64_t> failed_ = 0;
  std::timed_mutex saving_;  // Guards no data: an image builds on the one before it.
};

}  // namespace tickgate::gateway
