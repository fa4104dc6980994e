// tickgate publish
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/feed/cluster.h"
#include "cli/feed/commands.h"
#include "cli/feed/payload_splitter.h"
#include "cli/feed/progress.h"
#include "cli/feed/record_times.h"
#include "cli/selection.h"
#include "cli/terminal.h"
#include "kafka/producer.h"
#include "market/payload_key.h"

namespace tickgate::cli {
namespace {

struct Flags {
  kafka::ClientConfig kafka;
  std::string topic;
  std::string file;
  std::string key = "symbol";
  std::optional<market::Kind> kind;
  std::optional<double> rate;
  int64_t skip = 0;
  std::optional<std::string> time_from;
  std::optional<absl::TimeZone> zone;
};

absl::StatusOr<std::string> ResolveTopic(const Flags& flags, const Cluster& cluster) {
  for (const char* prefix : {"market_data.", "signals.", ""}) {
    if (const auto* topic = cluster.Find(prefix + flags.topic)) return topic->name;
  }
  std::vector<std::string> names;
  for (const kafka::TopicInfo& topic : cluster.info.topics) {
    names.push_back(topic.name);
    names.push_back(topic.name.substr(topic.name.find('.') + 1));
  }
  return absl::NotFoundError(absl::StrCat("there is no topic ", flags.topic, " at ",
                                          flags.kafka.brokers, " (`tickgate topics create` makes ",
                                          "topics)", DidYouMean(flags.topic, names)));
}

// Spaces records evenly. Time lost to a slow input is not made up for in a burst.
class Pacer {
 public:
  explicit Pacer(double rate) : interval_(absl::Seconds(1 / rate)) {}

  // False if a stop is requested meanwhile.
  bool Wait() {
    const absl::Time now = absl::Now();
    const absl::Duration early = due_ - now;
    due_ = std::max(due_, now - absl::Milliseconds(100)) + interval_;
    return early < absl::Milliseconds(1) || !WaitForStop(early);
  }

 private:
  const absl::Duration interval_;
  absl::Time due_ = absl::Now();
};

class Publisher {
 public:
  Publisher(const Flags& flags, std::string topic, kafka::Admin& admin, kafka::Producer& producer)
      : flags_(flags),
        topic_(std::move(topic)),
        kind_(flags.kind.value_or(market::DefaultSettings(topic_).kind)),
        producer_(producer) {
    if (!flags.time_from) return;
    times_.emplace(*flags.time_from, flags.zone);
    time_check_.emplace(admin, topic_);
  }

  // Queues records up to the first fault.
  absl::Status SendFile() {
    Progress progress;
    const auto go_on = [&] {
      progress.Show(queued_);
      return !StopRequested();
    };
    const absl::StatusOr<Source> file = OpenFile(flags_.file, go_on);
    if (!file.ok()) return file.status();
    PayloadSplitter splitter(AsUtf8(*file));
    std::optional<Pacer> pacer;
    if (flags_.rate) pacer.emplace(*flags_.rate);
    for (int64_t number = 1;; ++number) {
      const auto payload = splitter.Next();
      absl::Status status = payload.status();
      if (status.ok() && !payload->has_value()) return status;
      if (status.ok() && number > flags_.skip) {
        const bool stopped = pacer && !(pacer->Wait() && go_on());
        status = stopped ? absl::CancelledError("interrupted") : Send(**payload, splitter.line());
      }
      if (!status.ok()) {
        const std::string name = flags_.file == "-" ? "standard input" : flags_.file;
        // The line alone does not find a record in an array that is written on one.
        const std::string record =
            number > splitter.line() ? absl::StrCat(", record ", number) : "";
        return At(absl::StrCat(name, ", line ", splitter.line(), record), status);
      }
    }
  }

  void WarnOfTimes() const {
    if (time_check_) time_check_->Warn();
  }

  int64_t queued() const { return queued_; }

