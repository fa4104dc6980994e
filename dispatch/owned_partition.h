#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dispatch/partition_rows.h"

namespace tickgate::dispatch {

// The leader epochs of the records that have been read from a partition.
class EpochHistory {
 public:
  void Observe(int64_t offset, int32_t epoch) {
    if (epoch == kafka::kNoEpoch || (!starts_.empty() && starts_.back().epoch == epoch)) return;
    if (starts_.size() == kMaxEpochs) starts_.erase(starts_.begin());
    starts_.push_back({offset, epoch});
  }

  // That of the last record before `offset`, if it was read.
  int32_t Before(int64_t offset) const {
    int32_t epoch = kafka::kNoEpoch;
    for (const kafka::Position& start : starts_) {
      if (start.next_offset < offset) epoch = start.epoch;
    }
    return epoch;
  }

  // Where to go back to, if `position` was reached on a log that has since been truncated.
  std::optional<kafka::Position> Divergence(kafka::Position position) const {
    if (position.epoch == kafka::kNoEpoch) return std::nullopt;
    for (size_t i = 0; i < starts_.size(); ++i) {
      const kafka::Position& start = starts_[i];
      if (start.epoch <= position.epoch || start.next_offset >= position.next_offset) continue;
      if (i > 0) return kafka::Position{start.next_offset};
      if (start.next_offset == 0) return kafka::Position{};
      // The epoch may have begun earlier than was seen. From just before, Kafka is asked.
      return kafka::Position{start.next_offset - 1, position.epoch};
    }
    return std::nullopt;
  }

 private:
  static constexpr size_t kMaxEpochs = 64;

  std::vector<kafka::Position> starts_;  // Each epoch with its first offset.
};

// What a lane knows of a partition that it reads.
struct OwnedPartition {
  // It is restoring until it has reached `restore_end`.
  OwnedPartition(const Partition& partition, const PartitionImage& image, int64_t restore_end,
                 Resources& resources)
      : partition(partition),
        topic_id(image.topic_id),
        complete_since_ns(image.complete_since_ns),
        restore_end(restore_end),
        rows(partition, image, resources),
        head(image.position),
        ring_from(image.position.next_offset) {}

  bool restoring() const { return head.next_offset < restore_end; }

  const Partition& partition;
  const std::string topic_id;
  const int64_t complete_since_ns;
  const int64_t restore_end;

  PartitionRows rows;
  EpochHistory epochs;
  kafka::Position head;  // All before it has been released.
  int64_t ring_from;     // The ring holds all from here to the head.
  int64_t last_time_ns = 0;
  int64_t records = 0;

  // What the last image held. An offset below zero makes the next one whole.
  int64_t imaged_offset = -1;
  int64_t imaged_removals = 0;
};

}  // namespace tickgate::dispatch
