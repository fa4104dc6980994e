#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/client_config.h"
#include "kafka/group_member.h"
#include "kafka/record.h"

namespace tickgate::kafka {

// An idempotent producer that partitions by Murmur2, as Java's does. One thread uses it.
class Producer {
 public:
  struct Options {
    std::string client_id = "tickgate-producer";
    std::string transactional_id;  // Set it to use transactions.
    // A record that is not acknowledged in this time fails. Send waits no longer, either.
    absl::Duration delivery_timeout = absl::Seconds(30);
    // An abandoned transaction holds up readers for this long. It also caps delivery_timeout.
    absl::Duration transaction_timeout = absl::Seconds(30);
  };

  static absl::StatusOr<std::unique_ptr<Producer>> Create(const ClientConfig& config,
                                                          const Options& options);
  // Drops what is not yet delivered, and tries briefly to abort an open transaction.
  virtual ~Producer() = default;

  // Copies and queues a record, waiting while the queue is full. No value makes a tombstone, and a
  // time of zero means now. Fails once an earlier record has failed.
  virtual absl::Status Send(const std::string& topic, std::string_view key,
                            std::optional<std::string_view> value, int64_t time_ns) = 0;
  // OK only if the brokers have acknowledged every record sent.
  virtual absl::Status Flush(absl::Duration timeout) = 0;
  virtual int64_t delivered() const = 0;

  virtual absl::Status BeginTransaction(absl::Duration timeout) = 0;
  // Commits the records sent together with the group's `positions`, or else neither. Aborted if
  // the generation is over. After a failure, make a new Producer.
  virtual absl::Status CommitTransaction(const GroupGeneration& generation,
                                         std::span<const PartitionPosition> positions,
                                         absl::Duration timeout) = 0;
};

}  // namespace tickgate::kafka
