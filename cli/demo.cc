#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/demo_feed.h"
#include "cli/serve.h"
#include "cli/terminal.h"
#include "cli/update_table.h"
#include "gateway/access/grpc_credentials.h"
#include "google/protobuf/util/time_util.h"

namespace tickgate::cli {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kLongestStart = absl::Minutes(1);
constexpr int64_t kHistoryBytes = int64_t{256} << 20;
constexpr int kMaxNewSignals = 32;
constexpr size_t kMaxTopicNameBytes = 249;  // Kafka's.

struct Flags {
  gateway::Options options;
  market::SimulatorOptions simulator;
  std::optional<absl::Duration> duration;
};

// Whether it has only letters, digits and `marks`.
bool IsPlain(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(text, [marks](char letter) {
    return absl::ascii_isalnum(letter) || marks.find(letter) != std::string_view::npos;
  });
}

// Makes a folder that is removed at quick_exit, which is how the program ends. Call it once.
absl::StatusOr<std::string> MakeStateFolder() {
  static absl::NoDestructor<std::string> folder;
  const char* const parent = getenv("TMPDIR");
  const fs::path within = parent == nullptr || *parent == 0 ? "/tmp" : parent;
  *folder = within / "tickgate-demo-XXXXXX";
  if (mkdtemp(folder->data()) == nullptr) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot make a folder in ", within.string(),
                                                   " (TMPDIR names another)"));
  }
  const auto remove = [] {
    std::error_code ignored;
    fs::remove_all(*folder, ignored);
  };
  if (std::at_quick_exit(remove) != 0) {
    remove();
    return absl::InternalError("cannot arrange to remove the state folder at exit");
  }
  return *folder;
}

// Nothing outside this process can create a topic on the embedded broker, so a signal's topic is
// made when it is first published to.
gateway::Gateway::MakeTopic SignalMaker(kafka::EmbeddedBroker& broker) {
  return [&broker, made = 0](const std::string& name) mutable {
    if (!name.starts_with("signals.")) {
      return absl::NotFoundError(
          "the demo takes only signals; write a new one's name in full, as in signals.desk.alpha");
    }
    if (name.size() > kMaxTopicNameBytes || !IsPlain(name, "._-")) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a topic's name has at most ", kMaxTopicNameBytes, " letters, digits, '.', '_' and '-'"));
    }
    if (made == kMaxNewSignals) {
      return absl::FailedPreconditionError(absl::StrCat("the demo makes at most ", kMaxNewSignals,
                                                        " topics; publish to one of them"));
    }
    const absl::Status status = broker.CreateTopic(name, /*partitions=*/1);
    if (status.ok()) ++made;
    return absl::IsAlreadyExists(status) ? absl::OkStatus() : status;
  };
}

// The shortest way to name this program in another shell, whatever its working folder.
std::string ProgramName() {
  std::error_code error;
  fs::path program = fs::read_symlink("/proc/self/exe", error);
  const char* const path = getenv("PATH");
  for (const std::string_view folder : absl::StrSplit(path == nullptr ? "" : path, ':')) {
    const fs::path found = fs::path(folder) / "tickgate";
    if (!fs::exists(found, error)) continue;
    if (fs::equivalent(found, program, error)) return "tickgate";
    break;
  }
  const fs::path in_checkout = fs::absolute("bazel-bin/cli/tickgate", error);
  if (fs::equivalent(in_checkout, program, error)) program = in_checkout;
  std::string name = program;
  return IsPlain(name, "/._-")
             ? name
             : absl::StrCat("'", absl::StrReplaceAll(name, {{"'", "'\\''"}}), "'");
}

// An address that a client on this host can use.
std::string Reachable(const std::string& bound) {
  return absl::StrReplaceAll(bound, {{"0.0.0.0:", "127.0.0.1:"}, {"[::]:", "[::1]:"}});
}

std::string Welcome(const std::string& grpc, const std::string& http, const std::string& broker) {
  const std::string program = ProgramName();
  const std::string where = grpc == ClientFlags().gateways ? "" : " --gateway " + grpc;
  std::string text = absl::StrFormat(
      "\nThe gateway is at %s, and its status page at http://%s/\n"
      "All of this data is simulated. The embedded broker keeps only the last 5 MiB of a\n"
      "partition, in memory, so a replay of ticks reaches back minutes at most.\n"
      "To publish to it, use --brokers %s\n"
      "Clients of the gateway may publish to any topic named signals.*\n\n"
      "Try these in another terminal:\n",
      grpc, http, broker);
  for (const char* command :
       {"tail equity.tbbo AAPL MSFT", "tail equity.bars_1m SPY --since 30m --until now",
        "snapshot options.snaps_1s SPXW --expiry 0dte", "symbols futures.tbbo", "status"}) {
    absl::StrAppend(&text, "  ", program, " ", command, where, "\n");
  }
  return text + "\nLatest trades, through the gateway (Ctrl-C stops):\n";
}

