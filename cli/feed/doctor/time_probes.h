// Looks for misplaced Kafka times in logs that are too long to read.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "cli/feed/doctor/ranges.h"
#include "kafka/admin.h"
#include "kafka/reader.h"

namespace tickgate::cli::doctor {

struct TimeProbes {
  std::vector<std::map<int64_t, int64_t>> times_ns;  // For each log, by offset.
  absl::Status status;                               // Why some probes were not taken.
};

// Reads a few records at evenly spaced offsets of each log, which shows a long run that is out of
// place. Then it reads where the brokers' index puts the times that it has seen, which leads to a
// single record that is stamped ahead.
TimeProbes ProbeTimes(std::span<const Range> logs, kafka::Admin& admin, kafka::Reader& reader);

}  // namespace tickgate::cli::doctor
