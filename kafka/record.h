// Plain types shared by everything that handles Kafka records. Free of librdkafka.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace tickgate::kafka {

inline constexpr int32_t kNoEpoch = -1;

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  auto operator<=>(const TopicPartition&) const = default;
};

// A place in a partition: the next offset to read, and the leader epoch of the record before it.
struct Position {
  int64_t next_offset = 0;
  int32_t epoch = kNoEpoch;

  bool operator==(const Position&) const = default;
};

struct PartitionPosition {
  TopicPartition partition;
  Position position;
};

class Headers {
 public:
  // The value of the last header of this name; empty if there is none.
  virtual std::string_view Find(const char* name) const = 0;

 protected:
  ~Headers() = default;
};

// A view of one record. Whoever hands it over says how long its bytes live.
struct Record {
  int64_t offset = 0;
  int64_t time_ns = 0;  // Zero if the record has no timestamp.
  int32_t epoch = kNoEpoch;
  bool tombstone = false;  // The value is null rather than empty.
  std::string_view key;
  std::string_view value;
  const Headers* headers = nullptr;  // Only as a Reader hands it over.
};

}  // namespace tickgate::kafka
