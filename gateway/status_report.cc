#include "gateway/status_report.h"

#include "absl/strings/str_cat.h"

namespace tickgate::gateway {

void ReportTopics(const Backend& backend, const LagMeter& lag, v1::GetStatusResponse& status) {
  const TopologyRef topology = backend.cluster.topology();
  for (const auto& [name, served] : topology->topics) {
    v1::TopicStatus& topic = *status.add_topics();
    topic.set_name(name);
    topic.set_kind(static_cast<v1::Kind>(served.topic->kind()));
    topic.set_partition_count(static_cast<int32_t>(served.partitions.size()));
    for (const auto& [reason, count] : served.topic->rules.BadRecords()) {
      (*topic.mutable_bad_records())[reason] = count;
    }
    for (const auto& [rule, count] : served.topic->rules.Violations()) {
      (*topic.mutable_violations())[rule] = count;
    }
    topic.set_records_unchecked(served.topic->rules.unchecked());
    for (const auto& [reason, example] : served.topic->rules.Examples()) {
      v1::FaultExample& out = *topic.add_examples();
      out.set_reason(reason);
      out.set_key(example.key);
      out.set_partition(example.partition);
      out.set_offset(example.offset);
      out.set_error(example.error);
      out.set_seen_ns(example.seen_ns);
    }
    for (const dispatch::Partition* partition : served.partitions) {
      const LagMeter::Lag behind = lag.Of(*partition);
      const std::optional<dispatch::PartitionState> state = backend.lanes.StateOf(*partition);
      if (!state) continue;
      topic.set_last_record_time_ns(std::max(topic.last_record_time_ns(), state->arrived_ns));
      v1::PartitionStatus& out = *topic.add_partitions();
      out.set_partition(partition->number);
      out.set_next_offset(state->head.next_offset);
      out.set_lag_records(std::max(behind.records, state->restore_end - state->head.next_offset));
      out.set_lag_seconds(behind.seconds);
      out.set_records(state->records);
      out.set_rows(state->rows);
      out.set_restoring(state->restoring());
    }
  }
}

void ReportProblems(const Backend& backend, v1::GetStatusResponse& status) {
  constexpr int kMaxProblems = 1'000;
  // With Kafka gone every topic is stalled, and `kafka_up` says that once.
  Troubles troubles = backend.cluster.health().ok() ? backend.troubles() : Troubles();
  const TopologyRef topology = backend.cluster.topology();
  for (const auto& [name, withheld] : topology->withheld) troubles[name] = withheld.trouble;
  for (const auto& [name, trouble] : troubles) {
    if (status.problems_size() == kMaxProblems) break;
    v1::TopicProblem& problem = *status.add_problems();
    problem.set_topic(name);
    problem.set_reason(trouble.reason);
    problem.set_message(trouble.message);
  }
}

void ReportLanes(dispatch::Lanes& lanes, std::span<const dispatch::Shards::Stats> stats,
                 v1::GetStatusResponse& status) {
  for (size_t i = 0; i < stats.size(); ++i) {
    v1::LaneStatus& lane = *status.add_lanes();
    lane.set_name(i + 1 == stats.size() ? "bulk" : absl::StrCat("ticks-", i));
    lane.set_queued_batches(stats[i].queued_batches);
    const dispatch::Lane::Stats own_stats = lanes.all()[i].stats();
    lane.set_ring_bytes(own_stats.ring_bytes);
    lane.set_longest_hold_seconds(static_cast<double>(own_stats.longest_hold_ns) / 1e9);
    lane.set_release_seconds(static_cast<double>(stats[i].release_ns) / 1e9);
    // Shards of the same number are reported as one.
    int index = 0;
    for (const dispatch::Shards::ShardStats& own : stats[i].shards) {
      v1::ShardStatus& shard = i == 0 ? *status.add_shards() : *status.mutable_shards(index++);
      shard.set_records(shard.records() + own.records);
      shard.set_busy_seconds(shard.busy_seconds() + (static_cast<double>(own.busy_ns) / 1e9));
      shard.set_queued_batches(shard.queued_batches() + own.queued_batches);
    }
  }
}

void ReportResources(const dispatch::Resources& resources, v1::Totals& totals) {
  totals.set_updates_conflated(resources.updates_conflated);
  totals.set_gaps(resources.gaps);
  totals.set_overflows(resources.overflows);
  totals.set_buffered_bytes(resources.buffered_bytes.used());
  totals.set_buffered_bytes_limit(resources.buffered_bytes.limit());
  totals.set_rows(resources.rows.used());
  totals.set_row_bytes(resources.row_bytes.used());
  totals.set_rows_evicted(resources.rows_evicted);
  totals.set_replay_records_scanned(resources.records_scanned);
}

}  // namespace tickgate::gateway
