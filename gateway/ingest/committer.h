#pragma once

#include <cstdint>
#include <memory>

#include "base/mutex.h"
#include "dispatch/lanes/lanes.h"
#include "gateway/group/share.h"
#include "kafka/group_member.h"

namespace tickgate::gateway {

// Holds the place in the consumer group, and commits how far the lanes have come. Thread-safe.
class Committer {
 public:
  Committer(dispatch::Lanes& lanes, const Share& share, std::unique_ptr<kafka::GroupMember> member)
      : lanes_(lanes), share_(share), member_(std::move(member)) {}

  // Commits what has been released since the last call. Does not wait.
  void Commit();
  // As GroupMember::RefreshTopics.
  void RefreshTopics();
  // Commits once more, and leaves the group.
  void Leave();
  kafka::GroupGeneration generation();

 private:
  dispatch::Lanes& lanes_;
  const Share& share_;

  Mutex mutex_;
  std::unique_ptr<kafka::GroupMember> member_ ABSL_GUARDED_BY(mutex_);  // Null once it has left.
  dispatch::Offsets committed_ ABSL_GUARDED_BY(mutex_);
  int32_t committed_generation_ ABSL_GUARDED_BY(mutex_) = -1;
  int64_t commits_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tickgate::gateway
