// What lies between a subscriber's positions and the head of its lane.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "dispatch/batches/ring.h"
#include "dispatch/lanes/owned_partition.h"
#include "dispatch/lanes/subscriber.h"

namespace tickgate::dispatch {

// Offsets of one partition that have to be read as records.
struct Hole {
  size_t index = 0;  // Among the subscriber's positions.
  int64_t to = 0;
};

struct Backlog {
  enum Next : uint8_t {
    kNothing,    // It has joined the lane.
    kRing,       // Deliver `reading`, and ask again.
    kElsewhere,  // Read `holes`, and ask again.
    kLost,       // The lane does not have `where`.
    kTruncated,  // The log diverges from `where` on.
  };

  Next next = kNothing;
  std::vector<Hole> holes;
  Ring::Reading reading;
  PartitionPosition where{};
};

// Moves the position towards `limit`, which is at most the head, past offsets in which the symbols
// are known to be absent. Returns where they may end, unless it has reached the limit.
std::optional<int64_t> SkipAbsent(const OwnedPartition& owned, const SymbolSet& symbols,
                                  kafka::Position& position, int64_t limit);

// Moves the positions past offsets in which the symbols are known to be absent, and lists what is
// left. One that watches has no hole where the rows can stand in for the records. `find` gives null
// for a partition that is not owned.
Backlog Survey(const Subscriber& subscriber, std::span<StreamPosition> positions,
               absl::FunctionRef<const OwnedPartition*(const Partition&)> find, const Ring& ring);

// Hands the subscriber what it wants of the backlog's reading, and moves the positions on. Returns
// false if it ran out of room first.
bool DeliverReading(const Backlog& backlog, Subscriber& subscriber,
                    std::span<StreamPosition> positions, market::Encoder& encoder,
                    Resources& resources);

// The first offset of each hole.
Offsets StartsOf(std::span<const Hole> holes, std::span<const StreamPosition> positions);

}  // namespace tickgate::dispatch
