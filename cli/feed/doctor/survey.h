// What the doctor observes of a cluster.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/feed/cluster.h"
#include "cli/feed/doctor/sample.h"
#include "gateway/config/options.h"
#include "kafka/admin.h"

namespace tickgate::cli::doctor {

struct TopicSurvey {
  kafka::TopicInfo info;
  double records_per_second = 0;
  std::vector<int64_t> held;    // The offsets that each partition spans.
  std::vector<int32_t> unread;  // Partitions that could not be asked, or sampled in time.
  Sample sample;
  market::Kind kind = market::Kind::kFields;
  std::string cleanup_policy;  // Empty if it could not be read.
  // Producers place a record by its key's bytes, which the sample may have only unwrapped.
  bool has_plain_keys = true;
};

struct PartitionLag {
  kafka::TopicPartition partition;
  std::string member_id;       // Empty if nobody owns it.
  std::optional<int64_t> lag;  // Absent if nothing is committed.
};

struct GroupSurvey {
  std::string name;
  kafka::GroupInfo info;
  std::vector<PartitionLag> partitions;  // Those that it owns or has committed.
};

struct Survey {
  int brokers = 0;
  std::vector<std::string> missing_topics;
  std::vector<TopicSurvey> topics;
  std::optional<GroupSurvey> group;
  absl::Duration time_skew;            // How far a gateway lets Kafka times step back.
  std::vector<std::string> unchecked;  // What could not be looked into, and why.
};

struct SurveyOptions {
  kafka::ClientConfig kafka;
  TopicSelection topics;
  std::string group;
  int64_t sample = 1000;                     // The last records of each partition.
  absl::Duration window = absl::Seconds(3);  // Over which rates are measured.
  gateway::Options gateway;                  // For its ways of reading payloads, and its time_skew.
};

// Joins no group and writes nothing.
absl::StatusOr<Survey> TakeSurvey(const SurveyOptions& options);

}  // namespace tickgate::cli::doctor
