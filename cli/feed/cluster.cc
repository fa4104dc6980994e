#include "cli/feed/cluster.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/terminal.h"
#include "gateway/config/topic_patterns.h"
#include "kafka/group_member.h"
#include "market/topic.h"

namespace tickgate::cli {

absl::Duration LastFlushTimeout() {
  return StopRequested() ? absl::Seconds(5) : absl::InfiniteDuration();
}

absl::StatusOr<Cluster> Cluster::Connect(const kafka::ClientConfig& config) {
  auto admin = kafka::Admin::Create(config);
  if (!admin.ok()) return admin.status();
  auto info = (*admin)->DescribeCluster(kRequestTimeout);
  if (!info.ok()) return info.status();
  return Cluster{*std::move(admin), *std::move(info)};
}

const kafka::TopicInfo* Cluster::Find(std::string_view name) const {
  const auto found = std::ranges::find(info.topics, name, &kafka::TopicInfo::name);
  return found == info.topics.end() ? nullptr : &*found;
}

void TopicSelection::AddFlagTo(CLI::App& command) {
  AddFlag(command, "--topics", "PATTERN,...", &patterns_,
          "Topic names, in which * stands for any text");
}

bool TopicSelection::Has(std::string_view topic) const {
  return std::ranges::any_of(SplitList(patterns_), [topic](const std::string& pattern) {
    return kafka::MatchesPattern(gateway::FullTopicPattern(pattern), topic);
  });
}

std::vector<kafka::TopicInfo> TopicSelection::Of(const Cluster& cluster) const {
  std::vector<kafka::TopicInfo> topics;
  std::ranges::copy_if(cluster.info.topics, std::back_inserter(topics),
                       [this](const kafka::TopicInfo& topic) { return Has(topic.name); });
  return topics;
}

std::vector<std::string> TopicSelection::MissingFrom(const Cluster& cluster) const {
  std::vector<std::string> missing;
  for (const std::string_view name : market::StandardTopics()) {
    if (Has(name) && cluster.Find(name) == nullptr) missing.emplace_back(name);
  }
  return missing;
}

std::vector<kafka::TopicPartition> PartitionsOf(std::span<const kafka::TopicInfo> topics) {
  std::vector<kafka::TopicPartition> partitions;
  for (const kafka::TopicInfo& topic : topics) {
    for (int32_t i = 0; i < topic.partitions; ++i) partitions.push_back({topic.name, i});
  }
  return partitions;
}

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(WithCommas(count), " ", noun, count == 1 ? "" : "s");
}

}  // namespace tickgate::cli
