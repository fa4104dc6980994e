// Reads a stretch of each of some partitions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kafka/reader.h"

namespace tickgate::cli::doctor {

struct Range {
  kafka::TopicPartition partition;
  int64_t next = 0;
  int64_t end = 0;  // Negative if the partition could not be asked.

  bool done() const { return end >= 0 && next >= end; }
};

using OnRangeRecord = absl::FunctionRef<void(size_t range, const kafka::Record& record)>;

// Reads the ranges, one to a partition, side by side, and advances each one's `next`. Gives up on
// those that are left when none of them moves any more.
absl::Status ReadRanges(kafka::Reader& reader, std::span<Range> ranges, OnRangeRecord on_record);

}  // namespace tickgate::cli::doctor