 private:
  absl::Status Send(std::string_view payload, int64_t line) {
    const absl::StatusOr<std::string> key = keys_.FindKey(kind_, payload, flags_.key);
    if (absl::IsNotFound(key.status())) {
      return absl::NotFoundError(
          absl::StrCat(key.status().message(), " (--key names another member)"));
    }
    if (!key.ok()) return key.status();
    // To the producer, zero means now.
    const auto time_ns = times_ ? times_->Find(*key, payload) : absl::StatusOr<int64_t>(0);
    if (!time_ns.ok()) return time_ns.status();
    absl::Status status = producer_.Send(topic_, *key, payload, *time_ns);
    if (!status.ok()) return status;
    ++queued_;
    if (time_check_) time_check_->Add(*time_ns, line);
    return status;
  }

  const Flags& flags_;
  const std::string topic_;
  const market::Kind kind_;
  kafka::Producer& producer_;
  market::KeyFinder keys_;
  std::optional<TimeFinder> times_;
  std::optional<TimeCheck> time_check_;
  int64_t queued_ = 0;
};

absl::Status Publish(const Flags& flags) {
  if (flags.rate.value_or(1) <= 0) return UsageError("--rate must be above 0");
  if (flags.time_from == "") return UsageError("--time-from is empty");
  if (flags.zone && !flags.time_from) return UsageError("--tz needs --time-from");
  const auto cluster = Cluster::Connect(flags.kafka);
  if (!cluster.ok()) return cluster.status();
  const absl::StatusOr<std::string> topic = ResolveTopic(flags, *cluster);
  if (!topic.ok()) return topic.status();
  const auto producer = kafka::Producer::Create(flags.kafka, {.client_id = "tickgate-publish"});
  if (!producer.ok()) return producer.status();

  CatchStopSignals();
  Publisher publisher(flags, *topic, *cluster->admin, **producer);
  const absl::Status read = publisher.SendFile();
  const absl::Status flushed = (*producer)->Flush(LastFlushTimeout());
  publisher.WarnOfTimes();
  const int64_t sent = (*producer)->delivered();
  if (!flushed.ok()) {
    return {flushed.code(),
            absl::StrCat(flushed.message(), "; Kafka acknowledged ", WithCommas(sent), " of ",
                         Counted(publisher.queued(), "record"), " sent")};
  }
  if (!read.ok()) {
    const std::string resume =
        sent == 0 ? "" : absl::StrCat(", so go on with --skip ", flags.skip + sent);
    return {read.code(), absl::StrCat(read.message(), "; ", Counted(sent, "record"),
                                      sent == 1 ? " was" : " were", " sent", resume)};
  }
  Print(absl::StrCat("Sent ", Counted(sent, "record"), " to ", *topic, ".\n"));
  return absl::OkStatus();
}

}  // namespace

void AddPublishCommand(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  CLI::App& publish = *root.add_subcommand("publish", "Produce a file of JSON records to a topic");
  AddArgument(publish, "TOPIC", &flags->topic, "A topic that exists")->required();
  AddArgument(publish, "FILE", &flags->file,
              "JSON Lines or a JSON array, gzipped or not; - is stdin")
      ->required();
  AddFlag(publish, "--key", "MEMBER", &flags->key, "The member that gives a record's key")
      ->envname("");
  const auto kind = [flags](std::string_view text) {
    const absl::StatusOr<market::Kind> parsed = market::ParseKind(text);
    if (parsed.ok()) flags->kind = *parsed;
    return parsed.status();
  };
  AddFlag(publish, "--kind", "KIND", kind,
          "The topic's kind, if its name hides it; option records are keyed by root")
      ->envname("");
  AddFlag(publish, "--time-from", "MEMBER", &flags->time_from,
          "The member that gives a record's Kafka time; unset, it is now")
      ->envname("");
  const auto zone = [flags](std::string_view name) {
    return ParseZone(name, flags->zone.emplace());
  };
  AddFlag(publish, "--tz", "ZONE", zone, "The zone of those times that name none")->envname("");
  AddFlag(publish, "--rate", "N", &flags->rate, "Records a second")->default_str("no limit");
  AddFlag(publish, "--skip", "N", &flags->skip, "Leave out the first N records")->envname("");
  AddKafkaFlags(publish, &flags->kafka);
  SetAction(publish, [flags] { return Publish(*flags); });
}

}  // namespace tickgate::cli
