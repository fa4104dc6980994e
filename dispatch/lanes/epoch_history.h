#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kafka/record.h"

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

}  // namespace tickgate::dispatch
