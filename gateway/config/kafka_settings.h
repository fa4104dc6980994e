// librdkafka's settings, from places that keep a secret off the command line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "gateway/config/environment.h"
#include "kafka/client_config.h"

namespace tickgate::gateway {

inline constexpr std::string_view kKafkaVariablePrefix = "TICKGATE_KAFKA_";

struct KafkaSources {
  std::string file;                // Of name=value lines, or empty.
  std::vector<std::string> flags;  // Each name=value.
};

// Sets or replaces one setting. A name that ends in ".file" gives the file that holds the value.
// No error here quotes a value.
absl::Status SetKafkaSetting(std::string_view name, std::string_view value,
                             kafka::ClientConfig& config);

// Adds the file's settings, then those of the variables (TICKGATE_KAFKA_SASL_PASSWORD is
// sasl.password), then the flags', each replacing what came before, and validates the result.
absl::Status AddKafkaSettings(const KafkaSources& sources, const Environment& environment,
                              kafka::ClientConfig& config);

// Adds "-replay" to a client.id that the user has set, as Kafka's quotas go by that id.
kafka::ClientConfig ForReplays(kafka::ClientConfig config);

}  // namespace tickgate::gateway
