#pragma once

#include <cstdint>
#include <functional>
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
  struct Header {
    std::string_view name;
    std::string_view value;
  };

  struct Outgoing {
    std::string_view key;
    std::optional<std::string_view> value;  // None makes a tombstone.
    int64_t time_ns = 0;                    // Zero means now.
    std::span<const Header> headers;
    uint64_t tag = 0;  // Comes back in its Delivery.
  };

  // What became of one record.
  struct Delivery {
    uint64_t tag = 0;
    absl::Status status;
    // It failed, but had been sent and was not refused, so a broker may have it or yet get it.
    bool in_doubt = false;
    int32_t partition = 0;
    int64_t offset = 0;
  };

  struct Options {
    std::string client_id = "tickgate-producer";
    std::string transactional_id;  // Set it to use transactions.
    // A record that is not acknowledged in this time fails. Send waits no longer, either.
    absl::Duration delivery_timeout = absl::Seconds(30);
    // An abandoned transaction holds up readers for this long. It also caps delivery_timeout.
    absl::Duration transaction_timeout = absl::Seconds(30);
    // Called once for each queued record, from within Poll, Send or Flush. With it, the caller
    // deals with failures, which then fail no later call, and must bound what it queues.
    std::function<void(const Delivery&)> on_delivery;
  };

  static absl::StatusOr<std::unique_ptr<Producer>> Create(const ClientConfig& config,
                                                          const Options& options);
  // Drops what is not yet delivered, and tries briefly to abort an open transaction.
  virtual ~Producer() = default;

  // Copies and queues a record, waiting while the queue is full. No value makes a tombstone, and a
  // time of zero means now. Fails once an earlier record has failed.
  virtual absl::Status Send(const std::string& topic, std::string_view key,
                            std::optional<std::string_view> value, int64_t time_ns) = 0;
  // Copies and queues a record, or fails if there is no room. Only the first call waits, briefly.
  virtual absl::Status Offer(const std::string& topic, const Outgoing& record) = 0;
  // Waits up to `timeout` for deliveries, and reports those that there are.
  virtual void Poll(absl::Duration timeout) = 0;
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
