#include "cli/feed/doctor/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/feed/doctor/placement.h"
#include "cli/feed/house_rules.h"
#include "cli/terminal.h"
#include "kafka/partitioner.h"

namespace tickgate::cli::doctor {
namespace {

constexpr Rule kMissingTopics = {"missing_topics", "Standard topics are missing",
                                 "run `tickgate topics create`"};
constexpr Rule kUnread = {"unread_partitions", "Partitions could not be read",
                          "check that each has a leader, that this client may read the topic, and "
                          "that a schema registry, if there is one, answers"};
constexpr Rule kLowReplication = {"low_replication", "Replication is too low for the cluster",
                                  "add replicas with Kafka's kafka-reassign-partitions.sh"};
constexpr Rule kFewPartitions = {
    "too_few_partitions", "Too few partitions for the rate",
    "move the feed to a larger topic as docs/producers.md shows; do not add partitions"};
constexpr Rule kCrc32 = {
    "crc32_partitioner", "Keys are placed by CRC32, librdkafka's default, and not by Murmur2",
    "set partitioner=murmur2_random in every librdkafka, confluent-kafka and kcat producer"};
constexpr Rule kResized = {
    "partition_count_changed", "Keys moved when the partition count changed",
    "it heals as old records expire; next time move to a new topic (docs/producers.md)"};
constexpr Rule kMisplaced = {
    "other_partitioner", "Keys are placed by neither Murmur2 nor CRC32",
    "name no partition when producing, and hash by Murmur2 (partitioner=murmur2_random)"};
constexpr Rule kNoKey = {"no_key", "Records have no key", "key every record by its symbol"};
constexpr Rule kBadKey = {"bad_key", "Keys are not UTF-8, or too long",
                          "send the symbol's plain text as the key"};
constexpr Rule kWrappedKey = {
    "wrapped_key",
    "Keys are JSON or have a schema's frame, so clients cannot ask for their symbols",
    "set the topic's key_member, and for frames --schema-registry; or send plain keys"};
constexpr Rule kKeyVariants = {"key_variants", "Keys differ only in case or white space",
                               "spell each symbol one way in all producers; keys are exact"};
constexpr Rule kKeyMismatch = {"key_mismatch", "Keys differ from the payload's symbol",
                               "take the key from the payload's symbol; clients subscribe by key"};
constexpr Rule kNotByRoot = {
    "option_key", "Option records are not keyed by root",
    "key by the root of the OCC symbol, or all of a busy root by contract"};
constexpr Rule kSkew = {"skew", "One partition takes most of a topic's records",
                        "give the hot keys their own topic, or key a busy option root by contract"};
constexpr Rule kUndecodable = {
    "undecodable", "Payloads do not decode",
    "mend the producer, or give the topic settings (docs/payloads.md) and pass --config"};
constexpr Rule kTimeBackwards = {
    "time_backwards", "Event times go backwards",
    "use one producer per symbol, with enable.idempotence=true, and replay to another topic"};
constexpr Rule kKafkaTimeBackwards = {
    "kafka_time_backwards", "Kafka times step back, so replays by time are slow or miss records",
    "load files merged in time order, or into a topic of their own, and mend producers' clocks"};
constexpr Rule kFarEventTime = {
    "event_time_far", "Event times lie years from the records' Kafka times",
    "write whole epoch times, not times of day; load old records with `publish --time-from`"};
constexpr Rule kBadKafkaTime = {
    "kafka_time_bad", "Kafka times are unset or not in milliseconds, so reads by time miss records",
    "mend the producer, or give the topic message.timestamp.type=LogAppendTime"};
constexpr Rule kCompacted = {
    "compacted", "Tick topics are compacted, so replays and resumes skip superseded records",
    "set cleanup.policy=delete on the topic; a gateway's checkpoints keep the latest rows"};
constexpr Rule kIdleGroup = {"idle_group", "The group is not consuming",
                             "check the name, and start a gateway with this --group"};

// A rate measured over seconds is rough, so it must clear a limit by this factor.
constexpr double kRateMargin = 1.25;
constexpr int64_t kFewestKeysToSpread = 4;

// The first few, and how many more there are.
template <typename Range>
std::string Some(const Range& items, size_t most, std::string_view separator = ", ") {
  const size_t size = std::ranges::size(items);
  std::string text = absl::StrJoin(items.begin(), items.begin() + std::min(size, most), separator);
  if (size > most) absl::StrAppend(&text, " and ", size - most, " more");
  return text;
}

class TopicChecks {
 public:
  TopicChecks(const TopicSurvey& topic, Diagnosis& diagnosis)
      : topic_(topic), sample_(topic.sample), diagnosis_(diagnosis) {}

