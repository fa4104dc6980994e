#include "gateway/ingest/lanes.h"

#include "absl/log/log.h"
#include "absl/time/civil_time.h"

namespace tickgate::gateway {

Lanes::Lanes(uint32_t tick_lanes, int64_t ring_bytes, dispatch::Resources& resources)
    : resources_(resources) {
  for (uint32_t i = 0; i <= tick_lanes; ++i) {
    const int64_t share = i < tick_lanes ? ring_bytes / 4 * 3 / tick_lanes : ring_bytes / 4;
    lanes_.push_back(std::make_unique<dispatch::Lane>(resources, share));
    pointers_.push_back(lanes_.back().get());
  }
}

void Lanes::EnforceRowLimits() const {
  while (resources_.rows.spent() || resources_.row_bytes.spent()) {
    const bool by_count = resources_.rows.spent();
    const dispatch::Partition* largest = nullptr;
    int64_t most = 0;
    ForEach([&](const dispatch::OwnedPartition& owned) {
      const int64_t size = by_count ? owned.rows.count() : owned.rows.bytes();
      if (size <= most) return;
      most = size;
      largest = &owned.partition;
    });
    if (largest == nullptr) return;
    LOG_EVERY_N_SEC(WARNING, 60) << "evicting the oldest rows of " << largest->key << ": "
                                 << (by_count ? "--max-rows" : "--max-row-bytes") << " is reached";
    With(*largest, [](dispatch::OwnedPartition& owned) { owned.rows.Evict(); });
  }
}

void Lanes::ExpireContracts(absl::Time now) const {
  // The date twelve hours ago in UTC, which has begun at every exchange.
  const absl::CivilDay day = absl::ToCivilDay(now - absl::Hours(12), absl::UTCTimeZone());
  const auto today =
      static_cast<int32_t>((day.year() * 10'000) + (int64_t{day.month()} * 100) + day.day());
  const int64_t quiet_since_ns = absl::ToUnixNanos(now - absl::Hours(24));
  ForEach([&](dispatch::OwnedPartition& owned) { owned.rows.Expire(today, quiet_since_ns); });
}

}  // namespace tickgate::gateway
