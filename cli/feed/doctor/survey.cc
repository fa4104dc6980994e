#include "cli/feed/doctor/survey.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/feed/doctor/ranges.h"
#include "cli/feed/doctor/time_probes.h"
#include "gateway/registry/intake_reader.h"
#include "gateway/registry/schema_registry.h"
#include "kafka/reader.h"

namespace tickgate::cli::doctor {
namespace {

void ReadPolicies(kafka::Admin& admin, Survey& survey) {
  absl::Status failure;
  int64_t failures = 0;
  for (TopicSurvey& topic : survey.topics) {
    // Once the brokers have not answered, each further topic would wait as long.
    const absl::StatusOr<std::string> policy =
        absl::IsUnavailable(failure)
            ? failure
            : admin.TopicSetting(topic.info.name, "cleanup.policy", kRequestTimeout);
    topic.cleanup_policy = policy.value_or("");
    if (policy.ok()) continue;
    failure = policy.status();
    ++failures;
  }
  if (failures == 0) return;
  survey.unchecked.push_back(absl::StrCat("compaction was not checked for ",
                                          Counted(failures, "topic"), ": ", failure.message()));
}

absl::Status SurveyTopics(const SurveyOptions& options, const Cluster& cluster, Survey& survey) {
  const std::vector<kafka::TopicInfo> infos = options.topics.Of(cluster);
  const std::vector<kafka::TopicPartition> partitions = PartitionsOf(infos);
  const auto begins = cluster.admin->BeginOffsets(partitions, kRequestTimeout);
  if (!begins.ok()) return begins.status();
  const absl::Time start = absl::Now();
  const auto ends = cluster.admin->EndOffsets(partitions, kRequestTimeout);
  if (!ends.ok()) return ends.status();

  gateway::Options gateway = options.gateway;
  const auto registry = gateway::SchemaRegistry::ConnectFor(gateway);
  std::vector<TopicSurvey>& topics = survey.topics;
  std::deque<Sampler> samplers;
  // These three are in the order of `partitions`.
  std::vector<size_t> topic_of;
  std::vector<Range> tails;
  std::vector<Range> logs;  // Empty where the tail is all of it.
  for (const kafka::TopicInfo& info : infos) {
    const market::TopicSettings settings = gateway.SettingsOf(info.name);
    samplers.emplace_back(info.name, settings);
    TopicSurvey& topic = topics.emplace_back(info);
    topic.kind = settings.kind;
    topic.has_plain_keys = settings.key_member.empty() && registry == nullptr;
    for (int32_t partition = 0; partition < info.partitions; ++partition) {
      const int64_t begin = (*begins)[tails.size()];
      const int64_t end = begin < 0 ? begin : (*ends)[tails.size()];
      const int64_t held = std::max<int64_t>(end - begin, 0);
      topic.held.push_back(held);
      topic_of.push_back(topics.size() - 1);
      tails.push_back({{info.name, partition}, end - std::min(held, options.sample), end});
      logs.push_back({{info.name, partition}, held > options.sample ? begin : end, end});
    }
  }

  auto reader = kafka::Reader::Create(
      options.kafka, {.client_id = "tickgate-doctor", .fetch_wait = absl::Milliseconds(20)});
  if (!reader.ok()) return reader.status();
  const TimeProbes probes = ProbeTimes(logs, *cluster.admin, **reader);
  if (!probes.status.ok()) {
    survey.unchecked.push_back(
        absl::StrCat("not all older records' times were checked: ", probes.status.message()));
  }
  for (size_t i = 0; i < tails.size(); ++i) {
    for (const auto& [offset, time_ns] : probes.times_ns[i]) {
      if (offset >= tails[i].next) break;
      samplers[topic_of[i]].AddStamp(partitions[i].partition, {offset, time_ns});
    }
  }
  reader = gateway::WithIntake(std::move(reader), gateway);
  absl::Status status = ReadRanges(**reader, tails, [&](size_t i, const kafka::Record& record) {
    samplers[topic_of[i]].Add(partitions[i].partition, record);
  });
  if (!status.ok()) return status;
  if (registry != nullptr) {
    for (auto& [topic, holdup] : registry->Holdups()) survey.unchecked.push_back(std::move(holdup));
  }

  if (!topics.empty()) absl::SleepFor(start + options.window - absl::Now());
  const auto later = cluster.admin->EndOffsets(partitions, kRequestTimeout);
  if (!later.ok()) return later.status();
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
  for (size_t i = 0; i < tails.size(); ++i) {
    const Range& tail = tails[i];
    TopicSurvey& topic = topics[topic_of[i]];
    if (!tail.done()) topic.unread.push_back(tail.partition.partition);
    if (tail.end >= 0 && (*later)[i] > tail.end) {
      topic.records_per_second += static_cast<double>((*later)[i] - tail.end) / seconds;
    }
  }
  for (size_t i = 0; i < topics.size(); ++i) topics[i].sample = samplers[i].Take();
  return absl::OkStatus();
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
  Survey survey{.brokers = cluster->info.brokers,
                .missing_topics = options.topics.MissingFrom(*cluster),
                .time_skew = options.gateway.time_skew};
  if (absl::Status status = SurveyTopics(options, *cluster, survey); !status.ok()) return status;
  ReadPolicies(*cluster->admin, survey);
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
