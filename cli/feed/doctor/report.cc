#include "cli/feed/doctor/report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/terminal.h"

namespace tickgate::cli::doctor {
namespace {

constexpr size_t kTopicsPerRule = 2;
constexpr size_t kBars = 5;
constexpr double kFullBar = 40;

std::string Summary(const Survey& survey) {
  int64_t records = 0;
  double rate = 0;
  for (const TopicSurvey& topic : survey.topics) {
    records += topic.sample.records;
    rate += topic.records_per_second;
  }
  return absl::StrCat("Sampled ", Counted(records, "record"), " of ",
                      Counted(std::ssize(survey.topics), "topic"), " on ",
                      Counted(survey.brokers, "broker"),
                      ". Arriving: ", WithCommas(std::llround(rate)), " a second.\n");
}

// Returns how many rules are broken.
int AppendFindings(const std::vector<Finding>& findings, std::string& out) {
  int rules = 0;
  for (auto first = findings.begin(); first != findings.end();) {
    const Rule& rule = *first->rule;
    const auto last = std::find_if(first, findings.end(),
                                   [&](const Finding& finding) { return finding.rule != &rule; });
    const std::span cases(first, last);
    absl::StrAppend(&out, rules == 0 ? "\n" : "", rules + 1, ". ", rule.title, "\n");
    for (const Finding& finding : cases | std::views::take(kTopicsPerRule)) {
      absl::StrAppend(&out, "   ", Printable(finding.topic), finding.topic.empty() ? "" : ": ",
                      Printable(finding.evidence), "\n");
    }
    if (cases.size() > kTopicsPerRule) {
      absl::StrAppend(&out, "   and ", cases.size() - kTopicsPerRule, " more; --json has all\n");
    }
    absl::StrAppend(&out, "   Remedy: ", rule.remedy, ".\n");
    ++rules;
    first = last;
  }
  return rules;
}

void AppendBars(const TopicSurvey& topic, const Load& load, std::string& out) {
  std::vector<int32_t> order(load.shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t i) { return load.shares[i]; });
  absl::StrAppend(&out, "\nSkew: the busiest of ", Counted(topic.info.partitions, "partition"),
                  " of ", Printable(topic.info.name), ", with their hot keys\n");
  for (const int32_t partition : order | std::views::take(kBars)) {
    const double share = load.shares[partition];
    if (share == 0) break;
    std::vector<std::string> hot;
    for (const HotKey& key : load.hot_keys) {
      if (key.partition != partition || hot.size() == 2) continue;
      hot.push_back(absl::StrCat(Printable(Quoted(key.key)), " ", Percent(key.share)));
    }
    absl::StrAppendFormat(&out, "%6d %-*s %4s%s%s\n", partition, static_cast<int>(kFullBar),
                          std::string(static_cast<size_t>(std::ceil(share * kFullBar)), '#'),
                          Percent(share), hot.empty() ? "" : "  ", absl::StrJoin(hot, ", "));
  }
}

// Of one topic only: the first whose skew is a finding, or else the most uneven.
void AppendSkew(const Survey& survey, const Diagnosis& diagnosis, std::string& out) {
  const auto skew = std::ranges::find(diagnosis.findings, "skew",
                                      [](const Finding& finding) { return finding.rule->name; });
  const TopicSurvey* worst = nullptr;
  Load worst_load;
  for (const TopicSurvey& topic : survey.topics) {
    if (skew != diagnosis.findings.end() && skew->topic != topic.info.name) continue;
    Load load = MeasureLoad(topic);
    if (!load.uneven || load.skew <= worst_load.skew) continue;
    worst = &topic;
    worst_load = std::move(load);
  }
  if (worst != nullptr) AppendBars(*worst, worst_load, out);
}

// A row for each member, and one for the partitions that have none.
void AppendGroup(const GroupSurvey& group, std::string& out) {
  absl::StrAppend(&out, "\nGroup ", Printable(group.name), " is ", group.info.state, ", with ",
                  Counted(std::ssize(group.info.members), "member"), ".\n");
  if (group.partitions.empty() && group.info.members.empty()) return;
  Table table({{"MEMBER"}, {"HOST"}, {"PARTITIONS", true}, {"LAG", true}, {"ASSIGNMENT"}});
  std::vector<kafka::MemberInfo> members = group.info.members;
  members.push_back({.client_id = "(nobody)"});
  for (const kafka::MemberInfo& member : members) {
    std::map<std::string, std::vector<int32_t>> owned;
    int64_t count = 0;
    std::optional<int64_t> lag;
    for (const PartitionLag& entry : group.partitions) {
      if (entry.member_id != member.member_id) continue;
      owned[entry.partition.topic].push_back(entry.partition.partition);
      ++count;
      if (entry.lag) lag = lag.value_or(0) + *entry.lag;
    }
    if (member.member_id.empty() && count == 0) continue;
    std::string assignment;
    if (!owned.empty()) {
      absl::StrAppend(&assignment, owned.begin()->first, "/",
                      absl::StrJoin(owned.begin()->second, ","));
    }
    if (owned.size() > 1) {
      absl::StrAppend(&assignment, " and ", Counted(std::ssize(owned) - 1, "more topic"));
    }
    table.AddRow({member.client_id, member.host, absl::StrCat(count), lag ? WithCommas(*lag) : "-",
                  assignment});
  }
  out += table.Render();
}

std::string Object(std::initializer_list<std::pair<std::string_view, std::string>> members) {
  return absl::StrCat("{",
                      absl::StrJoin(members, ",",
                                    [](std::string* out, const auto& member) {
                                      absl::StrAppend(out, "\"", member.first,
                                                      "\":", member.second);
                                    }),
                      "}");
}

template <typename T, typename Render>
std::string List(const std::vector<T>& items, Render render) {
  return absl::StrCat(
      "[",
      absl::StrJoin(items, ",", [&](std::string* out, const T& item) { *out += render(item); }),
      "]");
}

std::string StringOrNull(std::string_view text) { return text.empty() ? "null" : JsonString(text); }

std::string TopicJson(const TopicSurvey& topic) {
  return Object({
      {"topic", JsonString(topic.info.name)},
      {"partitions", absl::StrCat(topic.info.partitions)},
      {"replication", absl::StrCat(topic.info.replication)},
      {"records_per_second", absl::StrCat(std::llround(topic.records_per_second))},
      {"records_by_partition", absl::StrCat("[", absl::StrJoin(topic.held, ","), "]")},
      {"sampled", absl::StrCat(topic.sample.records)},
      {"hot_keys", List(MeasureLoad(topic).hot_keys,
                        [](const HotKey& key) {
                          return Object({{"key", JsonString(key.key)},
                                         {"partition", absl::StrCat(key.partition)},
                                         {"share", absl::StrFormat("%.4f", key.share)}});
                        })},
  });
}

std::string GroupJson(const GroupSurvey& group) {
  const auto member_json = [](const kafka::MemberInfo& member) {
    return Object({{"member_id", JsonString(member.member_id)},
                   {"client_id", JsonString(member.client_id)},
                   {"host", JsonString(member.host)}});
  };
  const auto partition_json = [](const PartitionLag& entry) {
    return Object({{"topic", JsonString(entry.partition.topic)},
                   {"partition", absl::StrCat(entry.partition.partition)},
                   {"member_id", StringOrNull(entry.member_id)},
                   {"lag", entry.lag ? absl::StrCat(*entry.lag) : "null"}});
  };
  return Object({{"name", JsonString(group.name)},
                 {"state", JsonString(group.info.state)},
                 {"members", List(group.info.members, member_json)},
                 {"partitions", List(group.partitions, partition_json)}});
}

}  // namespace

