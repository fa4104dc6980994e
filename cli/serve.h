// Running a gateway in this process, for `serve` and `demo`.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "gateway/config/settings.h"
#include "gateway/gateway.h"

namespace tickgate::cli {

// Adds the flag and variable of a setting, parsed into `options`.
CLI::Option* AddSetting(CLI::App& command, const gateway::Setting& setting,
                        gateway::Options* options);

// Starts a gateway and logs where it listens. From the call on, SIGINT and SIGTERM request a stop
// and the process ends within 10 s of one. A stop during a start that is still waiting for Kafka
// ends the process here.
absl::StatusOr<std::unique_ptr<gateway::Gateway>> StartGateway(
    const gateway::Options& options,
    gateway::Gateway::AdminFactory make_admin = kafka::Admin::Create,
    gateway::Gateway::MakeTopic make_topic = nullptr);

}  // namespace tickgate::cli
