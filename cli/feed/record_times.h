// Kafka times that come from the payloads, for `publish --time-from`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "kafka/admin.h"
#include "market/encoder.h"

namespace tickgate::cli {

// Reads one member of each payload as a gateway reads `ts_event`. One thread uses it.
class TimeFinder {
 public:
  // The member "ts_event" stands for its other spellings too. `zone` is for times that name none.
  TimeFinder(const std::string& member, std::optional<absl::TimeZone> zone);

  // Nanoseconds since the epoch, at least a millisecond. `key` is the record's.
  absl::StatusOr<int64_t> Find(std::string_view key, std::string_view payload);

 private:
  absl::Status WhyNone() const;

  const std::string member_;
  const market::Schema schema_;
  market::Encoder encoder_;
  std::string padded_;
  std::string encoded_;
};

// Counts the records whose times would spoil a replay, and warns of them on standard error.
class TimeCheck {
 public:
  // Warns at once if the topic would override the times, or its settings cannot be read.
  TimeCheck(kafka::Admin& admin, std::string topic);

  void Add(int64_t time_ns, int64_t line);
  void Warn() const;

 private:
  struct Tally {
    void Add(int64_t line) {
      if (count++ == 0) first_line = line;
    }

    int64_t count = 0;
    int64_t first_line = 0;
  };

  const std::string topic_;
  bool overridden_ = false;
  int64_t retention_ms_ = -1;  // Negative if records are not deleted by age.
  const int64_t now_ms_ = absl::ToUnixMillis(absl::Now());
  int64_t latest_ms_ = 0;
  int64_t longest_step_ms_ = 0;
  Tally stepping_back_;
  Tally expired_;
};

}  // namespace tickgate::cli
