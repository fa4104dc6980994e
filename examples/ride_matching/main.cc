#include <atomic>
#include <csignal>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "examples/ride_matching/matcher.h"

namespace {

std::atomic<bool> stop = false;

}  // namespace

int main(int argc, char** argv) {
  ride_matching::Options options;
  double max_silence_s = absl::ToDoubleSeconds(options.max_silence);
  CLI::App app("Proposes the nearest driver for each ride request.");
  app.option_defaults()->always_capture_default();
  app.add_option("--brokers", options.kafka.brokers, "Kafka, as HOST:PORT")->required();
  app.add_option("--state-dir", options.state_dir, "This instance's own folder")->required();
  app.add_option("--group", options.group, "The consumer group that shares the requests");
  app.add_option("--topic-prefix", options.topic_prefix, "Put before the three topics' names");
  app.add_option("--max-silence", max_silence_s, "Seconds until a silent driver is not matched")
      ->check(CLI::Range(0.001, 1e9));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  options.max_silence = absl::Seconds(max_silence_s);

  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { stop = true; });
  const absl::Status status = ride_matching::Run(options, stop);
  if (!status.ok()) std::cerr << "ride_matching: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
