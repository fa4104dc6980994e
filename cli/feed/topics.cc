// tickgate topics create, tickgate topics list
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/feed/cluster.h"
#include "cli/feed/commands.h"
#include "cli/feed/house_rules.h"
#include "cli/terminal.h"
#include "gateway/config/topic_patterns.h"
#include "market/topic.h"

namespace tickgate::cli {
namespace {

struct CreateFlags {
  kafka::ClientConfig kafka;
  std::vector<std::string> topics;
  std::optional<int> partitions;
  std::optional<double> rate;
  std::optional<int> replication;
};

struct ListFlags {
  kafka::ClientConfig kafka;
  TopicSelection topics;
  bool json = false;
};

// Brokers learn of a topic a moment after it is created. The next command must find it.
absl::Status AwaitTopics(Cluster& cluster, const std::vector<std::string>& names) {
  const absl::Time deadline = absl::Now() + kRequestTimeout;
  while (true) {
    const auto absent = std::ranges::find_if(
        names, [&](const std::string& name) { return cluster.Find(name) == nullptr; });
    if (absent == names.end()) return absl::OkStatus();
    if (absl::Now() > deadline) {
      return absl::UnavailableError(
          absl::StrCat(*absent, " was created, but the brokers do not list it yet"));
    }
    absl::SleepFor(absl::Milliseconds(50));
    auto info = cluster.admin->DescribeCluster(kRequestTimeout);
    if (!info.ok()) return info.status();
    cluster.info = *std::move(info);
  }
}

absl::Status Create(const CreateFlags& flags) {
  if (flags.partitions && flags.rate) return UsageError("give --partitions or --rate, not both");
  if (flags.partitions == 0) return UsageError("--partitions must be at least 1");
  if (flags.replication == 0) return UsageError("--replication-factor must be at least 1");
  if (flags.rate.value_or(0) < 0) return UsageError("--rate may not be negative");
  auto cluster = Cluster::Connect(flags.kafka);
  if (!cluster.ok()) return cluster.status();
  std::vector<std::string> names;
  for (const std::string& name : flags.topics) names.push_back(gateway::FullTopicPattern(name));
  if (names.empty()) names.assign(market::StandardTopics().begin(), market::StandardTopics().end());

  const int32_t partitions = flags.partitions.value_or(PartitionsFor(flags.rate.value_or(0)));
  const int32_t replication = flags.replication.value_or(ReplicationFor(cluster->info.brokers));
  std::vector<std::string> created;
  for (const std::string& name : names) {
    if (cluster->Find(name) != nullptr) continue;
    absl::Status status =
        cluster->admin->CreateTopic({name, partitions, replication}, kRequestTimeout);
    if (status.ok()) {
      created.push_back(name);
    } else if (!absl::IsAlreadyExists(status)) {
      if (!created.empty()) Note(absl::StrCat("Created ", absl::StrJoin(created, ", "), "."));
      return status;
    }
  }
  if (absl::Status status = AwaitTopics(*cluster, names); !status.ok()) return status;

  Table table({{"TOPIC"}, {"PARTITIONS", true}, {"REPLICATION", true}, {"RESULT"}});
  bool differs = false;
  for (const std::string& name : names) {
    const kafka::TopicInfo& topic = *cluster->Find(name);
    differs |= (flags.partitions || flags.rate) && topic.partitions != partitions;
    table.AddRow({name, absl::StrCat(topic.partitions), absl::StrCat(topic.replication),
                  std::ranges::count(created, name) > 0 ? "created" : "exists"});
    if (!TopicSelection().Has(name)) {
      Note(absl::StrCat(name, " is not under market_data. or signals., so a gateway serves it ",
                        "only if its --topics says so."));
    }
  }
  Print(table.Render());
  if (differs) {
    Note(absl::StrCat("Topics that exist keep their partition count: changing it to ", partitions,
                      " would move keys and break their order. See docs/producers.md."));
  }
  return absl::OkStatus();
}

// The offsets that each topic spans. Nothing for one with a partition that cannot be asked.
absl::StatusOr<std::vector<std::optional<int64_t>>> CountRecords(
    kafka::Admin& admin, const std::vector<kafka::TopicInfo>& topics) {
  const std::vector<kafka::TopicPartition> partitions = PartitionsOf(topics);
  const auto begin = admin.BeginOffsets(partitions, kRequestTimeout);
  if (!begin.ok()) return begin.status();
  const auto end = admin.EndOffsets(partitions, kRequestTimeout);
  if (!end.ok()) return end.status();
  std::vector<std::optional<int64_t>> counts;
  size_t at = 0;
  for (const kafka::TopicInfo& topic : topics) {
    std::optional<int64_t>& count = counts.emplace_back(0);
    for (int32_t i = 0; i < topic.partitions; ++i, ++at) {
      if ((*begin)[at] < 0 || (*end)[at] < 0) count.reset();
      if (count) *count += (*end)[at] - (*begin)[at];
    }
  }
  return counts;
}

absl::Status List(const ListFlags& flags) {
  const auto cluster = Cluster::Connect(flags.kafka);
  if (!cluster.ok()) return cluster.status();
  const std::vector<kafka::TopicInfo> topics = flags.topics.Of(*cluster);
  const auto counts = CountRecords(*cluster->admin, topics);
  if (!counts.ok()) return counts.status();

  Table table(
      {{"TOPIC"}, {"KIND"}, {"PARTITIONS", true}, {"REPLICATION", true}, {"RECORDS", true}});
  std::string lines;
  for (size_t i = 0; i < topics.size(); ++i) {
    const kafka::TopicInfo& topic = topics[i];
    const std::optional<int64_t> count = (*counts)[i];
    const std::string kind(market::KindName(market::DefaultSettings(topic.name).kind));
    table.AddRow({topic.name, kind, absl::StrCat(topic.partitions), absl::StrCat(topic.replication),
                  count ? WithCommas(*count) : "?"});
    absl::StrAppend(&lines, R"({"topic":)", JsonString(topic.name), R"(,"kind":")", kind,
                    R"(","partitions":)", topic.partitions, R"(,"replication":)", topic.replication,
                    R"(,"records":)", count ? absl::StrCat(*count) : "null", "}\n");
  }
  Print(flags.json ? lines : table.Render());
  if (const auto missing = flags.topics.MissingFrom(*cluster); !missing.empty()) {
    Note(absl::StrCat("The cluster lacks ", Counted(std::ssize(missing), "standard topic"),
                      ": run `tickgate topics create`."));
  }
  return absl::OkStatus();
}

}  // namespace

