#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/command.h"
#include "gateway/config/environment.h"

namespace tickgate::cli {

// Parses the arguments that follow the program's name, and runs the command that they choose or
// prints its help.
absl::Status RunCommandLine(const Command& root, std::vector<std::string> arguments,
                            const gateway::Environment& environment);

// Fails on a variable that is a misspelling of a command's. Returns the others that no command
// reads.
absl::StatusOr<std::vector<std::string>> UnusedVariables(const Command& root,
                                                         const gateway::Environment& environment);

}  // namespace tickgate::cli
