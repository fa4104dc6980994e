#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"
#include "gateway/config/environment.h"

namespace tickgate::cli {

// The program, to which commands are then added.
std::unique_ptr<CLI::App> MakeRoot(const std::string& name, const std::string& help);

// Parses the arguments that follow the program's name, and runs the command that they choose or
// prints its help.
absl::Status RunCommandLine(CLI::App& root, std::vector<std::string> arguments);

// Fails on a variable that is a misspelling of a command's. Returns the others that no command
// reads.
absl::StatusOr<std::vector<std::string>> UnusedVariables(const CLI::App& root,
                                                         const gateway::Environment& environment);

}  // namespace tickgate::cli
