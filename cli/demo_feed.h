#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "kafka/embedded_broker.h"
#include "kafka/producer.h"
#include "market/simulator/simulator.h"

namespace tickgate::cli {

// An embedded broker with the standard topics, and a thread that fills them with simulated records.
class DemoFeed {
 public:
  // Returns once the broker holds the history.
  static absl::StatusOr<std::unique_ptr<DemoFeed>> Start(const market::SimulatorOptions& options);
  ~DemoFeed();

  kafka::ClientConfig config() const { return broker_->config(); }
  kafka::EmbeddedBroker& broker() { return *broker_; }
  // Ends the feed and returns how it went. A feed that fails calls RequestStop().
  absl::Status Stop();

 private:
  DemoFeed() = default;

  void Run(const market::SimulatorOptions& options);

  std::unique_ptr<kafka::EmbeddedBroker> broker_;
  std::unique_ptr<kafka::Producer> producer_;
  absl::Status status_;  // The thread's, while it runs.
  absl::Notification has_history_;
  std::atomic<bool> stop_ = false;
  std::thread thread_;
};

}  // namespace tickgate::cli
