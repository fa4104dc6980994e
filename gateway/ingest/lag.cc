#include "gateway/ingest/lag.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace tickgate::gateway {
namespace {

constexpr int64_t kStuckNs = 8 * kSecond;

double Seconds(int64_t ns) { return static_cast<double>(std::max<int64_t>(ns, 0)) / 1e9; }

}  // namespace

dispatch::Partitions LagMeter::Measure() {
  dispatch::Partitions partitions;
  for (const auto& state : lanes_.States()) partitions.push_back(state.partition);
  const int64_t asked_wall_ns = clock_.WallNs();
  absl::StatusOr<std::vector<int64_t>> ends = std::vector<int64_t>();
  if (!partitions.empty()) {
    ends = admin_.EndOffsets(KafkaNames(partitions), kKafkaTimeout);
    if (ends.ok()) cluster_.OnAnswer();
  }
  const int64_t now_ns = clock_.NowNs();
  const int64_t wall_ns = absl::GetCurrentTimeNanos();

  const MutexLock lock(mutex_);
  // After a pause of the whole process, nothing has yet had the chance to move.
  const bool was_paused = now_ns - std::exchange(tried_ns_, now_ns) > kStuckNs / 2;
  if (ends.ok()) measured_ns_ = now_ns;
  absl::flat_hash_map<const dispatch::Partition*, Gauge> gauges;
  troubles_.clear();
  dispatch::Partitions stuck;
  for (size_t i = 0; i < partitions.size(); ++i) {
    const int64_t end = ends.ok() ? (*ends)[i] : kafka::Admin::kUnknown;
    if (end >= 0) lanes_.Of(*partitions[i]).NoteEnd(*partitions[i], end, end, asked_wall_ns);
    const std::optional<dispatch::PartitionState> state = lanes_.StateOf(*partitions[i]);
    if (!state) continue;
    Gauge& gauge = gauges[partitions[i]] = gauges_[partitions[i]];
    const bool moved =
        std::exchange(gauge.next_offset, state->head.next_offset) != state->head.next_offset;
    if (end >= 0) gauge.lag.records = std::max<int64_t>(end - state->head.next_offset, 0);
    const bool caught_up = end >= 0 && gauge.lag.records == 0;
    if (caught_up) gauge.caught_up_ns = now_ns;
    if (caught_up || moved || was_paused) gauge.well_ns = now_ns;

    // The age of the last record read, which on a quiet partition would be far too much: what is
    // unread is no older than the last time that nothing was.
    int64_t behind_ns =
        state->last_time_ns > 0 ? wall_ns - state->last_time_ns : now_ns - gauge.well_ns;
    if (gauge.caught_up_ns > 0) behind_ns = std::min(behind_ns, now_ns - gauge.caught_up_ns);
    gauge.lag.seconds = gauge.lag.records > 0 ? Seconds(behind_ns) : 0;
    if (now_ns - gauge.well_ns > kStuckNs) {
      troubles_[state->partition->topic] =
          absl::StrCat("the gateway cannot read ", state->partition->key, " from Kafka");
      if (end >= 0 && now_ns - gauge.reported_ns > kStuckNs) {
        gauge.reported_ns = now_ns;
        stuck.push_back(state->partition);
      }
    }
  }
  gauges_.swap(gauges);
  return stuck;
}

LagMeter::Lag LagMeter::Of(const dispatch::Partition& partition) const {
  const MutexLock lock(mutex_);
  const auto found = gauges_.find(&partition);
  return found == gauges_.end() ? Lag{} : found->second.lag;
}

double LagMeter::age_seconds() const {
  const MutexLock lock(mutex_);
  return Seconds(clock_.NowNs() - measured_ns_);
}

Troubles LagMeter::troubles() const {
  const MutexLock lock(mutex_);
  return troubles_;
}

}  // namespace tickgate::gateway
