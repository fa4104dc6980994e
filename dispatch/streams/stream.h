#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/mutex.h"
#include "dispatch/streams/coverage.h"
#include "dispatch/streams/responder.h"
#include "dispatch/streams/ticker.h"
#include "dispatch/streams/unknown_names.h"

namespace tickgate::dispatch {

// One client's stream. It merges its sources into responses and keeps the cursor that they add up
// to. When a source ends, for whatever reason, its partitions are uncovered, and a planner covers
// them with a new source that starts from the cursor. No I/O, no clock. Thread-safe; one planner
// and one writer use it at a time.
class Stream {
 public:
  static constexpr int64_t kHeartbeatNs = 900 * kMillisecond;

  struct Options {
    bool snapshot = false;
    bool snapshot_only = false;  // No SUBSCRIBED, and it ends after SNAPSHOT_END.
    bool recalled = false;       // The snapshot is read from the past, not from the rows.
    bool starts_behind = false;
    bool in_time_order = false;  // Until it has caught up, one source covers all partitions.
    bool bounded = false;
    bool disconnect_when_slow = false;
    bool all_topics = false;
    bool relayed = false;  // Its client is another member.
    int64_t conflate_ns = 0;
    int64_t as_of_ns = 0;  // Until it is live.
    int64_t response_bytes = 0;
    std::vector<std::string> applied;
    std::vector<std::string> tested;  // The fields of its conditions.
  };

  Stream(Options options, Resources& resources);

  // For the planner.

  // Before any source: they have only parts of the snapshot.
  void MergeSnapshotWith(std::shared_ptr<Merger> merger);
  // Sets the selected partitions, and returns the positions of those that no source covers.
  std::vector<StreamPosition> Select(const Partitions& partitions, std::vector<std::string> topics);
  // For an uncovered partition. Does nothing if its position is fixed already.
  void Fix(const StreamPosition& position);
  StreamPosition PositionIn(const Partition& partition) const;
  // Tells the client of a gap, and with that moves an uncovered partition's position.
  void Gap(const StreamPosition& after, const v1::Notice& notice);
  // Tells the client that an uncovered partition will start in the past.
  void AnnouncePast(const std::string& why);
  // Every topic that it could select at this time is among those given to Select.
  void SetTopicsAsOf(int64_t wall_ns);
  void Add(std::vector<Cover> covers);
  // Drops the sources for which `stale` is true of any partition.
  void Retire(absl::FunctionRef<bool(const std::string& owner, const Partition&)> stale);

  // For anyone. The caller then wakes the writer.

  enum Trouble : uint8_t { kKafka, kOwner, kTopic };
  // Sends SOURCE_DOWN when the first trouble begins, and SOURCE_UP when the last has an empty
  // reason. Returns whether it changed anything.
  bool SetTrouble(Trouble trouble, const std::string& reason);
  void Notify(const std::vector<v1::Notice>& notices);
  // UNKNOWN_SYMBOL and UNKNOWN_FIELD. Each is dropped if the past that it reads has the name.
  void NotifyUnknown(const std::vector<v1::Notice>& notices);
  // Drops the sources, and finishes after `notice`, if there is one. The first call counts.
  void End(absl::Status status, std::optional<v1::Notice> notice = std::nullopt);

  // For the writer, whenever no write is in flight.

  struct Step {
    std::optional<Response> response;
    std::optional<absl::Status> finish;
    // When to ask again, if not woken before. Zero means as soon as the response is written.
    int64_t wake_at_ns = 0;
    bool wants_plan = false;
    bool wants_check = false;  // A source has failed, so the positions are in doubt.
  };
  Step Next(int64_t now_ns, int64_t wall_ns);

  struct State {
    v1::Phase phase = v1::PHASE_UNSPECIFIED;  // Unspecified before SUBSCRIBED.
    int64_t backlog_bytes = 0;
    bool behind = false;
    bool in_time_order = false;  // Its next source must be.
    bool has_source = false;
    bool starved = false;                              // A source was, and has no successor yet.
    bool ending = false;                               // It finishes as soon as the client reads.
    bool too_slow = false;                             // That is because it has overflowed.
    absl::StatusCode failure = absl::StatusCode::kOk;  // That it was ended with.
    std::string last_failure;                          // Of a source.
  };
  State state() const;
  // As Source::held_bytes.
  int64_t held_bytes() const;

 private:
  enum class Stage : uint8_t { kOpening, kSnapshot, kStreaming, kEnding };

  void EndLocked(absl::Status status) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns whether anything was taken.
  bool Gather(std::vector<ChunkRef>& chunks, int64_t now_ns, Step& step)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Takes a response that has waited too long out of the live phase.
  void CheckAge(Response& response, int64_t wall_ns) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnEvent(Cover& cover, const Event& event, int64_t now_ns, Step& step)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnEnded(Cover& cover, const event::Ended& ended, Step& step)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FallBehind(const std::string& why) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Proceed(int64_t now_ns) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void TellTrouble() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HoldsRows() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  v1::Phase phase() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  Resources& resources_;

  mutable Mutex mutex_;
  Stage stage_ ABSL_GUARDED_BY(mutex_) = Stage::kOpening;
  absl::Status final_status_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> topics_ ABSL_GUARDED_BY(mutex_);  // Until SUBSCRIBED.
  Coverage coverage_ ABSL_GUARDED_BY(mutex_);
  Responder responder_ ABSL_GUARDED_BY(mutex_);
  Ticker ticker_ ABSL_GUARDED_BY(mutex_);
  size_t turn_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string last_failure_ ABSL_GUARDED_BY(mutex_);

  std::shared_ptr<Merger> merger_ ABSL_GUARDED_BY(mutex_);  // Until the parts are in.
  // Sources that follow a replay in time order need not be, so CAUGHT_UP goes before their updates.
  enum class Order : uint8_t { kByTime, kHandingOver, kAny };
  Order order_ ABSL_GUARDED_BY(mutex_);
  int64_t handed_over_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_set<const Partition*> out_of_order_ ABSL_GUARDED_BY(mutex_);  // Told of.
  UnknownNames unknown_ ABSL_GUARDED_BY(mutex_){options_.tested};
  event::SnapshotEnd snapshot_end_ ABSL_GUARDED_BY(mutex_);
  int64_t snapshot_rows_ ABSL_GUARDED_BY(mutex_) = 0;
  bool behind_ ABSL_GUARDED_BY(mutex_);          // CAUGHT_UP is owed.
  bool replaying_ ABSL_GUARDED_BY(mutex_);       // And it is not merely conflating.
  bool waited_ ABSL_GUARDED_BY(mutex_) = false;  // Its last updates were older than max_lag.
  std::optional<Response> after_notice_ ABSL_GUARDED_BY(mutex_);
  int64_t topics_as_of_ns_ ABSL_GUARDED_BY(mutex_) = 0;  // Until their partitions are covered.
  bool starved_ ABSL_GUARDED_BY(mutex_) = false;
  std::array<std::string, 3> troubles_ ABSL_GUARDED_BY(mutex_);
  bool trouble_told_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t sent_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t next_progress_ns_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tickgate::dispatch
