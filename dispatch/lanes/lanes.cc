#include "dispatch/lanes/lanes.h"

#include <algorithm>
#include <utility>

#include "absl/time/civil_time.h"

namespace tickgate::dispatch {

Lanes::Lanes(uint32_t tick_lanes, int64_t ring_bytes, Resources& resources)
    : resources_(resources) {
  for (uint32_t i = 0; i < tick_lanes; ++i) {
    lanes_.emplace_back(resources, ring_bytes / 4 * 3 / tick_lanes);
  }
  lanes_.emplace_back(resources, ring_bytes / 4);
}

std::vector<PartitionState> Lanes::States() {
  std::vector<PartitionState> states;
  for (Lane& lane : lanes_) std::ranges::move(lane.States(), std::back_inserter(states));
  return states;
}

std::optional<PartitionImage> Lanes::TakeImage(const Partition& partition) {
  auto opened = Of(partition).OpenImage(partition);
  if (!opened) return std::nullopt;
  auto& [image, scan] = *opened;
  Picks picks;
  absl::StatusOr<bool> more = true;
  while (more.value_or(false)) more = Of(partition).Read(scan, picks);
  if (!more.ok()) return std::nullopt;
  scan.Finish(picks);
  image.rows.reserve(picks.size());
  for (Pick& pick : picks) image.rows.push_back(std::move(pick.row));
  return std::move(image);
}

const Topic* Lanes::EnforceRowLimits() {
  const Topic* evicted = nullptr;
  while (resources_.rows.spent() || resources_.row_bytes.spent()) {
    const auto size = resources_.rows.spent() ? &PartitionState::rows : &PartitionState::row_bytes;
    const std::vector<PartitionState> states = States();
    absl::flat_hash_map<const Topic*, int64_t> by_topic;
    for (const PartitionState& state : states) by_topic[state.partition->topic] += state.*size;
    const auto largest = std::ranges::max_element(states, {}, [&](const PartitionState& state) {
      return std::pair(by_topic[state.partition->topic], state.*size);
    });
    if (largest == states.end() || (*largest).*size == 0) break;
    evicted = largest->partition->topic;
    Of(*largest->partition).Evict(*largest->partition);
  }
  return evicted;
}

void Lanes::ExpireContracts(absl::Time now) {
  // The date twelve hours ago in UTC, which has begun at every exchange.
  const absl::CivilDay day = absl::ToCivilDay(now - absl::Hours(12), absl::UTCTimeZone());
  const auto today =
      static_cast<int32_t>((day.year() * 10'000) + (int64_t{day.month()} * 100) + day.day());
  const int64_t quiet_since_ns = absl::ToUnixNanos(now - absl::Hours(24));
  for (const PartitionState& state : States()) {
    const Partition& partition = *state.partition;
    if (!partition.topic->has_contracts()) continue;
    for (std::optional<int64_t> at = 0; at && *at < state.head.next_offset;) {
      at = Of(partition).Expire(partition, *at, today, quiet_since_ns);
    }
  }
}

}  // namespace tickgate::dispatch
