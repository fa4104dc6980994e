#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dispatch/shapes/chunk.h"
#include "dispatch/streams/cursor.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

// A serialized SubscribeResponse: the chunks' bytes, then `tail`.
struct Response {
  std::vector<ChunkRef> chunks;
  std::string tail;
  v1::Phase phase = v1::PHASE_UNSPECIFIED;
};

// What a stream says beside its updates: the notices that wait, and the cursor. Not thread-safe.
class Responder {
 public:
  Responder(bool all_topics, bool relayed, int64_t as_of_ns, std::vector<std::string> applied)
      : all_topics_(all_topics),
        relayed_(relayed),
        as_of_ns_(as_of_ns),
        applied_(std::move(applied)) {}

  Cursor& cursor() { return cursor_; }
  const Cursor& cursor() const { return cursor_; }
  // Moves the positions to where the gaps that wait will take the cursor.
  void PassGaps(std::span<StreamPosition> positions) const;
  // Nothing of it is sent until a notice has brought the whole.
  bool cursor_sent() const { return cursor_sent_; }
  void set_as_of(int64_t wall_ns) { as_of_ns_ = wall_ns; }
  // Every topic that the stream could select at this time has its positions.
  void set_topics_as_of(int64_t wall_ns) { topics_as_of_ns_ = wall_ns; }

  // Each queues a response without updates, or a few.
  void Tell(std::span<const v1::Notice> notices);
  void Tell(const v1::Notice& notice) { Tell({&notice, 1}); }
  void TellFirst(const v1::Notice& notice, bool with_cursor);
  void TellWithCursor(const v1::Notice& notice);
  void TellGap(const v1::Notice& notice, const StreamPosition& after);
  void TellPositions() { waiting_.emplace_back(); }
  void Clear() { waiting_.clear(); }
  size_t waiting() const { return waiting_.size(); }

  // The first response that waits.
  Response TakeWaiting(v1::Phase phase, int64_t wall_ns);
  // Ends a response with its phase, its time and the positions that have moved.
  void Complete(Response& response, int64_t wall_ns, bool whole_cursor = false);
  // A response with no cursor, which may therefore go before one that is complete already.
  static Response Interject(const v1::Notice& notice, v1::Phase phase, int64_t wall_ns);

 private:
  struct Waiting {
    std::string notices;  // Encoded.
    std::optional<StreamPosition> after_gap;
    bool whole_cursor = false;
  };

  const bool all_topics_;
  const bool relayed_;
  int64_t as_of_ns_;
  std::vector<std::string> applied_;  // Until the first response.
  int64_t topics_as_of_ns_ = 0;       // Zero once it has been sent.
  Cursor cursor_;
  bool cursor_sent_ = false;
  std::deque<Waiting> waiting_;
};

}  // namespace tickgate::dispatch
