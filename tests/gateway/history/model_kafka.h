// A Kafka whose logs a test edits at will. One thread uses it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "kafka/admin.h"
#include "kafka/reader.h"

namespace tickgate::gateway {

struct ModelRecord {
  kafka::Record view() const { return {offset, time_ns, epoch, tombstone, key, value}; }

  int64_t offset = 0;
  int64_t time_ns = 0;
  int32_t epoch = 0;
  bool tombstone = false;
  std::string key;
  std::string value;
  std::string symbol;
  std::string contract;
};

struct ModelLog {
  void Append(ModelRecord record) {
    record.offset = end++;
    record.epoch = epoch;
    records.push_back(std::move(record));
  }
  // What follows is written by a new leader.
  void Truncate(int64_t to) {
    records.resize(records.size() - Between(to, end).size());
    end = to;
    ++epoch;
  }
  void Expire(int64_t before) {
    records.erase(records.begin(), records.begin() + std::ssize(Between(begin, before)));
    begin = before;
  }

  std::span<const ModelRecord> Between(int64_t from, int64_t to) const {
    return {std::ranges::lower_bound(records, from, {}, &ModelRecord::offset),
            std::ranges::lower_bound(records, std::max(from, to), {}, &ModelRecord::offset)};
  }
  kafka::Position PositionAt(int64_t offset) const {
    const auto before = Between(begin, offset);
    return {offset, before.empty() ? kafka::kNoEpoch : before.back().epoch};
  }
  bool Diverges(kafka::Position position) const {
    return position.epoch != kafka::kNoEpoch &&
           PositionAt(position.next_offset).epoch > position.epoch;
  }

  std::vector<ModelRecord> records;
  int64_t begin = 0;
  int64_t end = 0;
  int32_t epoch = 0;
};

class ModelKafka final : public kafka::Admin {
 public:
  static constexpr const char* kTicks = "market_data.equity.tbbo";
  static constexpr const char* kOptions = "market_data.options.snaps_1s";

  struct Topic {
    std::string id = "id";
    std::vector<ModelLog> logs{2};
    bool compacted = false;
  };
  using Asked = std::span<const kafka::TopicPartition>;
  using Offsets = absl::StatusOr<std::vector<int64_t>>;

  ModelLog& LogOf(const kafka::TopicPartition& name) {
    return topics.at(name.topic).logs.at(name.partition);
  }

  absl::StatusOr<kafka::ClusterInfo> Describe(const kafka::TopicQuery&, absl::Duration) override {
    kafka::ClusterInfo cluster{1};
    for (const auto& [name, topic] : topics)
      cluster.topics.push_back({name, topic.id, static_cast<int32_t>(topic.logs.size())});
    return cluster;
  }
  Offsets BeginOffsets(Asked asked, absl::Duration) override {
    return Answer(asked, &ModelLog::begin);
  }
  Offsets EndOffsets(Asked asked, absl::Duration) override { return Answer(asked, &ModelLog::end); }
  Offsets HighWatermarks(Asked asked, absl::Duration) override { return EndOffsets(asked, {}); }
  absl::StatusOr<std::string> TopicSetting(const std::string& topic, const std::string&,
                                           absl::Duration) override {
    return topics.at(topic).compacted ? "compact,delete" : "delete";
  }

  Offsets OffsetsAt(Asked, absl::Time, absl::Duration) override { return Unused(); }
  absl::Status CreateTopic(const kafka::NewTopic&, absl::Duration) override { return Unused(); }
  absl::StatusOr<kafka::GroupInfo> DescribeGroup(const std::string&, absl::Duration) override {
    return Unused();
  }
  absl::StatusOr<std::vector<kafka::PartitionPosition>> Committed(const std::string&,
                                                                  absl::Duration) override {
    return Unused();
  }

  std::map<std::string, Topic> topics = {{kTicks, {}}, {kOptions, {}}};

 private:
  static absl::Status Unused() { return absl::InternalError("the cache does not ask this"); }

  Offsets Answer(Asked asked, int64_t ModelLog::* offset) {
    std::vector<int64_t> offsets;
    for (const kafka::TopicPartition& name : asked) offsets.push_back(LogOf(name).*offset);
    return offsets;
  }
};

class ModelReader final : public kafka::Reader {
 public:
  explicit ModelReader(ModelKafka& kafka) : kafka_(kafka) {}

  absl::Status Assign(std::span<const Assignment> assignments) override {
    for (const Assignment& one : assignments) assigned_[one.partition] = one;
    return absl::OkStatus();
  }
  void Unassign(std::span<const kafka::TopicPartition> partitions) override {
    for (const kafka::TopicPartition& name : partitions) assigned_.erase(name);
  }
  void Poll(absl::Duration /*timeout*/, Sink& sink) override {
    for (auto& [name, one] : assigned_) {
      const ModelLog& log = kafka_.LogOf(name);
      int64_t& next = one.from.next_offset;
      if (one.topic_id != kafka_.topics.at(name.topic).id || next < log.begin || next > log.end) {
        sink.OnOutOfRange(one.tag);
        continue;
      }
      const int64_t to = std::min(log.end, next + kOffsetsPerPoll);
      for (const ModelRecord& record : log.Between(next, to)) {
        next = record.offset + 1;
        if (!sink.OnRecord(one.tag, record.view())) return;
      }
      next = to;
      if (next == log.end) sink.OnEnd(one.tag, next);
    }
  }
  void Interrupt() override {}

 private:
  static constexpr int64_t kOffsetsPerPoll = 37;

  ModelKafka& kafka_;
  std::map<kafka::TopicPartition, Assignment> assigned_;
};

}  // namespace tickgate::gateway
