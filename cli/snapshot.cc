#include <algorithm>
#include <deque>
#include <memory>
#include <tuple>

#include "absl/time/clock.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/selection.h"
#include "cli/terminal.h"
#include "cli/update_table.h"

namespace tickgate::cli {
namespace {

struct Flags {
  Selection selection;
  ClientFlags client;
  std::string at;
};

v1::GetSnapshotRequest SnapshotRequest(const v1::SubscribeRequest& selected) {
  v1::GetSnapshotRequest request;
  *request.mutable_topics() = selected.topics();
  *request.mutable_symbols() = selected.symbols();
  *request.mutable_symbol_prefixes() = selected.symbol_prefixes();
  request.set_all_symbols(selected.all_symbols());
  if (selected.has_options()) *request.mutable_options() = selected.options();
  request.set_format(selected.format());
  request.set_depth(selected.depth());
  *request.mutable_where() = selected.where();
  *request.mutable_select() = selected.select();
  if (selected.has_share()) *request.mutable_share() = selected.share();
  request.set_client_name("tickgate snapshot");
  return request;
}

absl::Status Snapshot(const Flags& flags) {
  const absl::Time now = absl::Now();
  const absl::StatusOr<v1::SubscribeRequest> selected = RequestFor(flags.selection, now);
  if (!selected.ok()) return selected.status();
  v1::GetSnapshotRequest request = SnapshotRequest(*selected);
  if (!flags.at.empty()) {
    absl::Status status =
        SetMoment("--at", flags.at, now, flags.selection.zone, *request.mutable_at());
    if (!status.ok()) return status;
  }
  const auto client = Client::Create(flags.client);
  if (!client.ok()) return client.status();

  // JSON flows as it comes. A table waits for every row, to sort them.
  std::deque<v1::Update> rows;
  std::vector<v1::Notice> notices;
  absl::Status status =
      (*client)->GetSnapshot(request, [&](const v1::GetSnapshotResponse& response) {
        notices.insert(notices.end(), response.notices().begin(), response.notices().end());
        std::string text;
        for (const v1::Update& update : response.updates()) {
          if (flags.client.json) {
            AppendJsonLine(update, text, /*selected=*/!request.select().empty());
          } else {
            rows.push_back(update);
          }
        }
        return Print(text);
      });
  if (!status.ok()) return status;

  std::vector<const v1::Update*> sorted;
  sorted.reserve(rows.size());
  for (const v1::Update& row : rows) sorted.push_back(&row);
  std::ranges::stable_sort(sorted, {}, [](const v1::Update* row) {
    return std::tie(row->topic(), row->symbol(), row->contract());
  });
  Print(UpdateTable(selected->topics_size() > 1, flags.selection.zone, flags.selection.select)
            .Render(sorted));
  for (const v1::Notice& notice : notices) {
    if (notice.kind() != v1::NOTICE_KIND_SUBSCRIBED) NoteNotice(notice);
  }
  return absl::OkStatus();
}

}  // namespace

void AddSnapshot(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  CLI::App& snapshot =
      *root.add_subcommand("snapshot", "Print the latest row of each symbol or contract");
  AddFlag(snapshot, "--at", "TIME", &flags->at,
          "The rows as they stood just before 10m (ago), 09:30 or 2025-10-28T09:30:00Z");
  AddSelectionFlags(snapshot, &flags->selection);
  AddClientFlags(snapshot, &flags->client);
  snapshot.footer(
      "Examples:\n"
      "  tickgate snapshot equity.tbbo --all\n"
      "  tickgate snapshot equity.bars_1m AAPL --at 10:00 --depth 20\n"
      "  tickgate snapshot options.snaps_1s SPXW --expiry 0dte --put-or-call call\n"
      "  tickgate snapshot options.snaps_1s SPXW --where 'abs(delta)<=0.3' --select delta,iv");
  SetAction(snapshot, [flags] { return Snapshot(*flags); });
}

}  // namespace tickgate::cli
