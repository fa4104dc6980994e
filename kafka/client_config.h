#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace tickgate::kafka {

// librdkafka settings by name. A later one beats an earlier one.
using Settings = std::vector<std::pair<std::string, std::string>>;

// How to reach a cluster.
struct ClientConfig {
  std::string brokers;
  // librdkafka settings, SASL and TLS among them. They beat our tuning.
  Settings settings;
};

// Fails on a setting that librdkafka refuses or that would break a guarantee, such as
// auto.offset.reset. The message names the setting, and never a secret value.
absl::Status Validate(const ClientConfig& config);

}  // namespace tickgate::kafka
