#include "cli/status_report.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "cli/terminal.h"

namespace tickgate::cli {
namespace {

using Status = v1::GetStatusResponse;

constexpr int kStreamsShown = 20;
constexpr int kPartitionMarks = 50;

std::string Bytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  const double kib = static_cast<double>(bytes) / 1024;
  if (kib >= 1024 * 1024) return absl::StrFormat("%.1f GiB", kib / (1024 * 1024));
  return kib < 1024 ? absl::StrFormat("%.0f KiB", kib) : absl::StrFormat("%.1f MiB", kib / 1024);
}

std::string NameOf(const v1::MemberStatus& member) {
  return member.address().empty() ? member.client_id() : member.address();
}

// As "0-3,7".
std::string Ranges(const std::set<int>& numbers) {
  std::string out;
  for (const int number : numbers) {
    if (!numbers.contains(number - 1)) {
      absl::StrAppend(&out, out.empty() ? "" : ",", number);
    } else if (!numbers.contains(number + 1)) {
      absl::StrAppend(&out, "-", number);
    }
  }
  return out;
}

// A row for each topic, with each member's partitions of it.
std::string Shares(const v1::GroupStatus& group) {
  std::vector<Table::Column> columns = {{"TOPIC"}};
  std::map<std::string, std::vector<std::set<int>>> topics;
  for (const v1::MemberStatus& member : group.members()) {
    for (const std::string_view key : member.partitions()) {
      const size_t slash = key.rfind('/');
      int number = 0;
      if (!absl::SimpleAtoi(key.substr(slash + 1), &number)) continue;
      auto& shares =
          topics.try_emplace(std::string(key.substr(0, slash)), group.members_size()).first->second;
      shares[columns.size() - 1].insert(number);
    }
    columns.push_back({Printable(NameOf(member))});
  }
  Table table(std::move(columns));
  for (const auto& [topic, shares] : topics) {
    std::vector<std::string> cells = {topic};
    std::ranges::transform(shares, std::back_inserter(cells), Ranges);
    table.AddRow(std::move(cells));
  }
  return table.Render();
}

std::string Age(int64_t from_ns, int64_t to_ns) {
  const absl::Duration age = absl::Trunc(absl::Nanoseconds(to_ns - from_ns), absl::Seconds(1));
  return age > absl::ZeroDuration() ? absl::FormatDuration(age) : "0s";
}

// A stream has no phase until its first response.
std::string PhaseWord(v1::Phase phase) {
  if (phase == v1::PHASE_UNSPECIFIED) return "opening";
  const std::string_view name = v1::Phase_Name(phase);
  return absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

std::string ShortTopic(std::string_view topic) {
  return std::string(absl::StripPrefix(topic, "market_data."));
}

// A character for each partition, or for the worst of several where there are many.
std::string LagMarks(const v1::TopicStatus& topic) {
  constexpr std::string_view kByLag = "-.oO#R";
  const int count = std::max(topic.partition_count(), 1);
  std::string marks(std::min(count, kPartitionMarks), kByLag[0]);
  for (const v1::PartitionStatus& partition : topic.partitions()) {
    if (partition.partition() < 0 || partition.partition() >= count) continue;
    size_t level = 1;
    for (const double seconds : {1, 10, 60}) level += partition.lag_seconds() >= seconds ? 1 : 0;
    if (partition.restoring()) level = kByLag.size() - 1;
    char& mark = marks[partition.partition() * marks.size() / count];
    mark = kByLag[std::max(level, kByLag.find(mark))];
  }
  return marks;
}

std::string Coverage(const v1::TopicStatus& topic) {
  if (!topic.history_problem().empty()) return "not cached: " + topic.history_problem();
  if (topic.history_start_ns() == 0) return "not yet";
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixNanos(topic.history_start_ns()),
                          absl::UTCTimeZone());
}

class Report {
 public:
  Report(const Status& before, const Status& now)
      : before_(before),
        now_(now),
        seconds_(std::max(static_cast<double>(now.time_ns() - before.time_ns()) / 1e9, 1e-9)) {}

  std::string Render() const {
    return absl::StrCat(Summary(), Problems(), Topics(), LastRecords(), Findings(), History(),
                        Shards(), Group(), Streams());
  }

 private:
  std::string Rate(int64_t increase) const {
    return WithCommas(std::llround(static_cast<double>(std::max<int64_t>(increase, 0)) / seconds_));
  }

