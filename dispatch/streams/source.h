// Where a stream's updates come from: a lane of this gateway, a snapshot, or another member.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "dispatch/shapes/chunk.h"

namespace tickgate::dispatch {

namespace event {

// The source has accepted its partitions; unless a snapshot comes, their positions have been given.
struct Opened {};
struct SnapshotEnd {
  int64_t complete_since_ns = 0;
  bool rows_evicted = false;
};
// It is reading from Kafka, and will for a while.
struct Behind {
  int64_t records_done = 0;
  int64_t records_left = 0;
};
// What follows is too old to be called live.
struct Late {
  std::string reason;
};
// The client is slow, and has asked to be conflated when it is.
struct Conflating {};
struct Live {};
// The next update's Kafka time is further before an earlier one's than the skew allows.
struct OutOfOrder {
  const Partition* partition = nullptr;
  int64_t offset = 0;
  int64_t step_back_ns = 0;
};
// Why updates cannot come for now. Empty when they can again.
struct Trouble {
  std::string reason;
};
// Nothing follows. All but kComplete and the last two have the stream go on from its cursor with a
// new source.
struct Ended {
  enum Reason : uint8_t {
    kComplete,   // It has reached end_time.
    kMerged,     // Its merge by time is over. Another follows unless it is near the present.
    kOverflow,   // The client was too slow, and what was queued has been dropped.
    kSwamped,    // The same, but because the gateway was late and then sent much at once.
    kStarved,    // The buffers that all streams share have no room for its next updates.
    kLost,       // Its partitions cannot be had this way any more, or not from these positions.
    kTruncated,  // The log diverges from what the client has had, from `truncated` on.
    kRefused,    // It cannot do all that the request asks, which ends the stream.
    kTooLarge,   // The answer would pass a limit, which ends the stream too.
  };
  Reason reason = kLost;
  std::string detail;
  PartitionPosition truncated{};
  int64_t began_ns = 0;  // Of a merge that has reached its stops, on the wall clock.
};

}  // namespace event

inline event::Ended Starved() {
  return {event::Ended::kStarved, "the gateway's buffers are full (--max-buffered-bytes)"};
}

using Event =
    std::variant<event::Opened, event::SnapshotEnd, event::Behind, event::Late, event::Conflating,
                 event::Live, event::OutOfOrder, event::Trouble, event::Ended>;

// Tells a stream that a source has something to take. `alone` is a hint that the caller holds no
// lock and has few others to tell, so that it could write to the client itself.
using Waker = std::function<void(bool alone)>;

// Thread-safe. Every source is closed in the end.
class Source {
 public:
  virtual ~Source() = default;

  // Appends chunks while they fit in `room`, which it lowers, and one in any case if `out` is
  // empty. If it reaches an event, it stops and returns it.
  virtual std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) = 0;
  // Stops it for good, and frees what it holds.
  virtual void Close() = 0;
  virtual int64_t backlog_bytes() const = 0;
  // Its part of Resources::held_bytes, with rows that others hold too. It may take a while.
  virtual int64_t held_bytes() const { return 0; }
  // True only if Take would give nothing, and the source will wake the stream when that changes.
  virtual bool drained() const { return false; }

  // Whether conflated rows are waiting for a tick, and the tick.
  virtual bool holds_rows() const { return false; }
  virtual void Tick() {}
  // Whether it has overflowed, which is known before the client reads as far as the event.
  virtual bool overflowed() const { return false; }
};

// Makes one snapshot of the parts that the members of a group have.
class Merger : public virtual Source {
 public:
  virtual void Add(const Chunk& part) = 0;
  // All parts are in.
  virtual void Merge() = 0;
};

}  // namespace tickgate::dispatch