std::string RenderText(const Survey& survey, const Diagnosis& diagnosis) {
  std::string out = Summary(survey);
  const int rules = AppendFindings(diagnosis.findings, out);
  AppendSkew(survey, diagnosis, out);
  for (const std::string& note : diagnosis.notes | std::views::take(kTopicsPerRule)) {
    absl::StrAppend(&out, "\nNote: ", Printable(note), "\n");
  }
  if (survey.group) AppendGroup(*survey.group, out);
  absl::StrAppend(&out, "\n", rules == 0 ? "No findings" : Counted(rules, "finding"), ".\n");
  return out;
}

std::string RenderJson(const Survey& survey, const Diagnosis& diagnosis) {
  const auto finding_json = [](const Finding& finding) {
    return Object({{"rule", JsonString(finding.rule->name)},
                   {"topic", StringOrNull(finding.topic)},
                   {"title", JsonString(finding.rule->title)},
                   {"evidence", JsonString(finding.evidence)},
                   {"remedy", JsonString(finding.rule->remedy)}});
  };
  return Object({{"findings", List(diagnosis.findings, finding_json)},
                 {"notes", List(diagnosis.notes, JsonString)},
                 {"brokers", absl::StrCat(survey.brokers)},
                 {"topics", List(survey.topics, TopicJson)},
                 {"group", survey.group ? GroupJson(*survey.group) : "null"}}) +
         "\n";
}

}  // namespace tickgate::cli::doctor
