#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "dispatch/topics/catalog.h"
#include "kafka/reader.h"

namespace tickgate::gateway {

// Why a topic is not served, or not whole.
struct Trouble {
  // The reasons, which are also a metric's labels. The first three keep a topic from being served.
  static constexpr std::string_view kDenied = "denied";
  static constexpr std::string_view kDeleted = "deleted";
  static constexpr std::string_view kMaxPartitions = "max_partitions";
  static constexpr std::string_view kOpenTransaction = "open_transaction";
  static constexpr std::string_view kSchemaRegistry = "schema_registry";
  static constexpr std::string_view kStalled = "stalled";

  std::string_view reason;
  std::string message;  // For people. It names no other topic.

  bool operator==(const Trouble&) const = default;
};
using Troubles = std::map<std::string, Trouble, std::less<>>;  // By topic.

inline std::string DeletedMessage(std::string_view topic) {
  return absl::StrCat("topic ", topic,
                      " has been deleted, or the gateway has lost access to it in Kafka");
}

inline std::string HeldBackMessage(const dispatch::Partition& partition, int64_t offset) {
  return absl::StrCat("an open transaction holds back ", partition.key, " from offset ", offset,
                      " on; its producer must commit or abort it, or it must time out");
}

struct ServedTopic {
  const dispatch::Topic* topic = nullptr;
  std::string id;
  dispatch::Partitions partitions;
  absl::Time changed = absl::InfinitePast();  // When it appeared or grew, unless before our start.
  // When it was first seen, on the wall clock. It changes only if the topic is recreated.
  int64_t seen_ns = 0;
  // The last time that it was known to be out of reach or not to exist. Zero if it never was.
  int64_t served_since_ns = 0;
  bool recreated = false;  // Another of its name was seen before.

  bool operator==(const ServedTopic&) const = default;
};

// One that --topics selects and that is not served.
struct WithheldTopic {
  bool deleted() const { return trouble.reason == Trouble::kDeleted; }

  Trouble trouble;
  int64_t seen_ns = 0;  // As in ServedTopic. Zero if it has always been hidden.

  bool operator==(const WithheldTopic&) const = default;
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
  // Null too for one that is deleted.
  const WithheldTopic* FindWithheld(std::string_view name) const {
    const auto found = withheld.find(name);
    return found == withheld.end() || found->second.deleted() ? nullptr : &found->second;
  }
  // For a topic that was served once.
  std::string WhyNotServed(std::string_view name) const {
    const WithheldTopic* found = FindWithheld(name);
    return found != nullptr ? found->trouble.message : DeletedMessage(name);
  }

  bool operator==(const Topology&) const = default;

  std::map<std::string, ServedTopic, std::less<>> topics;
  std::map<std::string, WithheldTopic, std::less<>> withheld;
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
