#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/feed/commands.h"
#include "cli/terminal.h"
#include "gateway/config/logging.h"

namespace tickgate::cli {
namespace {

int Main(std::vector<std::string> arguments) {
  // A write then fails with a reason, where these would end the process.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  gateway::SetUpLogging({.level = "warning"});

  const auto root =
      MakeRoot("tickgate", "Streams market data from Kafka to gRPC clients, by symbol.");
  for (const auto add : {AddDemo, AddServe, AddTail, AddSnapshot, AddSymbols, AddStatus, AddToken,
                         AddFeedCommands}) {
    add(*root);
  }
  // Last, or the commands would inherit it.
  root->footer("Start with `tickgate demo`. A flag --a-b can also be set as TICKGATE_A_B.");

  absl::Status status = RunCommandLine(*root, std::move(arguments));
  if (PrintError() != 0)
    status.Update(absl::ErrnoToStatus(PrintError(), "cannot write the output"));
  if (!status.message().empty()) Note(absl::StrCat("tickgate: ", status.message()));
  if (status.ok()) return 0;
  return IsUsageError(status) ? 2 : 1;
}

}  // namespace
}  // namespace tickgate::cli

int main(int argc, char** argv) {
  const int code = tickgate::cli::Main({argv + 1, argv + argc});
  // A Kafka client that missed its deadline to close is still running, so no static is destroyed.
  fflush(nullptr);
  std::quick_exit(code);
}
