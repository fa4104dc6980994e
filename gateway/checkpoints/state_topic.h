// The compacted topic through which the members of a group share their checkpoints.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "kafka/admin.h"
#include "kafka/client_config.h"
#include "kafka/group_member.h"
#include "kafka/producer.h"

namespace tickgate::gateway {

inline constexpr std::string_view kStateTopicPrefix = "tickgate.state.";
inline constexpr absl::Duration kStateTombstoneRetention = absl::Hours(24);

// A legal topic name for any group, and a different one for each.
std::string StateTopicName(std::string_view group);

// Returns once the topic exists, having created it if need be.
absl::Status EnsureStateTopic(kafka::Admin& admin, const std::string& topic, absl::Time deadline);

// Writes transactions to the state topic, and recovers from a failed one. One thread uses it.
class StateTopicWriter {
 public:
  // A transaction of up to this size gets the shortest time-out.
  static constexpr int64_t kTransactionBytes = int64_t{16} << 20;

  // A later writer with the same `member_name` aborts what this one has left open.
  StateTopicWriter(kafka::ClientConfig config, std::string topic, std::string_view member_name);

  // Starts a transaction of about `bytes`.
  absl::Status Begin(int64_t bytes, absl::Time deadline);
  // No value makes a tombstone. Commit reports a failure.
  void Send(std::string_view key, std::optional<std::string_view> value);
  // Aborted if `generation` is over.
  absl::Status Commit(const kafka::GroupGeneration& generation,
                      std::span<const kafka::PartitionPosition> positions, absl::Time deadline);
  void Abort() { producer_.reset(); }

 private:
  kafka::ClientConfig config_;
  const std::string topic_;
  kafka::Producer::Options options_;
  std::unique_ptr<kafka::Producer> producer_;
  absl::Status sent_;
};

}  // namespace tickgate::gateway
