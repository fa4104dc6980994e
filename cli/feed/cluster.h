// What the feed's commands know of a cluster before they start.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/command.h"
#include "kafka/admin.h"

namespace tickgate::cli {

inline constexpr absl::Duration kRequestTimeout = absl::Seconds(10);

// Short once a stop is requested. Otherwise endless, as each record has its own time-out.
absl::Duration LastFlushTimeout();

struct Cluster {
  static absl::StatusOr<Cluster> Connect(const kafka::ClientConfig& config);

  // By its exact name, or null.
  const kafka::TopicInfo* Find(std::string_view name) const;

  std::unique_ptr<kafka::Admin> admin;
  kafka::ClusterInfo info;
};

// The topics that a --topics flag selects: those of the feed, unless it is given.
class TopicSelection {
 public:
  // This object must outlive the command.
  void AddFlagTo(CLI::App& command);

  bool Has(std::string_view topic) const;
  std::vector<kafka::TopicInfo> Of(const Cluster& cluster) const;
  // The selected standard topics that the cluster lacks.
  std::vector<std::string> MissingFrom(const Cluster& cluster) const;

 private:
  std::string patterns_ = "market_data.*,signals.*";
};

// Topic by topic, in order.
std::vector<kafka::TopicPartition> PartitionsOf(std::span<const kafka::TopicInfo> topics);

// "1 record", "1,200 records".
std::string Counted(int64_t count, std::string_view noun);

}  // namespace tickgate::cli