  void Run(const Survey& survey) {
    CheckSize(survey.brokers);
    if (topic_.has_plain_keys) CheckPlacement();
    Report(kNoKey, sample_.no_key);
    Report(kBadKey, sample_.bad_key);
    Report(kWrappedKey, sample_.wrapped_key);
    CheckVariants();
    Report(kKeyMismatch, sample_.key_mismatch);
    Report(kNotByRoot, sample_.not_by_root);
    CheckContractKeys();
    CheckSkew();
    Report(kUndecodable, sample_.undecodable);
    Report(kTimeBackwards, sample_.time_backwards);
    Report(kFarEventTime, sample_.far_event_time);
    Report(kBadKafkaTime, sample_.bad_kafka_time);
    CheckKafkaTimes(survey.time_skew);
    // Open fields may well be a table of latest values.
    if (topic_.kind != market::Kind::kFields &&
        absl::StrContains(topic_.cleanup_policy, "compact")) {
      Report(kCompacted, absl::StrCat("cleanup.policy is ", topic_.cleanup_policy));
    }
  }

 private:
  void Report(const Rule& rule, std::string evidence) {
    diagnosis_.findings.push_back({&rule, topic_.info.name, std::move(evidence)});
  }

  void Report(const Rule& rule, const Tally& tally) {
    if (tally.count > 0) Report(rule, Describe(tally));
  }

  std::string Describe(const Tally& tally) const {
    return absl::StrCat(WithCommas(tally.count), " of ", Counted(sample_.records, "record"),
                        ", as at ", tally.example);
  }

  void CheckSize(int brokers) {
    const kafka::TopicInfo& info = topic_.info;
    if (!topic_.unread.empty()) Report(kUnread, absl::StrCat("number ", Some(topic_.unread, 10)));
    if (info.replication < ReplicationFor(brokers)) {
      Report(kLowReplication, absl::StrCat(info.replication, ", where ", brokers, " brokers allow ",
                                           ReplicationFor(brokers)));
    }
    if (info.partitions < PartitionsFor(topic_.records_per_second / kRateMargin)) {
      Report(kFewPartitions,
             absl::StrCat(Counted(info.partitions, "partition"), " at ",
                          Counted(std::llround(topic_.records_per_second), "record"),
                          " a second, which call for ", PartitionsFor(topic_.records_per_second)));
    }
  }

  void CheckPlacement() {
    const int32_t partitions = topic_.info.partitions;
    for (const auto& [cause, former, keys] : ExplainPlacements(sample_.keys, partitions)) {
      const std::string& key = keys.front();
      std::vector<int32_t> found_on;
      for (const auto& [partition, placement] : sample_.keys.at(key)) found_on.push_back(partition);
      const std::string evidence = absl::StrCat(
          WithCommas(std::ssize(keys)), " of ", Counted(std::ssize(sample_.keys), "key"), "; ",
          Quoted(key), " is on partition", found_on.size() > 1 ? "s " : " ", Some(found_on, 4),
          " and belongs on ", kafka::Murmur2Partition(key, partitions));
      if (cause != Misplacement::Cause::kResized) {
        Report(cause == Misplacement::Cause::kCrc32 ? kCrc32 : kMisplaced, evidence);
      } else {
        Report(kResized, absl::StrCat("from ", former, " to ", partitions,
                                      former == 1 ? ", unless a producer names partition 0" : "",
                                      ": ", evidence));
      }
    }
  }

  void CheckVariants() {
    std::map<std::string, std::vector<std::string>> spellings;
    for (const auto& [key, placements] : sample_.keys) {
      // Also without no-break spaces and byte order marks, which nobody can see.
      std::string plain =
          absl::StrReplaceAll(absl::AsciiStrToUpper(key), {{"\xc2\xa0", ""}, {"\xef\xbb\xbf", ""}});
      std::erase_if(plain, absl::ascii_isspace);
      spellings[plain].push_back(Quoted(key));
    }
    std::vector<std::string> clashes;
    for (const auto& [plain, keys] : spellings) {
      if (keys.size() > 1) clashes.push_back(Some(keys, 3, " / "));
    }
    if (!clashes.empty()) Report(kKeyVariants, Some(clashes, 3));
  }

  // A root may be keyed by contract, but not both ways: a contract would have two partitions.
  void CheckContractKeys() {
    if (sample_.by_contract.count == 0) return;
    for (const auto& [key, placements] : sample_.keys) {
      const std::string_view root = market::RouteByKey(market::Kind::kOption, key).symbol;
      if (root != key && sample_.keys.contains(root)) {
        Report(kNotByRoot, absl::StrCat(Quoted(root), " is keyed both by root and by contract, as ",
                                        Quoted(key)));
        return;
      }
    }
    diagnosis_.notes.push_back(absl::StrCat(
        topic_.info.name, ": keyed by contract and not by root, as suits a very busy root: ",
        Describe(sample_.by_contract)));
  }

