// A cluster with one topic, in memory, that can do what the embedded broker cannot: be recreated,
// truncated, compacted and repartitioned, and hold a transaction open.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "kafka/admin.h"
#include "kafka/reader.h"

namespace tickgate::state {

struct FakeLog {
  struct Entry {
    std::string key;
    std::optional<std::string> value;
  };

  void Append(std::string key, std::optional<std::string> value) {
    entries[end++] = {std::move(key), std::move(value)};
  }

  std::map<int64_t, Entry> entries;  // By offset. Markers and compaction leave holes.
  int64_t begin = 0;
  int64_t end = 0;
  std::optional<int64_t> open_transaction;  // Readers get nothing from this offset on.
};

struct FakeTopicState {
  bool up = true;
  std::string id = "first";
  std::vector<FakeLog> logs = std::vector<FakeLog>(2);  // None if the topic does not exist.
};

class FakeTopic final : public kafka::Admin {
 public:
  static constexpr const char* kName = "topic";

  void Change(const std::function<void(FakeTopicState&)>& change) {
    const std::scoped_lock lock(mutex_);
    change(state_);
  }
  std::unique_ptr<kafka::Reader> MakeReader() { return std::make_unique<Reader>(*this); }

  absl::StatusOr<kafka::ClusterInfo> Describe(const kafka::TopicQuery&, absl::Duration) override {
    const std::scoped_lock lock(mutex_);
    if (!state_.up) return absl::UnavailableError("the brokers are down");
    if (state_.logs.empty()) return kafka::ClusterInfo{.brokers = 1};
    return kafka::ClusterInfo{1, {{kName, state_.id, static_cast<int32_t>(state_.logs.size()), 1}}};
  }
  using Asked = std::span<const kafka::TopicPartition>;
  using Offsets = absl::StatusOr<std::vector<int64_t>>;
  Offsets BeginOffsets(Asked asked, absl::Duration) override { return Get(asked, &FakeLog::begin); }
  Offsets HighWatermarks(Asked asked, absl::Duration) override { return Get(asked, &FakeLog::end); }

  Offsets EndOffsets(Asked, absl::Duration) override { return Unused(); }
  Offsets OffsetsAt(Asked, absl::Time, absl::Duration) override { return Unused(); }
  absl::Status CreateTopic(const kafka::NewTopic&, absl::Duration) override { return Unused(); }
  absl::StatusOr<kafka::GroupInfo> DescribeGroup(const std::string&, absl::Duration) override {
    return Unused();
  }
  absl::StatusOr<std::vector<kafka::PartitionPosition>> Committed(const std::string&,
                                                                  absl::Duration) override {
    return Unused();
  }

 private:
  class Reader final : public kafka::Reader {
   public:
    explicit Reader(FakeTopic& topic) : topic_(topic) {}

    absl::Status Assign(std::span<const Assignment> assignments) override {
      for (const Assignment& one : assignments) assigned_[one.partition.partition] = one;
      return absl::OkStatus();
    }
    void Unassign(Asked partitions) override {
      for (const auto& one : partitions) assigned_.erase(one.partition);
    }
    void Poll(absl::Duration, Sink& sink) override {
      absl::SleepFor(absl::Milliseconds(1));
      topic_.Change([&](const FakeTopicState& state) {
        for (auto& [partition, assignment] : assigned_) {
          if (!state.up || partition >= std::ssize(state.logs)) continue;
          if (!Deliver(state.logs[partition], assignment.tag, assignment.from, sink)) return;
        }
      });
    }
    void Interrupt() override {}

   private:
    static bool Deliver(const FakeLog& log, uint32_t tag, kafka::Position& at, Sink& sink) {
      if (at.next_offset < log.begin || at.next_offset > log.end) {
        sink.OnOutOfRange(tag);
        return true;
      }
      const int64_t stable = log.open_transaction.value_or(log.end);
      for (const auto& [offset, entry] : log.entries) {
        if (offset < at.next_offset || offset >= stable) continue;
        at.next_offset = offset + 1;
        const std::string value = entry.value.value_or("");
        if (!sink.OnRecord(
                tag,
                {.offset = offset, .tombstone = !entry.value, .key = entry.key, .value = value})) {
          return false;
        }
      }
      sink.OnEnd(tag, at.next_offset = stable);
      return true;
    }

    FakeTopic& topic_;
    std::map<int32_t, Assignment> assigned_;
  };

  static absl::Status Unused() { return absl::UnimplementedError("a follower does not ask this"); }

  Offsets Get(Asked asked, int64_t FakeLog::* field) {
    const std::scoped_lock lock(mutex_);
    std::vector<int64_t> offsets;
    for (const auto& [topic, partition] : asked) {
      offsets.push_back(partition < std::ssize(state_.logs) ? state_.logs[partition].*field
                                                            : kUnknown);
    }
    return offsets;
  }

  std::mutex mutex_;
  FakeTopicState state_;
};

}  // namespace tickgate::state
