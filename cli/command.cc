#include "cli/command.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/cord.h"
#include "gateway/config/environment.h"

namespace tickgate::cli {
namespace {

constexpr std::string_view kUsagePayload = "tickgate/usage";

}  // namespace

absl::Status UsageError(std::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kUsagePayload, absl::Cord());
  return status;
}

bool IsUsageError(const absl::Status& status) {
  return status.GetPayload(kUsagePayload).has_value();
}

CLI::Option* AddFlag(CLI::App& command, const std::string& name, const std::string& placeholder,
                     std::function<absl::Status(std::string_view)> parse, const std::string& help,
                     bool list) {
  const std::string long_name = name.substr(name.find(',') + 1);
  const auto read = [=, &command](const CLI::results_t& /*reduced*/) {
    const CLI::Option* option = command.get_option(long_name);
    const bool typed = std::ranges::count(command.parse_order(), option) > 0;
    const CLI::results_t& values = option->results();
    for (const std::string& value : list && !typed ? SplitList(values.front()) : values) {
      const absl::Status status = At(typed ? name : option->get_envname(), parse(value));
      if (!status.ok()) throw Failure{UsageError(status.message())};
    }
    return true;
  };
  return command.add_option(name, CLI::callback_t(read), help)
      ->expected(placeholder.empty() && name.starts_with('-') ? 0 : 1)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->option_text(placeholder)
      ->envname(gateway::VariableFor(long_name));
}

void SetAction(CLI::App& command, std::function<absl::Status()> action) {
  command.final_callback([action = std::move(action)] {
    if (absl::Status status = action(); !status.ok()) throw Failure{std::move(status)};
  });
}

void AddKafkaSettingFlags(CLI::App& command, gateway::KafkaSources* sources) {
  AddFlag(command, "-X", "NAME=VALUE", &sources->flags,
          "A librdkafka setting; also TICKGATE_KAFKA_<NAME>")
      ->envname("")
      ->group("Kafka");
  AddFlag(command, "--kafka-config", "FILE", &sources->file,
          "A file of librdkafka name=value lines")
      ->group("Kafka");
}

void AddKafkaFlags(CLI::App& command, kafka::ClientConfig* config) {
  if (config->brokers.empty()) config->brokers = "127.0.0.1:9092";
  auto sources = std::make_shared<gateway::KafkaSources>();
  AddFlag(command, "--brokers", "HOST:PORT,...", &config->brokers, "Kafka's bootstrap servers")
      ->group("Kafka");
  AddKafkaSettingFlags(command, sources.get());
  command.parse_complete_callback([sources, config] {
    const absl::Status status =
        gateway::AddKafkaSettings(*sources, gateway::ProcessEnvironment(), *config);
    if (!status.ok()) throw Failure{UsageError(status.message())};
  });
}

}  // namespace tickgate::cli
