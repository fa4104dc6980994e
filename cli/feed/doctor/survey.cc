#include "cli/feed/doctor/survey.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "absl/time/clock.h"
#include "kafka/reader.h"

namespace tickgate::cli::doctor {
namespace {

// The part of one partition that is sampled.
struct Range {
  size_t topic = 0;
  kafka::TopicPartition partition;
  int64_t next = 0;
  int64_t end = 0;

  bool done() const { return end >= 0 && next >= end; }
};

// Hands each range's records to its topic's Sampler. A range's tag is its index.
class RangeSink final : public kafka::Reader::Sink {
 public:
  RangeSink(std::vector<Range>& ranges, std::deque<Sampler>& samplers)
      : ranges_(ranges), samplers_(samplers) {}

  bool OnRecord(uint32_t tag, const kafka::Record& record) override {
    const Range& range = ranges_[tag];
    if (record.offset < range.end) samplers_[range.topic].Add(range.partition.partition, record);
    OnEnd(tag, record.offset + 1);
    return finished.empty();
  }
  void OnEnd(uint32_t tag, int64_t next_offset) override {
    Range& range = ranges_[tag];
    if (range.done()) return;
    range.next = next_offset;
    last_progress = absl::Now();
    if (range.done()) finished.push_back(range.partition);
  }
  // Retention has taken the range since it was chosen, so there is nothing to sample.
  void OnOutOfRange(uint32_t tag) override { OnEnd(tag, ranges_[tag].end); }
  void OnTruncated(uint32_t tag, int64_t /*end_offset*/) override { OnOutOfRange(tag); }

  std::vector<kafka::TopicPartition> finished;
  absl::Time last_progress = absl::Now();

 private:
  std::vector<Range>& ranges_;
  std::deque<Sampler>& samplers_;
};

// Gives up on the ranges that are left when none of them moves any more.
absl::Status Read(const kafka::ClientConfig& config, std::vector<Range>& ranges,
                  std::deque<Sampler>& samplers) {
  const auto reader = kafka::Reader::Create(
      config, {.client_id = "tickgate-doctor", .fetch_wait = absl::Milliseconds(20)});
  if (!reader.ok()) return reader.status();
  std::vector<kafka::Reader::Assignment> assignments;
  for (uint32_t tag = 0; tag < ranges.size(); ++tag) {
    const Range& range = ranges[tag];
    if (range.next < range.end) assignments.push_back({range.partition, {range.next}, tag});
  }
  if (absl::Status status = (*reader)->Assign(assignments); !status.ok()) return status;
  RangeSink sink(ranges, samplers);
  for (size_t left = assignments.size();
       left > 0 && absl::Now() < sink.last_progress + kRequestTimeout;) {
    (*reader)->Poll(absl::Milliseconds(200), sink);
    if (sink.finished.empty()) continue;
    left -= sink.finished.size();
    (*reader)->Unassign(std::exchange(sink.finished, {}));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<TopicSurvey>> SurveyTopics(const SurveyOptions& options,
                                                      const Cluster& cluster) {
  const std::vector<kafka::TopicInfo> infos = options.topics.Of(cluster);
  const std::vector<kafka::TopicPartition> partitions = PartitionsOf(infos);
  const auto begins = cluster.admin->BeginOffsets(partitions, kRequestTimeout);
  if (!begins.ok()) return begins.status();
  const absl::Time start = absl::Now();
  const auto ends = cluster.admin->EndOffsets(partitions, kRequestTimeout);
  if (!ends.ok()) return ends.status();

  std::vector<TopicSurvey> topics;
  std::deque<Sampler> samplers;
  std::vector<Range> ranges;  // In the order of `partitions`.
  for (const kafka::TopicInfo& info : infos) {
    const auto set = options.gateway.topic_settings.find(info.name);
    samplers.emplace_back(info.name, set != options.gateway.topic_settings.end()
                                         ? set->second
                                         : market::DefaultSettings(info.name));
    TopicSurvey& topic = topics.emplace_back(info);
    for (int32_t partition = 0; partition < info.partitions; ++partition) {
      const int64_t begin = (*begins)[ranges.size()];
      const int64_t end = begin < 0 ? begin : (*ends)[ranges.size()];
      const int64_t held = std::max<int64_t>(end - begin, 0);
      topic.held.push_back(held);
      ranges.push_back(
          {topics.size() - 1, {info.name, partition}, end - std::min(held, options.sample), end});
    }
  }
  if (absl::Status status = Read(options.kafka, ranges, samplers); !status.ok()) return status;

  if (!topics.empty()) absl::SleepFor(start + options.window - absl::Now());
  const auto later = cluster.admin->EndOffsets(partitions, kRequestTimeout);
  if (!later.ok()) return later.status();
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
  for (size_t i = 0; i < ranges.size(); ++i) {
    const Range& range = ranges[i];
    TopicSurvey& topic = topics[range.topic];
    if (!range.done()) topic.unread.push_back(range.partition.partition);
    if (range.end >= 0 && (*later)[i] > range.end) {
      topic.records_per_second += static_cast<double>((*later)[i] - range.end) / seconds;
    }
  }
  for (size_t i = 0; i < topics.size(); ++i) topics[i].sample = samplers[i].Take();
  return topics;
}

absl::StatusOr<GroupSurvey> SurveyGroup(const std::string& name, kafka::Admin& admin) {
  auto info = admin.DescribeGroup(name, kRequestTimeout);
  if (!info.ok()) return info.status();
  const auto committed = admin.Committed(name, kRequestTimeout);
  if (!committed.ok()) return committed.status();
  std::vector<kafka::TopicPartition> asked;
  for (const kafka::PartitionPosition& commit : *committed) asked.push_back(commit.partition);
  const auto ends = admin.EndOffsets(asked, kRequestTimeout);
  if (!ends.ok()) return ends.status();

  std::map<kafka::TopicPartition, PartitionLag> partitions;
  for (size_t i = 0; i < asked.size(); ++i) {
    PartitionLag& entry = partitions[asked[i]];
    const int64_t end = (*ends)[i];
    if (end >= 0) entry.lag = std::max<int64_t>(end - (*committed)[i].position.next_offset, 0);
  }
  for (const kafka::MemberInfo& member : info->members) {
    for (const auto& partition : member.partitions) {
      partitions[partition].member_id = member.member_id;
    }
  }
  GroupSurvey group{name, *std::move(info)};
  for (const auto& [partition, entry] : partitions) {
    group.partitions.push_back({partition, entry.member_id, entry.lag});
  }
  return group;
}

}  // namespace

absl::StatusOr<Survey> TakeSurvey(const SurveyOptions& options) {
  const auto cluster = Cluster::Connect(options.kafka);
  if (!cluster.ok()) return cluster.status();
  auto topics = SurveyTopics(options, *cluster);
  if (!topics.ok()) return topics.status();
  Survey survey{cluster->info.brokers, options.topics.MissingFrom(*cluster), *std::move(topics)};
  if (survey.topics.empty() && survey.missing_topics.empty()) {
    return absl::NotFoundError("no topic at " + options.kafka.brokers + " matches --topics");
  }
  if (!options.group.empty()) {
    auto group = SurveyGroup(options.group, *cluster->admin);
    if (!group.ok()) return group.status();
    survey.group = *std::move(group);
  }
  return survey;
}

}  // namespace tickgate::cli::doctor
