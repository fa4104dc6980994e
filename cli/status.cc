#include <memory>

#include "absl/time/clock.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/status_report.h"
#include "cli/terminal.h"

namespace tickgate::cli {
namespace {

constexpr absl::Duration kRateWindow = absl::Seconds(1);

absl::Status ShowStatus(const ClientFlags& flags) {
  const auto client = Client::Create(flags);
  if (!client.ok()) return client.status();
  const absl::StatusOr<v1::GetStatusResponse> first = (*client)->GetStatus();
  if (!first.ok()) return first.status();
  std::string text;
  if (flags.json) {
    AppendJsonLine(*first, text);
  } else {
    absl::SleepFor(kRateWindow);
    const absl::StatusOr<v1::GetStatusResponse> second = (*client)->GetStatus();
    if (!second.ok()) return second.status();
    text = StatusReport(*first, *second);
  }
  Print(text);
  return absl::OkStatus();
}

}  // namespace

void AddStatus(CLI::App& root) {
  auto flags = std::make_shared<ClientFlags>();
  CLI::App& status =
      *root.add_subcommand("status", "Show a gateway's lag, load, group and clients");
  AddClientFlags(status, flags.get());
  SetAction(status, [flags] { return ShowStatus(*flags); });
}

}  // namespace tickgate::cli
