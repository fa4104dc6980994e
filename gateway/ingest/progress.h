// Records how far the lanes have come: in the group's offsets, and in checkpoints.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "gateway/ingest/lanes.h"
#include "gateway/ingest/ownership.h"
#include "gateway/checkpoints/checkpoints.h"
#include "kafka/group_member.h"

namespace tickgate::gateway {

// Thread-safe.
class Progress {
 public:
  // `checkpoints` may be null.
  Progress(const Lanes& lanes, const Ownership& ownership,
           std::unique_ptr<kafka::GroupMember> member, Checkpoints* checkpoints)
      : lanes_(lanes),
        ownership_(ownership),
        checkpoints_(checkpoints),
        member_(std::move(member)) {}

  // Commits what has been released since the last call. Does not wait.
  void Commit();
  // Saves the partitions that have changed. Blocks. Returns whether it did.
  bool Checkpoint(absl::Duration timeout);
  // Commits once more, and leaves the group.
  void Leave();

  int64_t checkpoints() const { return saved_; }
  int64_t checkpoint_failures() const { return failed_; }

 private:
  kafka::GroupGeneration generation();

  const Lanes& lanes_;
  const Ownership& ownership_;
  Checkpoints* const checkpoints_;
  std::atomic<int64_t> saved_ = 0;
  std::atomic<int64_t> failed_ = 0;

  std::mutex commit_mutex_;
  std::unique_ptr<kafka::GroupMember> member_;  // Null once it has left.
  absl::flat_hash_map<const dispatch::Partition*, int64_t> committed_;
  int32_t committed_generation_ = -1;
  int64_t commits_ = 0;

  std::timed_mutex checkpoint_mutex_;
};

}  // namespace tickgate::gateway
