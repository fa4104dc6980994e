#pragma once

#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "kafka/client_config.h"

namespace ride_matching {

struct Options {
  tickgate::kafka::ClientConfig kafka;
  std::string state_dir;
  std::string group = "ride-matching";
  std::string topic_prefix;
  absl::Duration max_silence = absl::Minutes(5);
};

// Follows the drivers and answers requests until `stop` is set. It waits out trouble with Kafka,
// and fails on trouble with the store.
absl::Status Run(const Options& options, const std::atomic<bool>& stop);

}  // namespace ride_matching
