// Runs the operator's command that prints a token.
#pragma once

#include <atomic>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate::kafka {

// The standard output of `/bin/sh -c command`, which has our environment and no input. It is
// killed, with its children, after `timeout`, past kMaxTokenBytes of output, or once `cancelled`.
// A failure's message is a verb phrase, with the last line of the standard error less anything
// like a token. It never has the command or its output.
absl::StatusOr<std::string> RunTokenCommand(const std::string& command, absl::Duration timeout,
                                            const std::atomic<bool>& cancelled);

}  // namespace tickgate::kafka
