#include "cli/command.h"

#include <memory>
#include <utility>

#include "absl/strings/cord.h"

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

Parameter& Parameter::Required() {
  required = true;
  return *this;
}

Parameter& Parameter::Placeholder(std::string text) {
  placeholder = std::move(text);
  return *this;
}

Parameter& Parameter::Variable(std::string text) {
  variable = std::move(text);
  return *this;
}

Parameter& Parameter::Default(std::string text) {
  default_text = std::move(text);
  return *this;
}

Parameter& Parameter::Section(std::string text) {
  section = std::move(text);
  return *this;
}

Command::Command(std::string name, std::string help)
    : name_(std::move(name)), help_(std::move(help)) {}

Command& Command::Subcommand(std::string name, std::string help) {
  return subcommands_.emplace_back(std::move(name), std::move(help));
}

Parameter& Command::Add(Parameter parameter) {
  return parameters_.emplace_back(std::move(parameter));
}

void AddKafkaSettingFlags(Command& command, gateway::KafkaSources* sources) {
  command.Flag("-X", &sources->flags, "A librdkafka setting; also TICKGATE_KAFKA_<NAME>")
      .Placeholder("NAME=VALUE")
      .Variable("")
      .Section("Kafka");
  command.Flag("--kafka-config", &sources->file, "A file of librdkafka name=value lines")
      .Placeholder("FILE")
      .Section("Kafka");
}

void AddKafkaFlags(Command& command, kafka::ClientConfig* config) {
  if (config->brokers.empty()) config->brokers = "127.0.0.1:9092";
  auto sources = std::make_shared<gateway::KafkaSources>();
  command.Flag("--brokers", &config->brokers, "Kafka's bootstrap servers")
      .Placeholder("HOST:PORT,...")
      .Section("Kafka");
  AddKafkaSettingFlags(command, sources.get());
  command.Check([sources, config] {
    return gateway::AddKafkaSettings(*sources, gateway::ProcessEnvironment(), *config);
  });
}

}  // namespace tickgate::cli
