#include "cli/command_line.h"

#include <algorithm>

#include "CLI/Formatter.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "gateway/config/kafka_settings.h"
#include "gateway/config/options.h"

namespace tickgate::cli {
namespace {

std::vector<std::string> SubcommandNames(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::App* child : command.get_subcommands({})) names.push_back(child->get_name());
  return names;
}

class HelpFormatter final : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(38);
    right_column_width(62);
    enable_footer_formatting(false);
    label("POSITIONALS", "Arguments");
  }

  std::string make_usage(const CLI::App* command, std::string path) const override {
    if (!SubcommandNames(*command).empty()) path += " COMMAND";
    for (const CLI::Option* option : command->get_options(&CLI::Option::get_positional)) {
      absl::StrAppend(&path, " ", make_option_usage(option));
    }
    return absl::StrCat("Usage: ", path, " [OPTIONS]\n\n");
  }
  std::string make_group(std::string group, bool positional,
                         std::vector<const CLI::Option*> options) const override {
    return Formatter::make_group(group == "OPTIONS" ? "Options" : group, positional,
                                 std::move(options));
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_option_text().empty() ? "" : " " + option->get_option_text();
  }
  std::string make_option_desc(const CLI::Option* option) const override {
    const std::string& value = option->get_default_str();
    return absl::StrCat(option->get_description(),
                        option->get_required() && !option->get_positional() ? " (required)" : "",
                        value.empty() ? "" : absl::StrCat(" [", value, "]"));
  }
};

// A word that no command takes, or a missing command, which often is the cause of other errors. A
// value is never quoted, as it may be a secret that lost its flag.
absl::Status CheckWords(const CLI::App& command, const std::string& path) {
  const std::string see = absl::StrCat("; see `", path, " --help`");
  std::vector<std::string> known = SubcommandNames(command);
  std::vector<std::string> extras = command.remaining();
  std::erase(extras, "--");
  if (extras.empty()) {
    const std::vector<CLI::App*> chosen = command.get_subcommands();
    if (!chosen.empty()) return CheckWords(*chosen[0], path + " " + chosen[0]->get_name());
    if (known.empty()) return absl::OkStatus();
    return UsageError(absl::StrCat("expected a command: ", absl::StrJoin(known, ", "), see));
  }
  const std::string word = extras[0].substr(0, extras[0].find('='));
  std::string problem =
      known.empty() ? "too many arguments" : absl::StrCat("unknown command \"", word, "\"");
  if (word.size() > 1 && word.starts_with('-')) {
    known.clear();
    for (const CLI::Option* option : command.get_options()) known.push_back(option->get_name());
    problem = absl::StrCat("unknown flag ", word);
  }
  const std::string guess = DidYouMean(word, known);
  return UsageError(problem + (guess.empty() ? see : guess));
}

void CollectVariables(const CLI::App& command, std::vector<std::string>& variables) {
  for (const CLI::Option* option : command.get_options())
    variables.push_back(option->get_envname());
  for (const CLI::App* child : command.get_subcommands({})) CollectVariables(*child, variables);
}

}  // namespace

std::unique_ptr<CLI::App> MakeRoot(const std::string& name, const std::string& help) {
  auto root = std::make_unique<CLI::App>(help, name);
  // Commands inherit these, but for the version.
  root->formatter(std::make_shared<HelpFormatter>())->group("Commands")->require_subcommand(0, 1);
  root->set_help_flag("-h,--help", "Print this help");
  root->set_version_flag("--version", absl::StrCat(name, " ", gateway::kVersion),
                         "Print the version");
  return root;
}

absl::Status RunCommandLine(CLI::App& root, std::vector<std::string> arguments) {
  std::ranges::reverse(arguments);
  absl::Status status;
  try {
    root.parse(arguments);
  } catch (const CLI::CallForVersion& version) {
    Print(absl::StrCat(version.what(), "\n"));
    return absl::OkStatus();
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string_view message = error.what();
    return UsageError(absl::StrCat(message.substr(0, message.find(':')), " needs a value"));
  } catch (const CLI::ParseError& error) {
    // In `--help publish`, the command's errors come before the root looks at its own flag.
    if (error.get_exit_code() == 0 || root.count("--help") > 0) {
      Print(root.help());
      return absl::OkStatus();
    }
    status = UsageError(error.what());
  } catch (const Failure& failure) {
    status = failure.status;
  }
  const absl::Status words = CheckWords(root, root.get_name());
  return words.ok() ? status : words;
}

absl::StatusOr<std::vector<std::string>> UnusedVariables(const CLI::App& root,
                                                         const gateway::Environment& environment) {
  std::vector<std::string> known = {std::string(kTokenVariable)};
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