  void CheckKafkaTimes(absl::Duration allowed) {
    std::vector<int32_t> partitions;
    for (const auto& [partition, step] : sample_.steps_back) {
      if (absl::Nanoseconds(step.size_ns()) > allowed) partitions.push_back(partition);
    }
    if (partitions.empty()) return;
    const auto describe = [](const Stamp& stamp) {
      return absl::StrCat(
          absl::FormatTime("%FT%TZ", absl::FromUnixNanos(stamp.time_ns), absl::UTCTimeZone()),
          " at offset ", stamp.offset);
    };
    const StepBack& step = sample_.steps_back.at(partitions.front());
    Report(kKafkaTimeBackwards,
           absl::StrCat("partition ", partitions.front(), " goes back ",
                        absl::FormatDuration(absl::Nanoseconds(step.size_ns())), ", from ",
                        describe(step.from), " to ", describe(step.to),
                        partitions.size() > 1 ? "; also " : "",
                        Some(std::span(partitions).subspan(1), 10)));
  }

  // A few keys cannot spread evenly, so a topic that has few is allowed more.
  void CheckSkew() {
    const Load load = MeasureLoad(topic_);
    const int64_t keys = std::ssize(sample_.keys);
    if (!load.uneven || keys < kFewestKeysToSpread) return;
    const auto busiest = std::ranges::max_element(load.shares);
    if (*busiest <= (keys < topic_.info.partitions ? 0.9 : 0.5)) return;
    std::vector<std::string> hot;
    for (const HotKey& key : load.hot_keys | std::views::take(3)) {
      hot.push_back(absl::StrCat(Quoted(key.key), " ", Percent(key.share)));
    }
    Report(kSkew, absl::StrCat("partition ", busiest - load.shares.begin(), " has ",
                               Percent(*busiest), "; the hot keys are ", absl::StrJoin(hot, ", ")));
  }

  const TopicSurvey& topic_;
  const Sample& sample_;
  Diagnosis& diagnosis_;
};

}  // namespace

std::string Percent(double share) { return absl::StrCat(std::lround(100 * share), "%"); }

Load MeasureLoad(const TopicSurvey& topic) {
  constexpr int64_t kEnoughRecords = 500;
  constexpr double kUnevenSkew = 3;
  constexpr size_t kHotKeys = 10;

  Load load;
  const int64_t total = std::reduce(topic.held.begin(), topic.held.end());
  if (total == 0) return load;
  for (const int64_t held : topic.held) {
    load.shares.push_back(static_cast<double>(held) / static_cast<double>(total));
  }
  load.skew = std::ranges::max(load.shares) * static_cast<double>(load.shares.size());
  load.uneven = total >= kEnoughRecords && load.skew >= kUnevenSkew;
  for (const auto& [key, placements] : topic.sample.keys) {
    for (const auto& [partition, placement] : placements) {
      const auto sampled = static_cast<double>(topic.sample.records_by_partition.at(partition));
      load.hot_keys.push_back(
          {key, partition,
           load.shares[partition] * static_cast<double>(placement.records) / sampled});
    }
  }
  std::ranges::stable_sort(load.hot_keys, std::greater(), &HotKey::share);
  load.hot_keys.resize(std::min(load.hot_keys.size(), kHotKeys));
  return load;
}

Diagnosis Diagnose(const Survey& survey) {
  Diagnosis diagnosis{.notes = survey.unchecked};
  if (!survey.missing_topics.empty()) {
    diagnosis.findings.push_back({&kMissingTopics, "", absl::StrJoin(survey.missing_topics, ", ")});
  }
  for (const TopicSurvey& topic : survey.topics) TopicChecks(topic, diagnosis).Run(survey);
  if (const auto& group = survey.group; group && group->info.members.empty()) {
    diagnosis.findings.push_back(
        {&kIdleGroup, "",
         absl::StrCat(Quoted(group->name),
                      group->info.state == "Dead" ? " does not exist" : " has no members")});
  }

  std::map<const Rule*, size_t> first_seen;
  for (const Finding& finding : diagnosis.findings) {
    first_seen.emplace(finding.rule, first_seen.size());
  }
  std::ranges::stable_sort(diagnosis.findings, {},
                           [&](const Finding& finding) { return first_seen[finding.rule]; });
  return diagnosis;
}

}  // namespace tickgate::cli::doctor
