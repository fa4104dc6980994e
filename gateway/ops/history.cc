#include "gateway/ops/history.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tickgate::gateway {
namespace {

std::string Array(const auto& values) { return absl::StrCat("[", absl::StrJoin(values, ","), "]"); }

}  // namespace

void History::Rate::Update(double new_count, double seconds) {
  // A partition's count starts again when it moves away and back.
  const bool continues = count >= 0 && new_count >= count && seconds > 0;
  per_second = continues ? (new_count - count) / seconds : 0;
  count = new_count;
}

void History::Add(const v1::GetStatusResponse& status, const ProcessUsage& process,
                  absl::Duration elapsed) {
  const double seconds = absl::ToDoubleSeconds(elapsed);
  std::map<std::string, Topic> topics;
  for (const v1::TopicStatus& topic : status.topics()) {
    topics[topic.name()] = Advance(std::move(topics_[topic.name()]), topic, seconds);
  }
  topics_ = std::move(topics);

  shards_.resize(status.shards_size());
  for (int i = 0; i < status.shards_size(); ++i) {
    shards_[i].records.Update(status.shards(i).records(), seconds);
    shards_[i].busy.Update(status.shards(i).busy_seconds(), seconds);
  }
  updates_.Update(status.totals().updates_sent(), seconds);
  cpu_.Update(process.cpu_seconds, seconds);
  Append(updates_rate_, updates_.per_second);
  Append(streams_, status.totals().streams());
  Append(cpu_cores_, cpu_.per_second);
  Append(resident_bytes_, process.resident_bytes);
  started_ = true;
}

History::Topic History::Advance(Topic topic, const v1::TopicStatus& status, double seconds) const {
  std::map<int32_t, Rate> before = std::exchange(topic.partitions, {});
  double records_per_second = 0;
  int64_t lag_records = 0;
  for (const v1::PartitionStatus& partition : status.partitions()) {
    Rate& rate = topic.partitions[partition.partition()] = before[partition.partition()];
    rate.Update(partition.records(), seconds);
    records_per_second += rate.per_second;
    lag_records += partition.lag_records();
  }
  Append(topic.rate, records_per_second);
  Append(topic.lag_records, lag_records);
  return topic;
}

void History::Append(Series& series, double value) const {
  if (!started_) return;
  if (series.size() == kSamples) series.pop_front();
  series.push_back(value);
}

std::string History::Json(const v1::GetStatusResponse& status) const {
  const Topic unseen;
  std::vector<std::string> topics;
  for (const v1::TopicStatus& wanted : status.topics()) {
    const auto found = topics_.find(wanted.name());
    const Topic& topic = found == topics_.end() ? unseen : found->second;
    std::vector<double> partition_rates;
    for (const v1::PartitionStatus& partition : wanted.partitions()) {
      const auto rate = topic.partitions.find(partition.partition());
      partition_rates.push_back(rate == topic.partitions.end() ? 0 : rate->second.per_second);
    }
    topics.push_back(absl::StrFormat(R"({"rate":%s,"lag_records":%s,"partition_rates":%s})",
                                     Array(topic.rate), Array(topic.lag_records),
                                     Array(partition_rates)));
  }
  std::vector<std::string> shards;
  for (const Shard& shard : shards_) {
    shards.push_back(absl::StrFormat(R"({"rate":%g,"busy":%g})", shard.records.per_second,
                                     shard.busy.per_second));
  }
  return absl::StrFormat(R"({"interval_seconds":%g,"samples":%d,"topics":%s,"shards":%s,)"
                         R"("updates_rate":%s,"streams":%s,"cpu_cores":%s,"resident_bytes":%s})",
                         absl::ToDoubleSeconds(kInterval), kSamples, Array(topics), Array(shards),
                         Array(updates_rate_), Array(streams_), Array(cpu_cores_),
                         Array(resident_bytes_));
}

}  // namespace tickgate::gateway
