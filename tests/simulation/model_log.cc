#include "tests/simulation/model_log.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tickgate::simulation {

const ModelRecord* ModelPartition::From(int64_t offset) const {
  const auto found = std::ranges::lower_bound(records, offset, {}, &ModelRecord::offset);
  return found == records.end() ? nullptr : &*found;
}

ModelLog::ModelLog() {
  for (const kafka::TopicInfo& topic : cluster_.topics) {
    for (int32_t number = 0; number < topic.partitions; ++number) {
      partitions_.push_back({{topic.name, number}, absl::StrCat(topic.name, "/", number)});
    }
  }
}

const ModelPartition& ModelLog::Find(const kafka::TopicPartition& name) const {
  return *std::ranges::find(partitions_, name, &ModelPartition::name);
}

void ModelLog::AppendRandom(Random& random, int64_t wall_ns) {
  const std::string& topic = random.Pick(partitions_).name.topic;
  const auto is_of_topic = [&](const ModelPartition& one) { return one.name.topic == topic; };
  // Skewed, so that some symbols are absent for long stretches.
  const int symbol = std::min(random.Below(kSymbols.size()), random.Below(kSymbols.size()));
  ModelPartition& partition = std::ranges::find_if(
      partitions_, is_of_topic)[symbol % std::ranges::count_if(partitions_, is_of_topic)];
  if (random.OneIn(12)) {
    ++partition.end;  // A transaction marker.
    return;
  }
  now_ns_ += 10;
  ModelRecord record{.offset = partition.end++,
                     .time_ns = now_ns_ - (int64_t{5} * random.Below(6)),
                     .tombstone = random.OneIn(15),
                     .key = kSymbols[symbol],
                     .symbol = kSymbols[symbol],
                     .appended_ns = wall_ns};
  if (absl::StrContains(topic, "options") && !(record.tombstone && random.OneIn(3))) {
    record.call = random.OneIn(2);
    record.contract = absl::StrFormat("%-6s251028%c0%d000000", record.symbol,
                                      record.call ? 'C' : 'P', 1 + random.Below(3));
    if (record.tombstone) record.key = record.contract;
  }
  if (!record.tombstone) {
    record.size = random.Below(10);
    record.value =
        absl::StrFormat(R"({"price":%d,"size":%s%s})", record.offset,
                        record.size == 0 ? "null" : absl::StrCat(record.size),
                        record.contract.empty() ? "" : R"(,"chain":")" + record.contract + "\"");
  }
  partition.records.push_back(std::move(record));
}

ModelLog::Offsets ModelLog::BeginOffsets(Asked asked, absl::Duration /*timeout*/) {
  return std::vector<int64_t>(asked.size());
}

ModelLog::Offsets ModelLog::EndOffsets(Asked asked, absl::Duration /*timeout*/) {
  std::vector<int64_t> ends;
  for (const kafka::TopicPartition& name : asked) ends.push_back(Find(name).end);
  return ends;
}

ModelLog::Offsets ModelLog::OffsetsAt(Asked asked, absl::Time time, absl::Duration /*timeout*/) {
  std::vector<int64_t> offsets;
  for (const kafka::TopicPartition& name : asked) {
    const std::deque<ModelRecord>& records = Find(name).records;
    const auto first = std::ranges::find_if(
        records, [&](const ModelRecord& one) { return one.time_ns >= absl::ToUnixNanos(time); });
    offsets.push_back(first == records.end() ? kNone : first->offset);
  }
  return offsets;
}

}  // namespace tickgate::simulation
