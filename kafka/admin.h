#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/client_config.h"
#include "kafka/record.h"

namespace tickgate::kafka {

struct TopicInfo {
  std::string name;
  std::string id;  // Changes when the topic is recreated. Empty if the broker has none.
  int32_t partitions = 0;
  int32_t replication = 0;
};

struct ClusterInfo {
  int brokers = 0;
  std::vector<TopicInfo> topics;  // By name, without Kafka's internal ones.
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
  // One whose OffsetsAt, TopicSetting and DescribeGroup are Unimplemented, as that broker lacks
  // them or would answer wrongly.
  static absl::StatusOr<std::unique_ptr<Admin>> CreateForEmbeddedBroker(const ClientConfig& config);
  virtual ~Admin() = default;

  virtual absl::StatusOr<ClusterInfo> DescribeCluster(absl::Duration timeout) = 0;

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
  // The first offset whose time is `time` or later, or kNone.
  static constexpr int64_t kNone = -1;
  virtual absl::StatusOr<std::vector<int64_t>> OffsetsAt(std::span<const TopicPartition> asked,
                                                         absl::Time time,
                                                         absl::Duration timeout) = 0;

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
