#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "dispatch/streams/source.h"

namespace tickgate::dispatch {

// A queue of chunks, of events, and of rows: sources that stand for all that they give up to their
// SnapshotEnd. Its owner bounds it, and locks.
class Outbox {
 public:
  void Push(ChunkRef chunk);
  void Push(const Chunks& chunks);
  void Push(Event event) { items_.emplace_back(std::make_unique<Event>(std::move(event))); }
  void PushRows(std::shared_ptr<Source> rows);
  // As Push, and also ahead of all rows that wait, since those may be read from the lane after now.
  void PushLate(const event::Late& late);
  void Clear();

  // As Source::Take.
  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out);

  bool empty() const { return items_.empty(); }
  // Of its own chunks.
  int64_t bytes() const { return bytes_; }
  // Zero unless the next thing to be taken is a chunk of live updates.
  int64_t next_polled_ns() const {
    const auto* chunk = items_.empty() ? nullptr : std::get_if<ChunkRef>(&items_.front());
    return chunk != nullptr ? (*chunk)->contents().times.polled_ns : 0;
  }
  const std::vector<std::shared_ptr<Source>>& rows() const { return rows_; }

 private:
  struct NextRows {};

  std::deque<std::variant<ChunkRef, std::unique_ptr<Event>, NextRows>> items_;
  std::vector<std::shared_ptr<Source>> rows_;
  int64_t bytes_ = 0;
};

}  // namespace tickgate::dispatch
