#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kafka/client_config.h"

namespace tickgate::kafka {

// A broker inside this process, on a free loopback port: librdkafka's mock cluster. Thread-safe.
//
// Unlike Apache Kafka it keeps only the last 5 MiB of a partition, answers every look-up by time
// with Admin::kNone, and cannot create topics or describe groups for an Admin. It has no long
// poll: a fetch that finds nothing is answered after the Reader's whole fetch_wait.
class EmbeddedBroker {
 public:
  static absl::StatusOr<std::unique_ptr<EmbeddedBroker>> Start();
  virtual ~EmbeddedBroker() = default;

  // "127.0.0.1:PORT"
  virtual const std::string& address() const = 0;
  ClientConfig config() const { return {.brokers = address()}; }

  virtual absl::Status CreateTopic(const std::string& name, int32_t partitions) = 0;
  // Going down drops every connection and refuses new ones. Records are kept.
  virtual void SetUp(bool up) = 0;
};

}  // namespace tickgate::kafka
