#include <memory>

#include "absl/strings/str_cat.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "cli/update_table.h"

namespace tickgate::cli {
namespace {

constexpr int kPageSize = 10'000;

struct Flags {
  std::string topic;
  std::string prefix;
  ClientFlags client;
};

absl::Status ListSymbols(const Flags& flags) {
  const auto client = Client::Create(flags.client);
  if (!client.ok()) return client.status();
  v1::ListSymbolsRequest request;
  request.set_topic(flags.topic);
  request.set_prefix(flags.prefix);
  request.set_page_size(kPageSize);
  const absl::TimeZone zone = absl::LocalTimeZone();
  Table table({{.title = "SYMBOL"},
               {.title = "ROWS", .right = true},
               {.title = TimeTitle("LAST RECORD", zone)}});
  bool any = false;
  do {
    const absl::StatusOr<v1::ListSymbolsResponse> page = (*client)->ListSymbols(request);
    if (!page.ok()) return page.status();
    std::string json;
    for (const v1::SymbolInfo& symbol : page->symbols()) {
      any = true;
      if (flags.client.json) {
        AppendJsonLine(symbol, json);
      } else {
        table.AddRow({symbol.symbol(), WithCommas(symbol.rows()),
                      FormatMoment(symbol.last_time_ns(), zone)});
      }
    }
    if (!Print(json)) return absl::OkStatus();
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  if (!any) Note("no symbols: the gateway has no recent record that matches and that you may see");
  if (any && !flags.client.json) Print(table.Render());
  return absl::OkStatus();
}

}  // namespace

void AddSymbols(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  CLI::App& symbols = *root.add_subcommand("symbols", "List the symbols of a topic");
  AddArgument(symbols, "TOPIC", &flags->topic, "Such as equity.tbbo; every topic if left out");
  AddFlag(symbols, "--prefix", "TEXT", &flags->prefix, "Only those that start so");
  AddClientFlags(symbols, &flags->client);
  SetAction(symbols, [flags] { return ListSymbols(*flags); });
}

}  // namespace tickgate::cli
