#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gateway/config/options.h"
#include "kafka/admin.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// A running gateway. Thread-safe.
class Gateway {
 public:
  using AdminFactory =
      absl::StatusOr<std::unique_ptr<kafka::Admin>> (*)(const kafka::ClientConfig&);
  // As Publisher::MakeTopic. Only the demo has one.
  using MakeTopic = std::function<absl::Status(const std::string& name)>;

  // Returns once it listens and has reached Kafka; it becomes ready later. An error is one line.
  static absl::StatusOr<std::unique_ptr<Gateway>> Start(const Options& options,
                                                        AdminFactory make_admin,
                                                        MakeTopic make_topic);
  // Drains, and then waits for a checkpoint that is on its way to Kafka, which may take 8 s more.
  virtual ~Gateway() = default;

  // Drops readiness, sends CLOSING, commits, checkpoints and leaves the group, in about 5 s at
  // most. After it, ending the process loses nothing. One thread calls it.
  virtual void Drain() = 0;

  // As bound: "host:port".
  virtual std::string grpc_address() const = 0;
  virtual std::string http_address() const = 0;
  virtual v1::GetStatusResponse Status() const = 0;
};

}  // namespace tickgate::gateway