void AddTopicsCommand(CLI::App& root) {
  CLI::App& topics = *root.add_subcommand("topics", "Create or list the feed's topics in Kafka");

  auto flags = std::make_shared<CreateFlags>();
  CLI::App& create =
      *topics.add_subcommand("create", "Create topics, and leave those that exist alone");
  AddArgument(create, "TOPIC", &flags->topics,
              "Topics to create; the standard ones if none is named");
  AddFlag(create, "--partitions", "N", &flags->partitions, "Partitions of each new topic")
      ->default_str(absl::StrCat(PartitionsFor(0)));
  AddFlag(create, "--rate", "N", &flags->rate,
          "Records a second in each topic, which sets the partitions");
  AddFlag(create, "--replication-factor", "N", &flags->replication, "Copies of each partition")
      ->default_str("3, or as many as there are brokers");
  AddKafkaFlags(create, &flags->kafka);
  SetAction(create, [flags] { return Create(*flags); });

  auto list_flags = std::make_shared<ListFlags>();
  CLI::App& list = *topics.add_subcommand("list", "List the feed's topics");
  list_flags->topics.AddFlagTo(list);
  AddFlag(list, "--json", "", &list_flags->json, "Print JSON Lines");
  AddKafkaFlags(list, &list_flags->kafka);
  SetAction(list, [list_flags] { return List(*list_flags); });
}

}  // namespace tickgate::cli
