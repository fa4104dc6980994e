// The only file that includes CLI11. It splits the arguments and lays out the help; values are
// converted by their parameters, so that a flag, a variable and a file all read them alike.
#include "cli/command_line.h"

#include <algorithm>
#include <map>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/values.h"
#include "cli/terminal.h"
#include "gateway/config/kafka_settings.h"
#include "gateway/config/options.h"

namespace tickgate::cli {
namespace {

using Options = std::map<const Parameter*, CLI::Option*>;

CLI::Option* Declare(const Parameter& parameter, CLI::App& app) {
  const bool positional = !parameter.name.starts_with('-');
  const std::string help = absl::StrCat(
      parameter.help, parameter.required && !positional ? " (required)" : "",
      parameter.default_text.empty() ? "" : absl::StrCat(" [", parameter.default_text, "]"));
  CLI::Option* option = parameter.arity == Parameter::Arity::kSwitch
                            ? app.add_flag(parameter.name, help)
                            : app.add_option(parameter.name, CLI::callback_t(), help);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (positional && parameter.arity == Parameter::Arity::kMany) {
    option->expected(1, -1)->allow_extra_args();
  }
  if (!positional) option->group(parameter.section)->option_text(parameter.placeholder);
  return option;
}

void Declare(const Command& command, CLI::App& app, const std::string& path, Options& options) {
  std::string usage =
      absl::StrCat("Usage: ", path, command.subcommands().empty() ? "" : " COMMAND");
  app.allow_extras();
  app.require_subcommand(0, 1);
  app.footer(command.footer());
  app.set_help_flag("-h,--help", "Print this help")->group("Options");
  for (const Parameter& parameter : command.parameters()) {
    if (parameter.name.empty()) continue;
    options[&parameter] = Declare(parameter, app);
    if (parameter.name.starts_with('-')) continue;
    const std::string word =
        parameter.name + (parameter.arity == Parameter::Arity::kMany ? "..." : "");
    absl::StrAppend(&usage, " ", parameter.required ? word : absl::StrCat("[", word, "]"));
  }
  app.usage(usage + " [OPTIONS]");
  for (const Command& child : command.subcommands()) {
    Declare(child, *app.add_subcommand(child.name(), child.help())->group("Commands"),
            absl::StrCat(path, " ", child.name()), options);
  }
}

absl::Status Apply(const Parameter& parameter, const Options& options,
                   const gateway::Environment& environment) {
  std::vector<std::string> values;
  if (!parameter.name.empty()) values = options.at(&parameter)->results();
  std::string_view source = parameter.name;
  if (const auto found = environment.find(parameter.variable);
      values.empty() && found != environment.end()) {
    source = parameter.variable;
    values = parameter.arity == Parameter::Arity::kMany ? SplitList(found->second)
                                                        : std::vector{found->second};
  }
  if (values.empty() && parameter.required) {
    return absl::InvalidArgumentError(absl::StrCat(parameter.name, " is required"));
  }
  for (const std::string& value : values) {
    if (const absl::Status status = parameter.parse(value); !status.ok()) {
      return At(source, status);
    }
  }
  return absl::OkStatus();
}

// A value is never quoted, as it may be a secret that lost its flag.
absl::Status CheckExtras(const Command& command, const CLI::App& app, std::string_view path) {
  std::vector<std::string> extras = app.remaining();
  std::erase(extras, "--");
  if (extras.empty()) return absl::OkStatus();
  const std::string word = extras[0].substr(0, extras[0].find('='));
  std::vector<std::string> known;
  std::string problem = "too many arguments";
  if (word.size() > 1 && word.starts_with('-')) {
    for (const Parameter& parameter : command.parameters()) {
      known.push_back(parameter.name.substr(parameter.name.find(',') + 1));
    }
    problem = absl::StrCat("unknown flag ", word);
  } else if (!command.subcommands().empty()) {
    for (const Command& child : command.subcommands()) known.push_back(child.name());
    problem = absl::StrCat("unknown command \"", word, "\"");
  }
  const std::string guess = DidYouMean(word, known);
  return UsageError(problem + (guess.empty() ? absl::StrCat("; see `", path, " --help`") : guess));
}

absl::Status Run(const Command& command, const CLI::App& app, const std::string& path,
                 const Options& options, const gateway::Environment& environment) {
  if (absl::Status status = CheckExtras(command, app, path); !status.ok()) return status;
  absl::Status status;
  for (const Parameter& parameter : command.parameters()) {
    if (status.ok()) status = Apply(parameter, options, environment);
  }
  for (const Command::Step& check : command.checks()) {
    if (status.ok()) status = check();
  }
  if (!status.ok()) return UsageError(status.message());
  std::vector<std::string> names;
  for (const Command& child : command.subcommands()) {
    const CLI::App& child_app = *app.get_subcommand(names.emplace_back(child.name()));
    if (child_app.parsed()) {
      return Run(child, child_app, absl::StrCat(path, " ", child.name()), options, environment);
    }
  }
  if (command.action()) return command.action()();
  return UsageError(absl::StrCat("expected a command: ", absl::StrJoin(names, ", "), "; see `",
                                 path, " --help`"));
}

void CollectVariables(const Command& command, std::vector<std::string>& variables) {
  for (const Parameter& parameter : command.parameters()) variables.push_back(parameter.variable);
  for (const Command& child : command.subcommands()) CollectVariables(child, variables);
}

}  // namespace

absl::Status RunCommandLine(const Command& root, std::vector<std::string> arguments,
                            const gateway::Environment& environment) {
  CLI::App app(root.help(), root.name());
  app.get_formatter()->column_width(38);
  app.get_formatter()->right_column_width(62);
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->label("POSITIONALS", "Arguments");
  Options options;
  Declare(root, app, root.name(), options);
  app.set_version_flag("--version", absl::StrCat(root.name(), " ", gateway::kVersion),
                       "Print the version")
      ->group("Options");
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForVersion& version) {
    Print(absl::StrCat(version.what(), "\n"));
    return absl::OkStatus();
  } catch (const CLI::CallForHelp&) {
    Print(app.help());
    return absl::OkStatus();
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string_view message = error.what();
    return UsageError(absl::StrCat(message.substr(0, message.find(':')), " needs a value"));
  } catch (const CLI::ParseError& error) {
    return UsageError(error.what());
  }
  return Run(root, app, root.name(), options, environment);
}

absl::StatusOr<std::vector<std::string>> UnusedVariables(const Command& root,
                                                         const gateway::Environment& environment) {
  std::vector<std::string> known;
  CollectVariables(root, known);
  std::vector<std::string> unused;
  for (const auto& [name, value] : environment) {
    if (name.starts_with(gateway::kKafkaVariablePrefix) ||
        std::ranges::find(known, name) != known.end()) {
      continue;
    }
    if (const std::string guess = DidYouMean(name, known); !guess.empty()) {
      return UsageError(absl::StrCat("unknown variable ", name, guess));
    }
    unused.push_back(name);
  }
  return unused;
}

}  // namespace tickgate::cli