// Redraws a few rows in place on a terminal, and elsewhere prints them once a second.
absl::Status ShowTrades(const std::string& address, absl::Time end) {
  const auto client = Client::Create({.gateways = address, .timeout = kLongestStart});
  if (!client.ok()) return client.status();
  const bool redraw = StdoutIsTerminal();
  v1::SubscribeRequest request;
  request.set_client_name("tickgate demo");
  request.add_topics("equity.tbbo");
  for (const char* symbol : {"AAPL", "MSFT", "NVDA", "SPY"}) request.add_symbols(symbol);
  request.set_snapshot(true);
  *request.mutable_conflate_interval() =
      google::protobuf::util::TimeUtil::MillisecondsToDuration(redraw ? 100 : 1000);

  UpdateTable flowing(/*mixed_topics=*/false, absl::LocalTimeZone());
  std::map<std::string, v1::Update> latest;
  int64_t lines_drawn = 0;
  const auto show = [&](const v1::SubscribeResponse& response) {
    if (!redraw)
      return Print(flowing.Render(
          {response.updates().data(), response.updates().data() + response.updates_size()}));
    for (const v1::Update& update : response.updates()) latest[update.symbol()] = update;
    std::vector<const v1::Update*> rows;
    rows.reserve(latest.size());
    for (const auto& [symbol, update] : latest) rows.push_back(&update);
    const std::string table =
        UpdateTable(/*mixed_topics=*/false, absl::LocalTimeZone()).Render(rows);
    // Moves up over the last drawing, and clips long lines so that their count stays right.
    const std::string up = lines_drawn > 0 ? absl::StrCat("\x1b[", lines_drawn, "F") : "";
    lines_drawn = std::ranges::count(table, '\n');
    return Print(
        absl::StrCat(up, "\x1b[?7l", absl::StrReplaceAll(table, {{"\n", "\x1b[K\n"}}), "\x1b[?7h"));
  };
  absl::Status status;
  do {
    status = (*client)->Subscribe(request, [&](const v1::SubscribeResponse& response) {
      return show(response) && absl::Now() < end;
    });
  } while (absl::IsUnavailable(status) && absl::Now() < end &&
           !WaitForStop(absl::Milliseconds(200)));
  return absl::IsUnavailable(status) ? absl::OkStatus() : status;
}

absl::Status Demo(Flags& flags) {
  CatchStopSignals();
  Print("Starting an embedded broker, a simulated feed and a gateway...\n");
  const auto feed = DemoFeed::Start(flags.simulator);
  if (!feed.ok()) return feed.status();
  flags.options.kafka = (*feed)->config();
  const absl::StatusOr<std::string> folder = MakeStateFolder();
  if (!folder.ok()) return folder.status();
  flags.options.state_dir = *folder;
  flags.options.history_bytes = kHistoryBytes;
  flags.options.publish_topics = {"signals.*"};
  const auto running = StartGateway(flags.options, kafka::Admin::CreateForEmbeddedBroker,
                                    SignalMaker((*feed)->broker()));
  if (!running.ok()) return running.status();
  const gateway::Gateway& gateway = **running;

  for (const absl::Time deadline = absl::Now() + kLongestStart; !gateway.Status().ready();) {
    if (WaitForStop(absl::Milliseconds(50))) return (*feed)->Stop();
    if (absl::Now() > deadline) {
      return absl::UnavailableError("the gateway is not ready: " +
                                    gateway.Status().not_ready_reason());
    }
  }
  const std::string address = Reachable(gateway.grpc_address());
  Print(Welcome(address, Reachable(gateway.http_address()), flags.options.kafka.brokers));
  absl::Status status =
      ShowTrades(address, absl::Now() + flags.duration.value_or(absl::InfiniteDuration()));
  RequestStop();
  status.Update((*feed)->Stop());
  return status;
}

}  // namespace

void AddDemo(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  CLI::App& demo =
      *root.add_subcommand("demo", "Run a broker, a simulated feed and a gateway in one process");
  const auto duration = [flags](std::string_view text) {
    double seconds = 0;
    const bool bare = Parse(text, seconds).ok();
    return Parse(absl::StrCat(text, bare ? "s" : ""), flags->duration);
  };
  AddFlag(demo, "--duration", "DURATION", duration,
          "End after this long; a bare number is seconds");
  AddFlag(demo, "--rate", "N", &flags->simulator.records_per_second, "Records a second");
  for (const gateway::Setting& setting : gateway::Settings()) {
    if (setting.name.ends_with("listen") || setting.name == "insecure") {
      AddSetting(demo, setting, &flags->options);
    }
  }
  SetAction(demo, [flags] {
    const double rate = flags->simulator.records_per_second;
    if (rate < 1 || rate > 100'000) return UsageError("--rate: expected 1 to 100000");
    const absl::Status exposure = gateway::CheckExposure(flags->options);
    return exposure.ok() ? Demo(*flags) : UsageError(exposure.message());
  });
}

}  // namespace tickgate::cli
