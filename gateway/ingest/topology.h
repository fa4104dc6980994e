#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/time/time.h"
#include "dispatch/topics/catalog.h"
#include "kafka/reader.h"

namespace tickgate::gateway {

struct ServedTopic {
  const dispatch::Topic* topic = nullptr;
  std::string id;
  dispatch::Partitions partitions;
  absl::Time changed = absl::InfinitePast();  // When it appeared or grew, unless before our start.
  int64_t seen_ns = 0;                        // It existed at this time, on the wall clock.
};

// The topics that a gateway serves, as Kafka last described them. Immutable.
struct Topology {
  const ServedTopic* Find(std::string_view name) const {
    const auto found = topics.find(name);
    return found == topics.end() ? nullptr : &found->second;
  }
  const dispatch::Partition* Find(const kafka::TopicPartition& name) const {
    const ServedTopic* served = Find(name.topic);
    if (served == nullptr || static_cast<size_t>(name.partition) >= served->partitions.size()) {
      return nullptr;
    }
    return served->partitions[name.partition];
  }
  dispatch::Partitions AllPartitions() const {
    dispatch::Partitions all;
    for (const auto& [name, served] : topics) {
      all.insert(all.end(), served.partitions.begin(), served.partitions.end());
    }
    return all;
  }

  std::map<std::string, ServedTopic, std::less<>> topics;
};

using TopologyRef = std::shared_ptr<const Topology>;

using ReaderFactory =
    std::function<absl::StatusOr<std::unique_ptr<kafka::Reader>>(const kafka::Reader::Options&)>;

inline kafka::TopicPartition KafkaName(const dispatch::Partition& partition) {
  return {partition.topic->name(), partition.number};
}

inline std::vector<kafka::TopicPartition> KafkaNames(const dispatch::Partitions& partitions) {
  std::vector<kafka::TopicPartition> names;
  names.reserve(partitions.size());
  for (const dispatch::Partition* partition : partitions) names.push_back(KafkaName(*partition));
  return names;
}

// Takes "topic/partition" in the one spelling that a gateway gives it.
inline std::optional<kafka::TopicPartition> ParsePartitionKey(std::string_view key) {
  const size_t slash = key.rfind('/');
  int32_t number = 0;
  if (slash == std::string_view::npos || slash == 0 ||
      !absl::SimpleAtoi(key.substr(slash + 1), &number) || number < 0 ||
      std::to_string(number) != key.substr(slash + 1)) {
    return std::nullopt;
  }
  return kafka::TopicPartition{std::string(key.substr(0, slash)), number};
}

}  // namespace tickgate::gateway
