#include "gateway/cache/follower.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"

namespace tickgate::gateway {
namespace {

// Saves of a segment that is not full are this many times their length apart, or a second.
constexpr int64_t kSaveSpacing = 50;
constexpr int kLastRounds = 64;

}  // namespace

bool CacheFollower::Follow(bool last) {
  bool more = false;
  for (int round = 0; round < (last ? kLastRounds : 1) && (round == 0 || more); ++round) {
    more = false;
    for (dispatch::Lane& lane : lanes_.all())
      more |= Take(lane, &lane == &lanes_.all().back() ? bulk_ : ticks_);
  }
  for (Open* open : {&ticks_, &bulk_}) {
    if (open->changed && (last || clock_.NowNs() >= open->save_at_ns)) Save(*open, /*full=*/false);
  }
  return more;
}

bool CacheFollower::Take(dispatch::Lane& lane, Open& open) {
  absl::flat_hash_map<const dispatch::Partition*, dispatch::Lane::Follower> followers;
  for (const dispatch::PartitionState& state : lane.States()) {
    const auto holdings = cache_.HoldingsOf(*state.partition, state.tenure, INT64_MAX);
    if (!holdings) continue;
    Intake& intake = open.intakes[state.partition];
    if (intake.origin != holdings->origin) {
      intake = {holdings->origin, holdings->end};
      SetCeiling(*state.partition, intake);
    }
    if (intake.offset < state.head.next_offset)
      followers[state.partition] = {state.tenure, intake.offset};
  }
  if (followers.empty()) return false;
  const dispatch::Ring::Reading reading = lane.ReadRing(followers);
  for (const auto& [partition, follower] : followers) {
    Intake& intake = open.intakes[partition];
    if (std::exchange(intake.offset, follower.offset) != follower.offset)
      SetCeiling(*partition, intake);
  }
  for (const auto& [batch, partitions] : reading.pieces) {
    const absl::flat_hash_set<const dispatch::Partition*> taken(partitions.begin(),
                                                                partitions.end());
    open.builder.Add(*batch, [&](const dispatch::Partition& partition) {
      return taken.contains(&partition) ? &open.intakes[&partition] : nullptr;
    });
    if (!std::exchange(open.changed, true))
      open.save_at_ns = std::max(open.save_at_ns, clock_.NowNs() + kSecond);
    if (open.builder.bytes() >= segment_bytes_) Save(open, /*full=*/true);
  }
  return !reading.reaches_head;
}

void CacheFollower::Save(Open& open, bool full) {
  const int64_t start_ns = clock_.NowNs();
  const absl::StatusOr<int64_t> file = cache_.Save(open.builder, open.file, clock_.WallNs());
  const int64_t now_ns = clock_.NowNs();
  open.changed = false;
  open.save_at_ns = full ? 0 : now_ns + (kSaveSpacing * (now_ns - start_ns));
  open.file = file.ok() && !full ? *file : 0;
  if (open.file == 0) open.builder = {};
  for (const auto& [partition, intake] : open.intakes) SetCeiling(*partition, intake);
  const MutexLock lock(mutex_);
  LOG_IF(WARNING, !file.ok() && problem_.empty())
      << "the history cache is not storing records: " << file.status().message();
  problem_ = file.status().message();
}

void CacheFollower::SetCeiling(const dispatch::Partition& partition, const Intake& intake) {
  const MutexLock lock(mutex_);
  ceilings_[&partition] = {intake.origin.tenure, intake.offset};
}

std::optional<int64_t> CacheFollower::Ceiling(const dispatch::Partition& partition,
                                              uint64_t tenure) const {
  const MutexLock lock(mutex_);
  const auto found = ceilings_.find(&partition);
  if (found == ceilings_.end() || found->second.tenure != tenure) return std::nullopt;
  return found->second.offset;
}

std::string CacheFollower::problem() const {
  const MutexLock lock(mutex_);
  return problem_;
}

}  // namespace tickgate::gateway
