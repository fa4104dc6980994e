#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/client_config.h"
#include "kafka/record.h"

namespace tickgate::kafka {

enum class TopicAccess : uint8_t {
  kReadable,    // Or the broker does not say, as before Kafka 2.3.
  kUnreadable,  // It may only be described.
  kHidden,      // It may not be described, and perhaps does not exist. Only its name is set.
};

struct TopicInfo {
  std::string name;
  std::string id;  // Changes when the topic is recreated. Empty if the broker has none.
  int32_t partitions = 0;
  int32_t replication = 0;
  TopicAccess access = TopicAccess::kReadable;

  bool operator==(const TopicInfo&) const = default;
};

struct TopicQuery {
  // Chooses among all topics. Listing them costs as much as the cluster is large, so leave it
  // empty where names will do.
  std::function<bool(std::string_view name)> listed;
  // Only these can be found hidden. One that does not exist is left out.
  std::vector<std::string> named;
};

struct ClusterInfo {
  int brokers = 0;                // Like `unrelated`, it is set only by a query that lists.
  std::vector<TopicInfo> topics;  // By name, without Kafka's internal ones.
  int64_t unrelated = 0;          // Topics that were listed and not chosen, plus their partitions.
};

struct NewTopic {
  std::string name;
  int32_t partitions = 1;
  int32_t replication = 1;
  std::map<std::string, std::string> settings;
};

struct MemberInfo {
  std::string member_id;
  std::string client_id;
  std::string host;
  std::vector<TopicPartition> partitions;
};

struct GroupInfo {
  std::string state;  // As Kafka spells it: "Stable", "Empty" and so on.
  std::vector<MemberInfo> members;
};

// Asks the brokers, never a cache, on a connection that does no fetching. Thread-safe. Each call
// blocks for at most its time-out; an error is one line that names the brokers and the cause.
class Admin {
 public:
  static absl::StatusOr<std::unique_ptr<Admin>> Create(const ClientConfig& config);
  // One that finds offsets by time by bisection, and knows only the setting cleanup.policy. Its
  // DescribeGroup is Unimplemented.
  static absl::StatusOr<std::unique_ptr<Admin>> CreateForEmbeddedBroker(const ClientConfig& config);
  virtual ~Admin() = default;

  virtual absl::StatusOr<ClusterInfo> Describe(const TopicQuery& query, absl::Duration timeout) = 0;
  absl::StatusOr<ClusterInfo> DescribeCluster(absl::Duration timeout) {
    return Describe({.listed = [](std::string_view /*name*/) { return true; }}, timeout);
  }

  // These four answer in the order asked, with kUnknown for a partition that could not be asked.
  // They fail if none could.
  static constexpr int64_t kUnknown = -2;
  virtual absl::StatusOr<std::vector<int64_t>> BeginOffsets(std::span<const TopicPartition> asked,
                                                            absl::Duration timeout) = 0;
  // Where a reader of committed records ends.
  virtual absl::StatusOr<std::vector<int64_t>> EndOffsets(std::span<const TopicPartition> asked,
                                                          absl::Duration timeout) = 0;
  // The same, but past open transactions too.
  virtual absl::StatusOr<std::vector<int64_t>> HighWatermarks(std::span<const TopicPartition> asked,
                                                              absl::Duration timeout) = 0;
  // The first offset whose time is `time` or later, or kNone. Tiered storage may take seconds over
  // it, so each call has connections to itself, and delays no other.
  static constexpr int64_t kNone = -1;
  virtual absl::StatusOr<std::vector<int64_t>> OffsetsAt(std::span<const TopicPartition> asked,
                                                         absl::Time time,
                                                         absl::Duration timeout) = 0;
  // Likewise, the latest time of any record in milliseconds, or kNone if no record has one.
  virtual absl::StatusOr<std::vector<int64_t>> LatestTimes(
      std::span<const TopicPartition> /*asked*/, absl::Duration /*timeout*/) {
    return absl::UnimplementedError("this broker does not know its latest times");
  }
  // Makes these two fail soon, now and from now on.
  virtual void CancelLookUps() {}

  // AlreadyExists if it does.
  virtual absl::Status CreateTopic(const NewTopic& topic, absl::Duration timeout) = 0;
  // A setting's value, such as that of "cleanup.policy". It takes the right to describe configs.
  virtual absl::StatusOr<std::string> TopicSetting(const std::string& /*topic*/,
                                                   const std::string& /*name*/,
                                                   absl::Duration /*timeout*/) {
    return absl::UnimplementedError("this broker describes no settings");
  }
  // The state of a group that does not exist is "Dead".
  virtual absl::StatusOr<GroupInfo> DescribeGroup(const std::string& group,
                                                  absl::Duration timeout) = 0;
  virtual absl::StatusOr<std::vector<PartitionPosition>> Committed(const std::string& group,
                                                                   absl::Duration timeout) = 0;
};

}  // namespace tickgate::kafka
