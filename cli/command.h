// How a command declares its flags, arguments and subcommands. command_line.h parses and runs them.
//
//   auto flags = std::make_shared<Flags>();
//   Command& publish = root.Subcommand("publish", "Produce JSON Lines to a topic");
//   publish.Argument("TOPIC", &flags->topic, "The topic").Required();
//   publish.Flag("--rate", &flags->rate, "Records a second").Placeholder("N");
//   publish.Action([flags] { return Publish(*flags); });
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/values.h"
#include "gateway/config/environment.h"
#include "gateway/config/kafka_settings.h"
#include "kafka/client_config.h"

namespace tickgate::cli {

// An error in how the command was typed. It exits 2, where other errors exit 1.
absl::Status UsageError(std::string_view message);
bool IsUsageError(const absl::Status& status);

// A flag or a positional argument. The flag --a-b also has the variable TICKGATE_A_B, which it
// beats.
struct Parameter {
  enum class Arity : uint8_t { kSwitch, kOne, kMany };

  Parameter& Required();
  Parameter& Placeholder(std::string text);
  // Reads another variable, or none if `text` is empty.
  Parameter& Variable(std::string text);
  // The default that the help shows; none if empty.
  Parameter& Default(std::string text);
  // The heading under which the help lists it.
  Parameter& Section(std::string text);

  std::string name;  // "--rate", "-X", or "TOPIC" for a positional. Empty for a variable alone.
  std::string help;
  Arity arity = Arity::kOne;
  // Called for each value given. A switch gives "true".
  std::function<absl::Status(std::string_view)> parse;
  bool required = false;
  std::string placeholder;
  std::string variable;
  std::string default_text;
  std::string section = "Options";
};

class Command {
 public:
  using Step = std::function<absl::Status()>;

  Command(std::string name, std::string help);

  // References that these return stay valid.
  Command& Subcommand(std::string name, std::string help);
  Parameter& Add(Parameter parameter);

  // `target` must outlive the command, and its present value is the default. T is one of
  // std::string, bool (a switch), int, int64_t, double and absl::Duration, or an optional or vector
  // (the flag may be repeated) of one. Integers and durations may not be negative.
  template <typename T>
  Parameter& Flag(std::string name, T* target, std::string help) {
    Parameter& flag = Argument(std::move(name), target, std::move(help));
    return flag.Variable(gateway::VariableFor(flag.name));
  }

  // A positional. A vector takes all that remain.
  template <typename T>
  Parameter& Argument(std::string name, T* target, std::string help) {
    Parameter parameter{.name = std::move(name), .help = std::move(help)};
    parameter.parse = [target](std::string_view text) { return Parse(text, *target); };
    if constexpr (std::is_same_v<T, bool>) {
      parameter.arity = Parameter::Arity::kSwitch;
    } else if constexpr (kIsVector<T>) {
      parameter.arity = Parameter::Arity::kMany;
    } else if constexpr (requires { Format(*target); }) {
      if (*target != T{}) parameter.default_text = Format(*target);
    }
    return Add(std::move(parameter));
  }

  // Runs after parsing and before the action. An error is a usage error.
  void Check(Step check) { checks_.push_back(std::move(check)); }
  // An error is printed as "tickgate: MESSAGE". One with no message prints nothing, and exits 1.
  void Action(Step action) { action_ = std::move(action); }
  // Text, such as examples, at the end of the help.
  void Footer(std::string footer) { footer_ = std::move(footer); }

  const std::string& name() const { return name_; }
  const std::string& help() const { return help_; }
  const std::string& footer() const { return footer_; }
  const std::list<Parameter>& parameters() const { return parameters_; }
  const std::list<Command>& subcommands() const { return subcommands_; }
  const std::vector<Step>& checks() const { return checks_; }
  const Step& action() const { return action_; }

 private:
  std::string name_;
  std::string help_;
  std::string footer_;
  std::list<Parameter> parameters_;
  std::list<Command> subcommands_;
  std::vector<Step> checks_;
  Step action_;
};

// Adds --brokers, -X and --kafka-config, and reads the TICKGATE_KAFKA_* variables. `config` is
// complete and valid by the time that the action runs.
void AddKafkaFlags(Command& command, kafka::ClientConfig* config);
// Adds only -X and --kafka-config, and leaves it to the caller to apply them.
void AddKafkaSettingFlags(Command& command, gateway::KafkaSources* sources);

}  // namespace tickgate::cli