  std::string Summary() const {
    const v1::Totals& totals = now_.totals();
    const std::string state = now_.ready() ? "ready" : "NOT READY: " + now_.not_ready_reason();
    const std::string kafka =
        now_.kafka_up()
            ? "Kafka is up"
            : absl::StrFormat("KAFKA IS DOWN, and lag is %.0f s old", now_.lag_age_seconds());
    return absl::StrFormat(
        "tickgate %s, up %s, %s; %s\n"
        "streams %s (%s behind), %s updates/s, %s of %s buffered, %s gaps\n"
        "rows %s in %s (%s evicted); replay readers %d of %d busy\n",
        Printable(now_.version()), Age(now_.start_time_ns(), now_.time_ns()), Printable(state),
        kafka, WithCommas(totals.streams()), WithCommas(totals.streams_behind()),
        Rate(totals.updates_sent() - before_.totals().updates_sent()),
        Bytes(totals.buffered_bytes()), Bytes(totals.buffered_bytes_limit()),
        WithCommas(totals.gaps()), WithCommas(totals.rows()), Bytes(totals.row_bytes()),
        WithCommas(totals.rows_evicted()), totals.replay_readers_busy(), totals.replay_readers());
  }

  std::string Problems() const {
    std::string out;
    for (const v1::TopicProblem& problem : now_.problems()) {
      absl::StrAppend(&out, "problem: ", Printable(problem.message()), "\n");
    }
    if (const int64_t failures = now_.totals().jwt_key_failures(); failures > 0) {
      absl::StrAppend(&out, "note: the JWT issuer's keys could not be read ", WithCommas(failures),
                      " times since the start\n");
    }
    if (const int64_t lost = now_.totals().audit_lines_lost(); lost > 0) {
      absl::StrAppend(&out, "problem: the audit log has lost ", WithCommas(lost), " lines\n");
    }
    return out.empty() ? "" : "\n" + out;
  }

  std::string Topics() const {
    if (now_.topics().empty()) return "\nno topics\n";
    std::map<std::pair<std::string_view, int>, int64_t> earlier;
    for (const v1::TopicStatus& topic : before_.topics()) {
      for (const auto& partition : topic.partitions()) {
        earlier[{topic.name(), partition.partition()}] = partition.records();
      }
    }
    Table table({{"TOPIC"},
                 {"RECORDS/S", true},
                 {"LAG", true},
                 {"LAG_S", true},
                 {"ROWS", true},
                 {"PARTITIONS"}});
    for (const v1::TopicStatus& topic : now_.topics()) {
      int64_t records = 0;
      int64_t lag = 0;
      int64_t rows = 0;
      double lag_seconds = 0;
      for (const v1::PartitionStatus& partition : topic.partitions()) {
        const auto then = earlier.find({topic.name(), partition.partition()});
        if (then != earlier.end()) records += partition.records() - then->second;
        lag += partition.lag_records();
        rows += partition.rows();
        lag_seconds = std::max(lag_seconds, partition.lag_seconds());
      }
      table.AddRow({ShortTopic(topic.name()), Rate(records), WithCommas(lag),
                    absl::StrFormat("%.1f", lag_seconds), WithCommas(rows), LagMarks(topic)});
    }
    return absl::StrCat(
        "\n", table.Render(),
        "lag: . under 1 s, o 10 s, O 60 s, # more; R restoring, - not this gateway's\n");
  }

  std::string LastRecords() const {
    Table table({{"TOPIC"}, {"LAST RECORD"}});
    for (const v1::TopicStatus& topic : now_.topics()) {
      const int64_t last_ns = topic.last_record_time_ns();
      table.AddRow({ShortTopic(topic.name()),
                    last_ns == 0 ? "none known" : Age(last_ns, now_.time_ns()) + " ago"});
    }
    return now_.topics().empty() ? "" : "\n" + table.Render();
  }

  std::string Findings() const {
    std::vector<std::vector<std::string>> rows;
    std::string notes;
    for (const v1::TopicStatus& topic : now_.topics()) {
      const auto add = [&](std::string_view kind, const auto& counts) {
        for (const auto& [reason, count] : counts) {
          if (count > 0)
            rows.push_back(
                {ShortTopic(topic.name()), absl::StrCat(kind, reason), WithCommas(count)});
        }
      };
      add("bad record: ", topic.bad_records());
      add("broken rule: ", topic.violations());
      const std::string name = Printable(ShortTopic(topic.name()));
      for (const v1::FaultExample& example : topic.examples()) {
        absl::StrAppend(&notes, name, " ", example.partition(), "/", example.offset(), ", key \"",
                        Printable(example.key()), "\": ", Printable(example.error()), "\n");
      }
      if (topic.records_unchecked() > 0) {
        absl::StrAppend(&notes, name, ": faults are counted in a sample; ",
                        WithCommas(topic.records_unchecked()), " payloads were not checked\n");
      }
    }
    std::ranges::sort(rows);
    Table table({{"TOPIC"}, {"PROBLEM"}, {"COUNT", true}});
    for (const auto& row : rows) table.AddRow(row);
    if (!rows.empty()) notes.insert(0, table.Render());
    return notes.empty() ? "" : "\n" + notes;
  }

