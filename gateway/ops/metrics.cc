// Names every metric. They are made from the status at each scrape, so the hot path has no metrics
// code, and the series of a partition that has moved away simply stop.
#include "gateway/ops/metrics.h"

#include <limits>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"

namespace tickgate::gateway {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

// Builds families one after another: a series joins the family that was started last.
class Exposition {
 public:
  Exposition& Counter(const char* name, const char* help) {
    return Start(name, help, prometheus::MetricType::Counter);
  }
  Exposition& Gauge(const char* name, const char* help) {
    return Start(name, help, prometheus::MetricType::Gauge);
  }

  void Add(double value, Labels labels = {}) {
    prometheus::ClientMetric& series = families_.back().metric.emplace_back();
    series.label = std::move(labels);
    series.counter.value = series.gauge.value = value;
  }

  // A series for each key of `counts`, which becomes the label `name`.
  void AddEach(const google::protobuf::Map<std::string, int64_t>& counts, const char* name,
               Labels labels = {}) {
    labels.push_back({name, ""});
    for (const auto& [key, count] : std::map<std::string, int64_t>(counts.begin(), counts.end())) {
      labels.back().value = key;
      Add(count, labels);
    }
  }

  void Histogram(const char* name, const char* help, const v1::Histogram& histogram) {
    Start(name, help, prometheus::MetricType::Histogram);
    auto& out = families_.back().metric.emplace_back().histogram;
    out.sample_sum = histogram.sum();
    for (int i = 0; i <= histogram.upper_bounds_size(); ++i) {
      if (i < histogram.counts_size()) out.sample_count += histogram.counts(i);
      out.bucket.push_back({out.sample_count, i < histogram.upper_bounds_size()
                                                  ? histogram.upper_bounds(i)
                                                  : std::numeric_limits<double>::infinity()});
    }
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  Exposition& Start(const char* name, const char* help, prometheus::MetricType type) {
    families_.push_back({name, help, type});
    return *this;
  }

  std::vector<prometheus::MetricFamily> families_;
};

void AddHealth(const v1::GetStatusResponse& status, Exposition& out) {
  out.Gauge("tickgate_build_info", "Always 1, with the version as a label.")
      .Add(1, {{"version", status.version()}});
  out.Gauge("tickgate_ready", "1 if the gateway can serve in full.").Add(status.ready());
  out.Gauge("tickgate_kafka_up", "1 if requests to Kafka succeed.").Add(status.kafka_up());
  out.Gauge("tickgate_consumer_lag_age_seconds", "Time since lag was last measured.")
      .Add(status.lag_age_seconds());
}

void AddPartitions(const v1::GetStatusResponse& status, Exposition& out) {
  const auto add = [&](auto field) {
    for (const v1::TopicStatus& topic : status.topics()) {
      for (const v1::PartitionStatus& partition : topic.partitions()) {
        out.Add((partition.*field)(),
                {{"topic", topic.name()}, {"partition", std::to_string(partition.partition())}});
      }
    }
  };
  out.Gauge("tickgate_consumer_lag_records", "Offsets from the position to the partition's end.");
  add(&v1::PartitionStatus::lag_records);
  out.Gauge("tickgate_consumer_lag_seconds", "How far behind in time; 0 when caught up.");
  add(&v1::PartitionStatus::lag_seconds);
  out.Counter("tickgate_records_consumed_total", "Records read from Kafka on the live path.");
  add(&v1::PartitionStatus::records);
}

void AddTopics(const v1::GetStatusResponse& status, Exposition& out) {
  const auto add_sum = [&](auto field) {
    for (const v1::TopicStatus& topic : status.topics()) {
      int64_t sum = 0;
      for (const v1::PartitionStatus& partition : topic.partitions()) sum += (partition.*field)();
      out.Add(sum, {{"topic", topic.name()}});
    }
  };
  out.Gauge("tickgate_topic_partitions", "Partitions of the topic, whoever owns them.");
  for (const v1::TopicStatus& topic : status.topics()) {
    out.Add(topic.partition_count(), {{"topic", topic.name()}});
  }
  out.Gauge("tickgate_last_record_timestamp_seconds",
            "When the last record of the owned partitions reached Kafka.");
  for (const v1::TopicStatus& topic : status.topics()) {
    if (topic.last_record_time_ns() == 0) continue;
    out.Add(topic.last_record_time_ns() / 1e9, {{"topic", topic.name()}});
  }
  out.Gauge("tickgate_topic_problem", "1 while the topic is not served, or is held back.");
  std::set<std::string_view> troubled;
  for (const v1::TopicProblem& problem : status.problems()) {
    troubled.insert(problem.topic());
    out.Add(1, {{"topic", problem.topic()}, {"reason", problem.reason()}});
  }
  for (const v1::TopicStatus& topic : status.topics()) {
    if (!troubled.contains(topic.name())) out.Add(0, {{"topic", topic.name()}, {"reason", "none"}});
  }
  out.Gauge("tickgate_partitions_restoring", "Owned partitions that are not yet live.");
  add_sum(&v1::PartitionStatus::restoring);
  out.Gauge("tickgate_rows", "Latest values held.");
  add_sum(&v1::PartitionStatus::rows);
  out.Counter("tickgate_bad_records_total", "Records that could not be read in full.");
  for (const v1::TopicStatus& topic : status.topics()) {
    out.AddEach(topic.bad_records(), "reason", {{"topic", topic.name()}});
  }
  out.Counter("tickgate_records_unchecked_total",
              "Records that came too fast for their payloads to be checked for faults.");
  for (const v1::TopicStatus& topic : status.topics()) {
    out.Add(topic.records_unchecked(), {{"topic", topic.name()}});
  }
  out.Counter("tickgate_rule_violations_total", "Times that a rule of the feed was seen broken.");
  for (const v1::TopicStatus& topic : status.topics()) {
    out.AddEach(topic.violations(), "rule", {{"topic", topic.name()}});
  }
}

void AddPipeline(const v1::GetStatusResponse& status, Exposition& out) {
  const auto add_shards = [&](auto field) {
    for (int i = 0; i < status.shards_size(); ++i) {
      out.Add((status.shards(i).*field)(), {{"shard", std::to_string(i)}});
    }
  };
  out.Counter("tickgate_shard_records_total", "Records handled by the shard.");
  add_shards(&v1::ShardStatus::records);
  out.Counter("tickgate_shard_busy_seconds_total", "Time that the shard has worked.");
  add_shards(&v1::ShardStatus::busy_seconds);
  out.Gauge("tickgate_shard_queued_batches", "Batches that wait for the shard.");
  add_shards(&v1::ShardStatus::queued_batches);

  const auto add_lanes = [&](auto field) {
    for (const v1::LaneStatus& lane : status.lanes()) {
      out.Add((lane.*field)(), {{"lane", lane.name()}});
    }
  };
  out.Gauge("tickgate_lane_queued_batches", "Batches read from Kafka and not yet released.");
  add_lanes(&v1::LaneStatus::queued_batches);
  out.Gauge("tickgate_lane_ring_bytes", "Recent records kept to fill short holes.");
  add_lanes(&v1::LaneStatus::ring_bytes);
  out.Counter("tickgate_lane_release_seconds_total", "Time spent handing batches to streams.");
  add_lanes(&v1::LaneStatus::release_seconds);
  out.Gauge("tickgate_lane_longest_hold_seconds",
            "The longest hold of the lane's lock in the last 30 to 60 seconds.");
  add_lanes(&v1::LaneStatus::longest_hold_seconds);

  out.Histogram("tickgate_latency_seconds", "Time of a batch from Kafka's client to gRPC.",
                status.latency_seconds());
}

void AddStreams(const v1::Totals& totals, Exposition& out) {
  out.Gauge("tickgate_streams", "Open streams.").Add(totals.streams());
  out.Gauge("tickgate_streams_behind", "Streams that are catching up.")
      .Add(totals.streams_behind());
  out.Counter("tickgate_streams_closed_total", "Streams that have ended.")
      .AddEach(totals.streams_closed(), "reason");
  out.Counter("tickgate_requests_refused_total", "Requests refused, by gRPC status code.")
      .AddEach(totals.requests_refused(), "code");
  out.Counter("tickgate_updates_sent_total", "Updates written to streams.")
      .Add(totals.updates_sent());
  out.Counter("tickgate_responses_sent_total", "Responses written to streams.")
      .Add(totals.responses_sent());
  out.Counter("tickgate_sent_bytes_total", "Bytes of those responses.").Add(totals.bytes_sent());
  out.Counter("tickgate_updates_conflated_total", "Updates replaced by a later one of their row.")
      .Add(totals.updates_conflated());
  out.Counter("tickgate_gaps_total", "GAP notices sent.").Add(totals.gaps());
  out.Counter("tickgate_outbox_overflows_total", "Times that a stream's outbox was full.")
      .Add(totals.overflows());
  out.Gauge("tickgate_buffered_bytes", "Bytes that wait in all outboxes.")
      .Add(totals.buffered_bytes());
  out.Gauge("tickgate_buffered_limit_bytes", "The limit on tickgate_buffered_bytes.")
      .Add(totals.buffered_bytes_limit());
}

void AddLateness(const v1::GetStatusResponse& status, Exposition& out) {
  double seconds = 0;
  for (const auto& stream : status.streams()) seconds = std::max(seconds, stream.late_seconds());
  out.Gauge("tickgate_stream_late_seconds", "How late the latest stream is, at least.")
      .Add(seconds);
}

void AddAccess(const v1::Totals& totals, Exposition& out) {
  out.Counter("tickgate_audit_lines_total", "Lines written to the audit log.")
      .Add(totals.audit_lines());
  out.Counter("tickgate_audit_lines_lost_total", "Lines that could not be written to it.")
      .Add(totals.audit_lines_lost());
  out.Counter("tickgate_jwt_key_failures_total", "Failed attempts to read the JWT issuer's keys.")
      .Add(totals.jwt_key_failures());
}

void AddPublishing(const v1::Totals& totals, Exposition& out) {
  out.Counter("tickgate_records_published_total", "Clients' records that Kafka has acknowledged.")
      .Add(totals.records_published());
  out.Counter("tickgate_publish_failures_total", "Publish calls that failed after writing began.")
      .Add(totals.publish_failures());
}

void AddReplays(const v1::Totals& totals, Exposition& out) {
  out.Gauge("tickgate_replay_readers", "Kafka readers in the pool for catching up.")
      .Add(totals.replay_readers());
  out.Gauge("tickgate_replay_readers_busy", "Those of them that are reading.")
      .Add(totals.replay_readers_busy());
  out.Gauge("tickgate_replays_waiting", "Streams that wait for a reader.")
      .Add(totals.replays_waiting());
  out.Counter("tickgate_replay_records_scanned_total", "Records read again for streams.")
      .Add(totals.replay_records_scanned());
}

void AddHistory(const v1::GetStatusResponse& status, Exposition& out) {
  const v1::HistoryStatus& history = status.history();
  out.Gauge("tickgate_history_bytes", "The history cache's size on disk.").Add(history.bytes());
  out.Gauge("tickgate_history_bytes_limit", "The limit on it; 0 with no cache.")
      .Add(history.bytes_limit());
  out.Counter("tickgate_history_records_served_total", "Records that requests have read from it.")
      .Add(history.records_served());
  out.Counter("tickgate_history_records_backfilled_total", "Records that it has read from Kafka.")
      .Add(history.records_backfilled());
  out.Counter("tickgate_history_failures_total", "Its files that could not be read or written.")
      .Add(history.failures());
  out.Gauge("tickgate_history_problem", "1 while it cannot store records.")
      .Add(!history.problem().empty());
  out.Gauge("tickgate_history_start_timestamp_seconds",
            "The Kafka time from which it is complete.");
  for (const v1::TopicStatus& topic : status.topics()) {
    if (topic.history_start_ns() > 0)
      out.Add(topic.history_start_ns() / 1e9, {{"topic", topic.name()}});
  }
}

void AddState(const v1::Totals& totals, Exposition& out) {
  out.Gauge("tickgate_row_bytes", "Memory of the latest values.").Add(totals.row_bytes());
  out.Gauge("tickgate_store_buffer_bytes", "Memory in the state folder's buffers and caches.")
      .Add(totals.store_buffer_bytes());
  out.Gauge("tickgate_schemas", "Schemas fetched from the registry.").Add(totals.schemas());
  out.Counter("tickgate_schema_fetch_failures_total", "Requests that the registry did not answer.")
      .Add(totals.schema_fetch_failures());
  out.Counter("tickgate_rows_evicted_total", "Rows dropped to stay within the limits.")
      .Add(totals.rows_evicted());
  out.Counter("tickgate_checkpoints_total", "Checkpoints written.").Add(totals.checkpoints());
  out.Counter("tickgate_checkpoint_failures_total", "Checkpoints that could not be written.")
      .Add(totals.checkpoint_failures());
}

void AddGroup(const v1::GetStatusResponse& status, Exposition& out) {
  const v1::GroupStatus& group = status.group();
  out.Gauge("tickgate_group_members", "Consumers in the group.").Add(group.members_size());
  out.Gauge("tickgate_group_problems", "Members that are no gateway, or have other topics.")
      .Add(group.problems_size());
  out.Counter("tickgate_rebalances_total", "Changes to the partitions that this gateway owns.")
      .Add(group.rebalances());
  out.Gauge("tickgate_relay_calls", "Open calls to other members.")
      .Add(status.totals().relay_calls());
}

void AddProcess(const v1::GetStatusResponse& status, const ProcessUsage& process, Exposition& out) {
  out.Gauge("process_start_time_seconds", "When the gateway started, since the epoch.")
      .Add(status.start_time_ns() / 1e9);
  out.Counter("process_cpu_seconds_total", "User and system CPU time.").Add(process.cpu_seconds);
  out.Gauge("process_resident_memory_bytes", "Resident memory.").Add(process.resident_bytes);
  out.Gauge("process_open_fds", "Open file descriptors.").Add(process.open_files);
  out.Gauge("process_max_fds", "The limit on them.").Add(process.max_open_files);
}

}  // namespace

std::string RenderMetrics(const v1::GetStatusResponse& status, const ProcessUsage& process) {
  Exposition out;
  AddHealth(status, out);
  AddPartitions(status, out);
  AddTopics(status, out);
  AddPipeline(status, out);
  AddStreams(status.totals(), out);
  AddLateness(status, out);
  AddAccess(status.totals(), out);
  AddPublishing(status.totals(), out);
  AddReplays(status.totals(), out);
  AddHistory(status, out);
  AddState(status.totals(), out);
  AddGroup(status, out);
  AddProcess(status, process, out);
  return out.Text();
}

}  // namespace tickgate::gateway
