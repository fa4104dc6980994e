#include "gateway/ingest/progress.h"

#include <utility>
#include <vector>

namespace tickgate::gateway {
namespace {

// A commit may fail unseen, so now and then even those that have not moved are sent again.
constexpr int64_t kCommitsPerFullOne = 15;

}  // namespace

void Progress::Commit() {
  const std::scoped_lock lock(commit_mutex_);
  const int32_t generation = member_ != nullptr ? member_->generation().id : -1;
  if (generation < 0) return;
  if (std::exchange(committed_generation_, generation) != generation ||
      ++commits_ % kCommitsPerFullOne == 0) {
    committed_.clear();
  }
  std::vector<kafka::PartitionPosition> positions;
  lanes_.ForEach([&](const dispatch::OwnedPartition& owned) {
    if (!ownership_.IsAssigned(owned.partition)) return;
    int64_t& committed = committed_.try_emplace(&owned.partition, -1).first->second;
    if (std::exchange(committed, owned.head.next_offset) != owned.head.next_offset) {
      positions.push_back({KafkaName(owned.partition), owned.head});
    }
  });
  if (!positions.empty()) member_->Commit(positions);
}

kafka::GroupGeneration Progress::generation() {
  const std::scoped_lock lock(commit_mutex_);
  return member_ != nullptr ? member_->generation() : kafka::GroupGeneration{};
}

void Progress::Leave() {
  Commit();
  std::unique_ptr<kafka::GroupMember> leaving;  // Destroyed after the lock.
  const std::scoped_lock lock(commit_mutex_);
  leaving = std::move(member_);
}

bool Progress::Checkpoint(absl::Duration timeout) {
  if (checkpoints_ == nullptr) return true;
  const std::unique_lock lock(checkpoint_mutex_, absl::ToChronoMilliseconds(timeout / 2));
  if (!lock) return false;
  // Read first: if a partition moves after this, the group refuses the generation.
  const kafka::GroupGeneration generation = this->generation();
  std::vector<dispatch::PartitionImage> images;
  lanes_.ForEach([&](dispatch::OwnedPartition& owned) {
    const bool whole = owned.imaged_offset < 0 || owned.imaged_removals != owned.rows.removals();
    if (!ownership_.IsAssigned(owned.partition)) return;
    if (!whole && owned.imaged_offset == owned.head.next_offset) return;
    images.push_back({.partition = KafkaName(owned.partition),
                      .topic_id = owned.topic_id,
                      .position = owned.head,
                      .complete_since_ns = owned.complete_since_ns,
                      .evicted = owned.rows.evicted(),
                      .whole = whole,
                      .rows = owned.rows.RowsFrom(whole ? 0 : owned.imaged_offset)});
    owned.imaged_offset = owned.head.next_offset;
    owned.imaged_removals = owned.rows.removals();
  });
  if (images.empty()) return true;
  if (checkpoints_->Save(images, generation, timeout).ok()) {
    ++saved_;
    return true;
  }
  ++failed_;
  // All of them, for the cause may be that the state topic is gone.
  lanes_.ForEach([](dispatch::OwnedPartition& owned) { owned.imaged_offset = -1; });
  return false;
}

}  // namespace tickgate::gateway
