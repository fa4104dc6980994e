#include "gateway/registry/intake_reader.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "market/intake.h"

namespace tickgate::gateway {
namespace {

constexpr int64_t kLookAgainNs = 10 * kMillisecond;

class IntakeReader final : public kafka::Reader, kafka::Reader::Sink {
 public:
  IntakeReader(std::unique_ptr<Reader> reader, const gateway::Options& options)
      : reader_(std::move(reader)), options_(options) {}

  absl::Status Assign(std::span<const Assignment> assignments) override {
    for (const Assignment& assignment : assignments) {
      const std::string& topic = assignment.partition.topic;
      std::unique_ptr<market::Intake>& intake = intakes_[topic];
      if (intake == nullptr) {
        intake = std::make_unique<market::Intake>(topic, options_.SettingsOf(topic),
                                                  options_.limits.payload);
      }
      held_.erase(assignment.partition);
      if (assignment.tag >= slots_.size()) slots_.resize(assignment.tag + 1);
      slots_[assignment.tag] = {.intake = intake.get(), .assignment = assignment};
      slots_[assignment.tag].assignment.maybe_recreated = false;
    }
    return reader_->Assign(assignments);
  }

  void Unassign(std::span<const kafka::TopicPartition> partitions) override {
    for (const kafka::TopicPartition& partition : partitions) held_.erase(partition);
    reader_->Unassign(partitions);
  }

  void Poll(absl::Duration timeout, Reader::Sink& sink) override {
    sink_ = &sink;
    if (!held_.empty()) {
      if (MonotonicNs() >= look_at_ns_) Resume();
      timeout = std::min(timeout, absl::Nanoseconds(kLookAgainNs));
    }
    reader_->Poll(timeout, *this);
    if (!to_stop_.empty()) reader_->Unassign(std::exchange(to_stop_, {}));
  }

  void ExtendFetchWait(absl::Duration wait) override { reader_->ExtendFetchWait(wait); }
  bool has_sent_fetch() const override { return reader_->has_sent_fetch(); }
  void Interrupt() override { reader_->Interrupt(); }

 private:
  struct Slot {
    market::Intake* intake = nullptr;
    Assignment assignment;  // Its position follows what has been handed over.
  };
  // What tells whether the record that a partition stopped at can be admitted now.
  struct Held {
    uint32_t tag = 0;
    std::string key;
    std::string value;
    bool tombstone = false;
    std::map<std::string, std::string, std::less<>> headers;
  };

  void Resume() {
    look_at_ns_ = MonotonicNs() + kLookAgainNs;
    std::vector<Assignment> ready;
    std::erase_if(held_, [&](auto& entry) {
      Held& held = entry.second;
      const Slot& slot = slots_[held.tag];
      market::Intake::Record record{held.key, held.value, held.tombstone};
      const auto header = [&](const char* name) -> std::string_view { return held.headers[name]; };
      if (!slot.intake->Admit(record, header)) return false;
      ready.push_back(slot.assignment);
      return true;
    });
    if (ready.empty() || reader_->Assign(ready).ok()) return;
    for (const Assignment& assignment : ready) sink_->OnOutOfRange(assignment.tag);
  }

  bool OnRecord(uint32_t tag, const kafka::Record& record) override {
    Slot& slot = slots_[tag];
    market::Intake::Record admitted{record.key, record.value, record.tombstone};
    const auto header = [&](const char* name) {
      return record.headers != nullptr ? record.headers->Find(name) : std::string_view();
    };
    if (!slot.intake->Admit(admitted, header)) [[unlikely]] {
      Held& held = held_[slot.assignment.partition] = {tag, std::string(record.key),
                                                       std::string(record.value), record.tombstone};
      slot.intake->Admit(
          admitted = {held.key, held.value, held.tombstone},
          [&](const char* name) -> std::string_view { return held.headers[name] = header(name); });
      to_stop_.push_back(slot.assignment.partition);
      return false;
    }
    slot.assignment.from = {record.offset + 1, record.epoch};
    return sink_->OnRecord(tag, {.offset = record.offset,
                                 .time_ns = record.time_ns,
                                 .epoch = record.epoch,
                                 .tombstone = admitted.tombstone,
                                 .key = admitted.key,
                                 .value = admitted.value});
  }

  void OnEnd(uint32_t tag, int64_t next_offset) override {
    int64_t& own = slots_[tag].assignment.from.next_offset;
    own = std::max(own, next_offset);
    sink_->OnEnd(tag, next_offset);
  }
  void OnOutOfRange(uint32_t tag) override { sink_->OnOutOfRange(tag); }
  void OnTruncated(uint32_t tag, int64_t end_offset) override {
    sink_->OnTruncated(tag, end_offset);
  }
  void OnDenied(uint32_t tag) override { sink_->OnDenied(tag); }

  const std::unique_ptr<Reader> reader_;
  const gateway::Options& options_;
  std::map<std::string, std::unique_ptr<market::Intake>> intakes_;  // By topic.
  std::vector<Slot> slots_;                                         // By tag.
  std::map<kafka::TopicPartition, Held> held_;
  std::vector<kafka::TopicPartition> to_stop_;  // A sink must not call the reader.
  int64_t look_at_ns_ = 0;
  Reader::Sink* sink_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<kafka::Reader>> WithIntake(
    absl::StatusOr<std::unique_ptr<kafka::Reader>> reader, const Options& options) {
  if (!reader.ok()) return reader;
  return std::make_unique<IntakeReader>(*std::move(reader), options);
}

}  // namespace tickgate::gateway
