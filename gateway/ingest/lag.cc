#include "gateway/ingest/lag.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace tickgate::gateway {
namespace {

constexpr int64_t kStuckNs = 8 * kSecond;

double Seconds(int64_t ns) { return static_cast<double>(std::max<int64_t>(ns, 0)) / 1e9; }

}  // namespace

absl::StatusOr<std::vector<LagMeter::Ends>> LagMeter::AskEnds(
    const dispatch::Partitions& partitions) {
  std::vector<Ends> ends(partitions.size());
  if (partitions.empty()) return ends;
  // First, so that a committed end below it proves an open transaction.
  const auto watermarks = admin_.HighWatermarks(KafkaNames(partitions), kKafkaTimeout);
  if (!watermarks.ok()) return watermarks.status();
  cluster_.OnAnswer();
  std::vector<size_t> unread;
  std::vector<kafka::TopicPartition> names;
  for (size_t i = 0; i < partitions.size(); ++i) {
    const int64_t end = (*watermarks)[i];
    const std::optional<dispatch::PartitionState> state = lanes_.StateOf(*partitions[i]);
    if (!state || state->head.next_offset >= end) {
      ends[i] = {end, end};
      continue;
    }
    unread.push_back(i);
    names.push_back(KafkaName(*partitions[i]));
  }
  if (unread.empty()) return ends;
  const auto committed = admin_.EndOffsets(names, kKafkaTimeout);
  for (size_t n = 0; committed.ok() && n < unread.size(); ++n) {
    const int64_t end = (*watermarks)[unread[n]];
    if ((*committed)[n] >= 0) ends[unread[n]] = {std::min((*committed)[n], end), end};
  }
  return ends;
}

dispatch::Partitions LagMeter::Measure() {
  dispatch::Partitions partitions;
  for (const auto& state : lanes_.States()) partitions.push_back(state.partition);
  const int64_t asked_wall_ns = clock_.WallNs();
  const absl::StatusOr<std::vector<Ends>> ends = AskEnds(partitions);
  const int64_t now_ns = clock_.NowNs();
  const int64_t wall_ns = absl::GetCurrentTimeNanos();

  const MutexLock lock(mutex_);
  // After a pause of the whole process, nothing has yet had the chance to move.
  const bool was_paused = now_ns - std::exchange(tried_ns_, now_ns) > kStuckNs / 2;
  if (ends.ok()) measured_ns_ = now_ns;
  absl::flat_hash_map<const dispatch::Partition*, Gauge> gauges;
  const Troubles before = std::exchange(troubles_, {});
  dispatch::Partitions stuck;
  for (size_t i = 0; i < partitions.size(); ++i) {
    const auto [committed, end] = ends.ok() ? (*ends)[i] : Ends();
    if (end >= 0) lanes_.Of(*partitions[i]).NoteEnd(*partitions[i], committed, end, asked_wall_ns);
    const std::optional<dispatch::PartitionState> state = lanes_.StateOf(*partitions[i]);
    if (!state) continue;
    Gauge& gauge = gauges[partitions[i]] = gauges_[partitions[i]];
    const bool moved =
        std::exchange(gauge.next_offset, state->head.next_offset) != state->head.next_offset;
    if (end >= 0) gauge.lag.records = std::max<int64_t>(end - state->head.next_offset, 0);
    const bool caught_up = end >= 0 && gauge.lag.records == 0;
    if (caught_up) gauge.caught_up_ns = now_ns;
    const bool read_all = end >= 0 && state->head.next_offset >= committed;
    if (read_all || moved || was_paused) gauge.well_ns = now_ns;
    if (end >= 0) {
      const int64_t open_offset = committed < end ? committed : -1;
      if (std::exchange(gauge.open_offset, open_offset) != open_offset) gauge.open_ns = now_ns;
    }

    // The age of the last record read, which on a quiet partition would be far too much: what is
    // unread is no older than the last time that nothing was.
    const int64_t open_for_ns = gauge.open_offset >= 0 ? now_ns - gauge.open_ns : 0;
    int64_t behind_ns = state->last_time_ns > 0 ? wall_ns - state->last_time_ns
                                                : std::max(now_ns - gauge.well_ns, open_for_ns);
    if (gauge.caught_up_ns > 0) behind_ns = std::min(behind_ns, now_ns - gauge.caught_up_ns);
    gauge.lag.seconds = gauge.lag.records > 0 ? Seconds(behind_ns) : 0;
    if (now_ns - gauge.well_ns > kStuckNs) {
      troubles_[state->partition->topic->name()] = {
          Trouble::kStalled,
          absl::StrCat("the gateway cannot read ", state->partition->key, " from Kafka")};
      if (end >= 0 && now_ns - gauge.reported_ns > kStuckNs) {
        gauge.reported_ns = now_ns;
        stuck.push_back(state->partition);
      }
    } else if (open_for_ns > max_lag_ns_) {
      troubles_.try_emplace(state->partition->topic->name(), Trouble::kOpenTransaction,
                            HeldBackMessage(*state->partition, gauge.open_offset));
    }
  }
  for (const auto& [topic, trouble] : troubles_) {
    LOG_IF(WARNING, trouble.reason == Trouble::kOpenTransaction && !before.contains(topic))
        << trouble.message;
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
