#include "cli/serve.h"

#include <sys/resource.h>

#include <chrono>
#include <cstdlib>
#include <future>
#include <map>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "gateway/access/grpc_credentials.h"
#include "gateway/config/config_file.h"
#include "gateway/config/kafka_settings.h"
#include "gateway/config/logging.h"

namespace tickgate::cli {
namespace {

// On a busy machine, the process may take a second or two more to be gone.
constexpr absl::Duration kLongestStop = absl::Milliseconds(7500);
constexpr std::chrono::milliseconds kLongestTidying(2000);

struct Flags {
  std::string config;
  gateway::KafkaSources kafka;
  // Applied again once the file that they beat has been read.
  std::map<const gateway::Setting*, const CLI::Option*> settings;
  gateway::Options options;
};

// Each client holds a socket, and the usual soft limit is 1,024.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status Resolve(Flags& flags) {
  gateway::Options& options = flags.options = {};
  absl::Status status;
  if (!flags.config.empty()) status = gateway::ApplyConfigFile(flags.config, options);
  for (const auto& [setting, flag] : flags.settings) {
    const std::vector<std::string>& values = flag->results();
    if (values.empty()) continue;
    status.Update(
        setting->parse(setting->list ? absl::StrJoin(values, ",") : values.back(), options));
  }
  if (status.ok()) status = gateway::CheckConsistency(options);
  if (status.ok()) {
    status = gateway::AddKafkaSettings(flags.kafka, gateway::ProcessEnvironment(), options.kafka);
  }
  return status.ok() ? gateway::CheckExposure(options) : status;
}

absl::Status Serve(const CLI::App& root, Flags& flags) {
  if (const absl::Status status = Resolve(flags); !status.ok()) return UsageError(status.message());
  const gateway::Options& options = flags.options;
  const auto unused = UnusedVariables(root, gateway::ProcessEnvironment());
  if (!unused.ok()) return unused.status();
  gateway::SetUpLogging(options.log);
  for (const std::string& name : *unused) LOG(WARNING) << "ignoring the unknown variable " << name;

  auto running = StartGateway(options);
  if (!running.ok()) {
    if (options.log.format != "json") return running.status();
    LOG(ERROR) << running.status().message();
    return absl::UnknownError("");
  }
  WaitForStop();
  LOG(INFO) << "stopping";
  (*running)->Drain();
  const auto freed = std::async(std::launch::async, [&] { running->reset(); });
  if (freed.wait_for(kLongestTidying) != std::future_status::ready) {
    LOG(INFO) << "stopped, with requests to Kafka unanswered";
    std::quick_exit(0);
  }
  LOG(INFO) << "stopped";
  return absl::OkStatus();
}

}  // namespace

CLI::Option* AddSetting(CLI::App& command, const gateway::Setting& setting,
                        gateway::Options* options) {
  const auto parse = [&setting, options](std::string_view text) {
    return setting.parse(text, *options);
  };
  return AddFlag(command, "--" + setting.name, setting.placeholder, parse, setting.help)
      ->default_str(setting.format(*options));
}

absl::StatusOr<std::unique_ptr<gateway::Gateway>> StartGateway(
    const gateway::Options& options, gateway::Gateway::AdminFactory make_admin,
    gateway::Gateway::MakeTopic make_topic) {
  CatchStopSignals();
  ExitAfterStop(kLongestStop, [] {
    LOG(ERROR) << "the gateway did not stop in time; exiting";
    std::quick_exit(0);
  });
  RaiseOpenFileLimit();
  auto start = std::async(std::launch::async, gateway::Gateway::Start, std::cref(options),
                          make_admin, std::move(make_topic));
  for (bool stopping = false;
       start.wait_for(std::chrono::milliseconds(250)) != std::future_status::ready;
       stopping = StopRequested()) {
    if (!stopping) continue;
    // Nothing has been served, so there is nothing to finish.
    LOG(INFO) << "stopped while starting";
    std::quick_exit(0);
  }
  absl::StatusOr<std::unique_ptr<gateway::Gateway>> running = start.get();
  if (!running.ok()) return running;
  gateway::PassLibraryLogs();
  gateway::LogAlways(absl::LogSeverity::kInfo,
                     absl::StrCat("listening: grpc=", (*running)->grpc_address(),
                                  " http=", (*running)->http_address()));
  return running;
}

void AddServe(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  CLI::App& serve = *root.add_subcommand("serve", "Run a gateway");
  AddFlag(serve, "--config", "FILE", &flags->config, "A YAML file of settings");
  for (const gateway::Setting& setting : gateway::Settings()) {
    flags->settings[&setting] = AddSetting(serve, setting, &flags->options)->group(setting.section);
  }
  AddKafkaSettingFlags(serve, &flags->kafka);
  serve.footer("--max-rows beats the variable TICKGATE_MAX_ROWS, which beats the file's max_rows.");
  SetAction(serve, [flags, &root] { return Serve(root, *flags); });

  CLI::App& settings =
      *root.add_subcommand("settings", "Print a gateway's settings and defaults, in Markdown");
  SetAction(settings, [] {
    Print(gateway::SettingsTable());
    return absl::OkStatus();
  });
}

}  // namespace tickgate::cli
