#pragma once

#include <cstdint>
#include <string>

#include "dispatch/catalog.h"
#include "kafka/record.h"

namespace tickgate::dispatch {

// A stream's place in one partition.
struct Track {
  static constexpr int64_t kAtHead = -1;  // Wherever live begins when a source takes it up.

  bool placed() const { return position.next_offset != kAtHead; }

  const Partition* partition = nullptr;
  std::string topic_id;
  kafka::Position position{kAtHead};
  int64_t stop = 0;  // Where a selection with an end time ends.
};

}  // namespace tickgate::dispatch
