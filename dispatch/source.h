// Where a stream's updates come from: a lane of this gateway, a snapshot, or another member.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "dispatch/chunk.h"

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
// The client is slow, and has asked to be conflated when it is.
struct Conflating {};
struct Live {};
// Why updates cannot come for now. Empty when they can again.
struct Trouble {
  std::string reason;
};
// Nothing follows. All but kComplete have the stream go on from its cursor with a new source.
struct Ended {
  enum Reason : uint8_t {
    kComplete,   // It has reached end_time.
    kOverflow,   // The client was too slow, and what was queued has been dropped.
    kLost,       // Its partitions cannot be had this way any more, or not from these positions.
    kTruncated,  // The log diverges from what the client has had, from `truncated` on.
  };
  Reason reason = kLost;
  std::string detail;
  Advance truncated{};
};

}  // namespace event

using Event = std::variant<event::Opened, event::SnapshotEnd, event::Behind, event::Conflating,
                           event::Live, event::Trouble, event::Ended>;

// Tells a stream that a source has something to take. `alone` is a hint that the caller holds no
// lock and has few others to tell, so that it could write to the client itself.
using Waker = std::function<void(bool alone)>;

// Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  // Appends chunks while they fit in `room`, which it lowers, and one in any case if `out` is
  // empty. If it reaches an event, it stops and returns it.
  virtual std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) = 0;
  // Stops it for good, and frees what it holds.
  virtual void Close() = 0;
  virtual int64_t backlog_bytes() const = 0;
  // True only if Take would give nothing, and the source will wake the stream when that changes.
  virtual bool drained() const { return false; }

  // Whether conflated rows are waiting for a tick, and the tick.
  virtual bool holds_rows() const { return false; }
  virtual void Tick() {}
  // Whether it has overflowed, which is known before the client reads as far as the event.
  virtual bool overflowed() const { return false; }
};

// A queue of chunks and events. Its owner bounds it, and locks.
class Outbox {
 public:
  void Push(ChunkRef chunk) {
    bytes_ += chunk->weight();
    items_.emplace_back(std::move(chunk));
  }
  void Push(const Chunks& chunks) {
    for (const ChunkRef& chunk : chunks) Push(chunk);
  }
  void Push(Event event) { items_.emplace_back(std::make_unique<Event>(std::move(event))); }
  void Clear() {
    items_.clear();
    bytes_ = 0;
  }

  // As Source::Take.
  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) {
    while (!items_.empty()) {
      if (auto* event = std::get_if<std::unique_ptr<Event>>(&items_.front())) {
        Event taken = std::move(**event);
        items_.pop_front();
        return taken;
      }
      auto& chunk = std::get<ChunkRef>(items_.front());
      if (chunk->weight() > room && !out.empty()) break;
      room -= chunk->weight();
      bytes_ -= chunk->weight();
      out.push_back(std::move(chunk));
      items_.pop_front();
    }
    return std::nullopt;
  }

  bool empty() const { return items_.empty(); }
  int64_t bytes() const { return bytes_; }

 private:
  std::deque<std::variant<ChunkRef, std::unique_ptr<Event>>> items_;
  int64_t bytes_ = 0;
};

}  // namespace tickgate::dispatch
