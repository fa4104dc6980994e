#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "dispatch/cursor.h"
#include "dispatch/snapshot_merger.h"
#include "dispatch/source.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

// A serialized SubscribeResponse: the chunks' bytes, then `tail`.
struct Response {
  std::vector<ChunkRef> chunks;
  std::string tail;
  v1::Phase phase = v1::PHASE_UNSPECIFIED;
};

// One client's stream. It merges its sources into responses and keeps the cursor that they add up
// to. When a source ends, for whatever reason, its partitions are uncovered, and a planner covers
// them with a new source that starts from the cursor. No I/O, no clock. Thread-safe; one planner
// and one writer use it at a time.
class Stream {
 public:
  static constexpr int64_t kHeartbeatNs = 900 * kMillisecond;

  struct Options {
    bool snapshot = false;
    bool snapshot_only = false;    // No SUBSCRIBED, and it ends after SNAPSHOT_END.
    bool merges_snapshot = false;  // Its sources have parts, as Rows::kPart makes them.
    bool starts_behind = false;
    bool bounded = false;
    bool disconnect_when_slow = false;
    bool all_topics = false;
    int64_t conflate_ns = 0;
    int64_t as_of_ns = 0;  // Until it is live.
    int64_t response_bytes = int64_t{768} << 10;
  };

  Stream(const Options& options, Resources& resources);
  ~Stream();

  // For the planner.

  // Sets the selected partitions, and returns the places of those that no source covers.
  std::vector<Track> Select(const Partitions& partitions, std::vector<std::string> topics);
  // For an uncovered partition. Does nothing if it has a place.
  void Place(const Track& track);
  Track PlaceOf(const Partition& partition) const;
  // Tells the client of a gap, and with that moves an uncovered partition's place.
  void Gap(const Track& track, v1::Notice notice);

  struct Cover {
    std::shared_ptr<Source> source;
    std::vector<Track> tracks;
    std::string owner;      // For Retire. Empty for this gateway.
    bool opened = true;     // Otherwise event::Opened will come.
    bool snapshot = false;  // It starts with rows and event::SnapshotEnd.
  };
  void Add(std::vector<Cover> covers);
  // Drops the sources for which `stale` is true of any partition.
  void Retire(absl::FunctionRef<bool(const std::string& owner, const Partition&)> stale);

  // For anyone. The caller then wakes the writer.

  enum Trouble : uint8_t { kKafka, kOwner, kTopic };
  // Sends SOURCE_DOWN when the first trouble begins, and SOURCE_UP when the last has an empty
  // reason. Returns whether it changed anything.
  bool SetTrouble(Trouble trouble, const std::string& reason);
  void Notify(const std::vector<v1::Notice>& notices);
  // Drops the sources, and finishes after `notice`, if there is one. The first call counts.
  void End(absl::Status status, std::optional<v1::Notice> notice = std::nullopt);

  // For the writer, whenever no write is in flight.

  struct Step {
    std::optional<Response> response;
    std::optional<absl::Status> finish;
    // When to ask again, if not woken before. Zero means as soon as the response is written.
    int64_t wake_at_ns = 0;
    bool wants_plan = false;
    bool wants_check = false;  // A source has failed, so the places are to be checked with Kafka.
  };
  Step Next(int64_t now_ns, int64_t wall_ns);

  struct State {
    v1::Phase phase = v1::PHASE_UNSPECIFIED;  // Unspecified before SUBSCRIBED.
    int64_t backlog_bytes = 0;
    bool behind = false;
    bool ending = false;                               // It finishes as soon as the client reads.
    bool too_slow = false;                             // That is because it has overflowed.
    absl::StatusCode failure = absl::StatusCode::kOk;  // That it was ended with.
    std::string last_failure;                          // Of a source.
  };
  State state() const;

 private:
  enum class Stage : uint8_t { kOpening, kSnapshot, kStreaming, kEnding };
  static constexpr uint32_t kUnselected = 0;
  static constexpr uint32_t kUncovered = 1;
  static constexpr uint32_t kComplete = 2;

  struct Slot {
    uint32_t id = 0;
    std::shared_ptr<Source> source;
    Partitions partitions;
    std::string owner;
    bool opened = true;
    bool snapshot = false;
    bool live = false;
    event::Behind progress;
    std::string trouble;
  };
  // A response without updates.
  struct Control {
    std::string notices;  // Encoded.
    std::optional<Track> gap;
    bool whole_cursor = false;
  };

  void Tell(const v1::Notice& notice, std::optional<Track> gap = std::nullopt);
  void EndLocked(absl::Status status);
  void Drop(Slot& slot, uint32_t cover);
  bool TakesFrom(const Slot& slot) const;
  // Returns whether anything was taken.
  bool Gather(std::vector<ChunkRef>& chunks, int64_t now_ns, Step& step);
  void Merge(std::vector<ChunkRef>& chunks);
  void OnEvent(Slot& slot, const Event& event, int64_t now_ns, Step& step);
  void OnEnded(Slot& slot, const event::Ended& ended, Step& step);
  void Proceed(int64_t now_ns);
  void TellTrouble();
  bool Tick(int64_t now_ns);
  bool HoldsRows() const;
  v1::Phase phase() const;
  Response ControlResponse();
  void AppendCursor(std::string& tail, bool whole);

  const Options options_;
  Resources& resources_;

  mutable std::mutex mutex_;
  Stage stage_ = Stage::kOpening;
  absl::Status final_status_;
  std::vector<std::string> topics_;
  bool selected_ = false;
  std::vector<uint32_t> cover_;  // By partition index: a slot's id, or one of the constants.
  int64_t uncovered_ = 0;
  std::vector<Slot> slots_;
  uint32_t next_id_ = kComplete + 1;
  size_t turn_ = 0;
  std::string last_failure_;

  Cursor cursor_;
  bool cursor_sent_ = false;
  int64_t as_of_ns_;
  std::string scratch_;
  std::deque<Control> controls_;

  std::shared_ptr<SnapshotMerger> merger_;  // Until the parts are in.
  event::SnapshotEnd snapshot_end_;
  int64_t snapshot_rows_ = 0;
  bool behind_;     // CAUGHT_UP is owed.
  bool replaying_;  // And it is not merely conflating.
  std::array<std::string, 3> troubles_;
  bool trouble_told_ = false;
  int64_t sent_ns_ = 0;
  int64_t next_tick_ns_ = 0;
  int64_t next_progress_ns_ = 0;
};

}  // namespace tickgate::dispatch
