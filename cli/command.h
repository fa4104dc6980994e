// What our commands add to CLI11: values that read alike in flags, variables and files, and actions
// that return a Status. command_line.h runs them.
//
//   auto flags = std::make_shared<Flags>();
//   CLI::App& publish = *root.add_subcommand("publish", "Produce JSON Lines to a topic");
//   AddArgument(publish, "TOPIC", &flags->topic, "The topic")->required();
//   AddFlag(publish, "--rate", "N", &flags->rate, "Records a second");
//   SetAction(publish, [flags] { return Publish(*flags); });
#pragma once

#include <functional>
#include <string>
#include <string_view>

#define CLI11_COMPILE  // Once, in cli11.cc.
#include "CLI/App.hpp"
#include "absl/status/status.h"
#include "base/values.h"
#include "gateway/config/kafka_settings.h"
#include "kafka/client_config.h"

namespace tickgate::cli {

// It has no flag, because other users can read a command line.
inline constexpr std::string_view kTokenVariable = "TICKGATE_TOKEN";

// An error in how the command was typed. It exits 2, where other errors exit 1.
absl::Status UsageError(std::string_view message);
bool IsUsageError(const absl::Status& status);

// Carries an error out of CLI11's callbacks, to RunCommandLine.
struct Failure {
  absl::Status status;
};

// Calls `parse` for each value given. The flag --a-b also has the variable TICKGATE_A_B, which it
// beats, and which is split at commas if `list`. With no placeholder it is a switch.
CLI::Option* AddFlag(CLI::App& command, const std::string& name, const std::string& placeholder,
                     std::function<absl::Status(std::string_view)> parse, const std::string& help,
                     bool list = false);

// `target` is of a type that Parse takes, and outlives the command. Its value now is the default.
template <typename T>
CLI::Option* AddFlag(CLI::App& command, const std::string& name, const std::string& placeholder,
                     T* target, const std::string& help) {
  const auto parse = [target](std::string_view text) { return Parse(text, *target); };
  CLI::Option* option = AddFlag(command, name, placeholder, parse, help, kIsVector<T>);
  if constexpr (!std::is_same_v<T, bool> && requires { Format(*target); }) {
    if (*target != T{}) option->default_str(Format(*target));
  }
  return option;
}

// A positional. A vector takes all that remain.
template <typename T>
CLI::Option* AddArgument(CLI::App& command, const std::string& name, T* target,
                         const std::string& help) {
  CLI::Option* option = AddFlag(command, name, kIsVector<T> ? "..." : "", target, help);
  if (kIsVector<T>) option->expected(1, -1)->allow_extra_args();
  return option->envname("");
}

// An error is printed as "tickgate: MESSAGE". One with no message prints nothing, and exits 1.
void SetAction(CLI::App& command, std::function<absl::Status()> action);

// Adds --brokers, -X and --kafka-config, and reads the TICKGATE_KAFKA_* variables. `config` is
// complete and valid by the time that the action runs.
void AddKafkaFlags(CLI::App& command, kafka::ClientConfig* config);
// Adds only -X and --kafka-config, and leaves it to the caller to apply them.
void AddKafkaSettingFlags(CLI::App& command, gateway::KafkaSources* sources);

}  // namespace tickgate::cli
