#include "gateway/ingest/committer.h"

#include <utility>
#include <vector>

#include "gateway/ingest/topology.h"

namespace tickgate::gateway {
namespace {

// A commit may fail unseen, so now and then even those that have not moved are sent again.
constexpr int64_t kCommitsPerFullOne = 15;

}  // namespace

void Committer::Commit() {
  const MutexLock lock(mutex_);
  const int32_t generation = member_ != nullptr ? member_->generation().id : -1;
  if (generation < 0) return;
  if (std::exchange(committed_generation_, generation) != generation ||
      ++commits_ % kCommitsPerFullOne == 0) {
    committed_.clear();
  }
  std::vector<kafka::PartitionPosition> positions;
  for (const dispatch::PartitionState& state : lanes_.States()) {
    if (!share_.Has(*state.partition)) continue;
    int64_t& committed = committed_.try_emplace(state.partition, -1).first->second;
    if (std::exchange(committed, state.head.next_offset) != state.head.next_offset) {
      positions.push_back({KafkaName(*state.partition), state.head});
    }
  }
  if (!positions.empty()) member_->Commit(positions);
}

kafka::GroupGeneration Committer::generation() {
  const MutexLock lock(mutex_);
  return member_ != nullptr ? member_->generation() : kafka::GroupGeneration{};
}

void Committer::RefreshTopics() {
  const MutexLock lock(mutex_);
  if (member_ != nullptr) member_->RefreshTopics();
}

void Committer::Leave() {
  Commit();
  std::unique_ptr<kafka::GroupMember> leaving;  // Destroyed after the lock.
  const MutexLock lock(mutex_);
  leaving = std::move(member_);
}

}  // namespace tickgate::gateway