  std::string History() const {
    if (!now_.has_history()) return "";
    const v1::HistoryStatus& history = now_.history();
    std::string out = absl::StrFormat(
        "\nhistory cache %s of %s; records served %s, backfilled %s; file failures %s\n",
        Bytes(history.bytes()), Bytes(history.bytes_limit()), WithCommas(history.records_served()),
        WithCommas(history.records_backfilled()), WithCommas(history.failures()));
    if (!history.problem().empty()) {
      absl::StrAppend(&out, "problem: ", Printable(history.problem()), "\n");
    }
    Table table({{"TOPIC"}, {"CACHED SINCE"}});
    for (const v1::TopicStatus& topic : now_.topics()) {
      table.AddRow({ShortTopic(topic.name()), Coverage(topic)});
    }
    return now_.topics().empty() ? out : out + table.Render();
  }

  std::string Shards() const {
    Table table({{"SHARD"}, {"RECORDS/S", true}, {"BUSY", true}, {"QUEUED", true}});
    for (int i = 0; i < now_.shards_size(); ++i) {
      const v1::ShardStatus& shard = now_.shards(i);
      const v1::ShardStatus& then = i < before_.shards_size() ? before_.shards(i) : shard;
      const double busy = std::max(shard.busy_seconds() - then.busy_seconds(), 0.0) / seconds_;
      table.AddRow({absl::StrCat(i), Rate(shard.records() - then.records()),
                    absl::StrFormat("%.0f%%", 100 * busy), WithCommas(shard.queued_batches())});
    }
    return "\n" + table.Render();
  }

  std::string Group() const {
    const v1::GroupStatus& group = now_.group();
    if (group.name().empty()) return "";
    std::string out = absl::StrCat("\ngroup ", Printable(group.name()), ", rebalances ",
                                   group.rebalances(), "\n");
    Table table({{"MEMBER"}, {"HOST"}, {"PARTITIONS", true}, {""}});
    for (const v1::MemberStatus& member : group.members()) {
      const std::string_view note = member.address().empty() ? "not a gateway" : "";
      table.AddRow({NameOf(member), member.host(), WithCommas(member.partitions_size()),
                    std::string(member.is_self() ? "this one" : note)});
    }
    if (!group.members().empty()) out += table.Render();
    if (group.members_size() > 1) out += "\n" + Shares(group);
    for (const std::string& problem : group.problems()) {
      absl::StrAppend(&out, "problem: ", Printable(problem), "\n");
    }
    return out;
  }

  std::string Streams() const {
    if (now_.streams().empty()) return "";
    Table table({{"CLIENT"},
                 {"PRINCIPAL"},
                 {"PEER"},
                 {"PHASE"},
                 {"AGE", true},
                 {"SENT", true},
                 {"BACKLOG", true},
                 {"LATE_S", true},
                 {"LATE", true},
                 {"SELECTION"}});
    for (int i = 0; i < std::min(now_.streams_size(), kStreamsShown); ++i) {
      const v1::StreamStatus& stream = now_.streams(i);
      std::string selection = absl::StrJoin(
          stream.topics(), ",",
          [](std::string* out, const std::string& topic) { *out += ShortTopic(topic); });
      absl::StrAppend(&selection, selection.empty() ? "every topic " : " ",
                      stream.all_symbols() ? "(all)" : absl::StrJoin(stream.symbols(), ","),
                      stream.symbol_count() > stream.symbols_size() ? ",..." : "");
      table.AddRow({stream.client_name() + (stream.relayed() ? " (relayed)" : ""),
                    stream.principal() + (stream.subject().empty() ? "" : "/" + stream.subject()),
                    stream.peer(), PhaseWord(stream.phase()),
                    Age(stream.start_time_ns(), now_.time_ns()), WithCommas(stream.updates_sent()),
                    Bytes(stream.backlog_bytes()), absl::StrFormat("%.0f", stream.late_seconds()),
                    WithCommas(stream.late_records()), selection});
    }
    const int hidden = now_.streams_size() - kStreamsShown;
    return absl::StrCat(
        "\n", table.Render(),
        hidden > 0 ? absl::StrCat("and ", hidden, " more; --json lists them\n") : "");
  }

  const Status& before_;
  const Status& now_;
  const double seconds_;
};

}  // namespace

std::string StatusReport(const Status& before, const Status& now) {
  return Report(before, now).Render();
}

}  // namespace tickgate::cli
