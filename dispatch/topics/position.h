// Positions, with the partitions that they are in.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "dispatch/topics/catalog.h"
#include "kafka/record.h"

namespace tickgate::dispatch {

struct PartitionPosition {
  const Partition* partition;
  kafka::Position position;
};

// A stream's position, with the id of the topic that it was reached in.
struct StreamPosition {
  static constexpr int64_t kAtHead = -1;  // Wherever live begins when a source takes it up.

  bool fixed() const { return position.next_offset != kAtHead; }

  const Partition* partition = nullptr;
  std::string topic_id;
  kafka::Position position{kAtHead};
  int64_t stop = 0;  // Where reading the past ends.
};

// Some partitions, each with the first offset that is wanted of it.
using Offsets = absl::flat_hash_map<const Partition*, int64_t>;

}  // namespace tickgate::dispatch
