#include "cli/feed/doctor/time_probes.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "cli/feed/cluster.h"

namespace tickgate::cli::doctor {
namespace {

constexpr int64_t kStrides = 32;
constexpr int64_t kOffsetsPerProbe = 4;

class Prober {
 public:
  Prober(std::span<const Range> logs, kafka::Admin& admin, kafka::Reader& reader)
      : logs_(logs), admin_(admin), reader_(reader), wanted_(logs.size()) {
    probes_.times_ns.resize(logs.size());
  }

  TimeProbes Run() && {
    std::map<std::string_view, std::vector<size_t>> by_topic;
    for (size_t i = 0; i < logs_.size(); ++i) {
      const Range& log = logs_[i];
      if (log.next >= log.end) continue;
      by_topic[log.partition.topic].push_back(i);
      const int64_t span = std::max<int64_t>(log.end - log.next - kOffsetsPerProbe, 0);
      for (int64_t n = 0; n <= kStrides; ++n) wanted_[i].insert(log.next + (span * n / kStrides));
    }
    ReadWanted();
    for (const auto& [topic, indexes] : by_topic) LookUpTimes(indexes);
    ReadWanted();
    return std::move(probes_);
  }

 private:
  // In rounds of one probe from each log. A log that does not answer is asked no more.
  void ReadWanted() {
    while (!std::ranges::all_of(wanted_, &std::set<int64_t>::empty)) {
      std::vector<Range> round(logs_.size());
      for (size_t i = 0; i < logs_.size(); ++i) {
        if (wanted_[i].empty()) continue;
        const int64_t from = wanted_[i].extract(wanted_[i].begin()).value();
        round[i] = {logs_[i].partition, from, std::min(from + kOffsetsPerProbe, logs_[i].end)};
      }
      probes_.status.Update(ReadRanges(reader_, round, [&](size_t i, const kafka::Record& record) {
        if (record.time_ns > 0) probes_.times_ns[i][record.offset] = record.time_ns;
      }));
      for (size_t i = 0; i < logs_.size(); ++i) {
        if (round[i].done()) continue;
        wanted_[i].clear();
        const auto& [topic, partition] = logs_[i].partition;
        probes_.status.Update(
            absl::UnavailableError(absl::StrCat("no records came from ", topic, "/", partition)));
      }
    }
  }

  // One request asks all of a topic's partitions for one time.
  void LookUpTimes(const std::vector<size_t>& indexes) {
    std::vector<kafka::TopicPartition> partitions;
    std::vector<int64_t> seen_ns;
    for (const size_t i : indexes) {
      partitions.push_back(logs_[i].partition);
      for (const auto& [offset, time_ns] : probes_.times_ns[i]) seen_ns.push_back(time_ns);
    }
    if (seen_ns.empty()) return;
    std::ranges::sort(seen_ns);
    std::set<int64_t> asked_ns;
    for (int64_t n = 1; n <= kStrides; ++n) {
      asked_ns.insert(seen_ns[(std::ssize(seen_ns) - 1) * n / kStrides]);
    }
    for (const int64_t time_ns : asked_ns) {
      const auto offsets =
          admin_.OffsetsAt(partitions, absl::FromUnixNanos(time_ns), kRequestTimeout);
      if (!offsets.ok()) return probes_.status.Update(offsets.status());
      for (size_t n = 0; n < indexes.size(); ++n) {
        const size_t i = indexes[n];
        const int64_t offset = (*offsets)[n];
        if (offset < logs_[i].next || offset >= logs_[i].end) continue;
        if (!probes_.times_ns[i].contains(offset)) wanted_[i].insert(offset);
      }
    }
  }

  const std::span<const Range> logs_;
  kafka::Admin& admin_;
  kafka::Reader& reader_;
  std::vector<std::set<int64_t>> wanted_;  // For each log, where the probes yet to be taken start.
  TimeProbes probes_;
};

}  // namespace

TimeProbes ProbeTimes(std::span<const Range> logs, kafka::Admin& admin, kafka::Reader& reader) {
  return Prober(logs, admin, reader).Run();
}

}  // namespace tickgate::cli::doctor
