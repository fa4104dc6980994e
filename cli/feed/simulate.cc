// tickgate simulate
#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/feed/cluster.h"
#include "cli/feed/commands.h"
#include "cli/feed/progress.h"
#include "cli/feed/simulated_feed.h"
#include "cli/terminal.h"
#include "market/topic.h"

namespace tickgate::cli {
namespace {

constexpr double kMaxRate = 10'000'000;

struct Flags {
  kafka::ClientConfig kafka;
  double rate = market::SimulatorOptions().records_per_second;
  std::optional<absl::Duration> duration;
  int64_t seed = 1;
};

// Whether the standard topics are empty. Fails if one is missing.
absl::StatusOr<bool> TopicsAreEmpty(const kafka::ClientConfig& config) {
  const auto cluster = Cluster::Connect(config);
  if (!cluster.ok()) return cluster.status();
  std::vector<kafka::TopicInfo> topics;
  for (const std::string_view name : market::StandardTopics()) {
    const kafka::TopicInfo* topic = cluster->Find(name);
    if (topic == nullptr) {
      return absl::NotFoundError(absl::StrCat("there is no topic ", name, " at ", config.brokers,
                                              ": run `tickgate topics create` first"));
    }
    topics.push_back(*topic);
  }
  const auto ends = cluster->admin->EndOffsets(PartitionsOf(topics), kRequestTimeout);
  if (!ends.ok()) return ends.status();
  return std::ranges::all_of(*ends, [](int64_t end) { return end <= 0; });
}

absl::Status Simulate(const Flags& flags) {
  if (flags.rate <= 0 || flags.rate > kMaxRate) {
    return UsageError("--rate must be above 0 and at most 10,000,000");
  }
  // History behind earlier records would turn event times backwards.
  const absl::StatusOr<bool> backfill = TopicsAreEmpty(flags.kafka);
  if (!backfill.ok()) return backfill.status();
  const auto producer = kafka::Producer::Create(flags.kafka, {.client_id = "tickgate-simulate"});
  if (!producer.ok()) return producer.status();

  CatchStopSignals();
  Note(absl::StrCat("Producing simulated data to the standard topics at ", flags.kafka.brokers,
                    ", ", Counted(std::llround(flags.rate), "record"),
                    " a second. Ctrl-C stops it."));
  const absl::Time end = absl::Now() + flags.duration.value_or(absl::InfiniteDuration());
  absl::Status status;
  {
    Progress progress;
    status = RunSimulatedFeed(
        {.seed = static_cast<uint64_t>(flags.seed), .records_per_second = flags.rate}, *backfill,
        /*head_start=*/absl::ZeroDuration(), **producer, [&] {
          progress.Show((*producer)->delivered());
          return !StopRequested() && absl::Now() < end;
        });
  }
  status.Update((*producer)->Flush(LastFlushTimeout()));
  const std::string sent = Counted((*producer)->delivered(), "simulated record");
  if (!status.ok()) {
    return {status.code(), absl::StrCat(status.message(), "; Kafka acknowledged ", sent)};
  }
  Print(absl::StrCat("Sent ", sent, ".\n"));
  return absl::OkStatus();
}

}  // namespace

absl::Status RunSimulatedFeed(const market::SimulatorOptions& options, bool backfill,
                              absl::Duration head_start, kafka::Producer& producer,
                              absl::FunctionRef<bool()> go_on) {
  constexpr absl::Duration kPause = absl::Milliseconds(5);
  // Keeps a step short when the brokers take less than the rate.
  constexpr absl::Duration kLongestStep = absl::Milliseconds(50);

  absl::Status status;
  std::string name;
  const auto send = [&](std::string_view topic, std::string_view key, std::string_view payload,
                        int64_t time_ns) {
    if (status.ok()) status = producer.Send(name.assign(topic), key, payload, time_ns);
  };
  absl::Time reached = absl::Now();
  market::Simulator simulator(options, absl::ToUnixNanos(reached - head_start));
  if (backfill) simulator.Backfill(send);
  simulator.Advance(absl::ToUnixNanos(reached), send);
  while (status.ok() && go_on()) {
    absl::SleepFor(std::min(reached + kPause - absl::Now(), kPause));
    reached = std::clamp(absl::Now(), reached, reached + kLongestStep);
    simulator.Advance(absl::ToUnixNanos(reached), send);
  }
  return status;
}

void AddSimulateCommand(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  CLI::App& simulate =
      *root.add_subcommand("simulate", "Produce made-up data to the standard topics");
  AddFlag(simulate, "--rate", "N", &flags->rate, "Records a second, over all topics");
  AddFlag(simulate, "--duration", "TIME", &flags->duration, "Stop after this long, such as 30s");
  AddFlag(simulate, "--seed", "N", &flags->seed, "Chooses the prices");
  AddKafkaFlags(simulate, &flags->kafka);
  SetAction(simulate, [flags] { return Simulate(*flags); });
}

}  // namespace tickgate::cli
