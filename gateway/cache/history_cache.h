#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/mutex.h"
#include "dispatch/lanes/lane.h"
#include "gateway/cache/segment_files.h"

namespace tickgate::gateway {

// Knows exactly which offsets of which logs its files hold. A partition's are served only once they
// have been checked against Kafka, and for as long as the tenure lasts in which they were. Whatever
// fails is forgotten, and then read from Kafka. Thread-safe.
class HistoryCache {
 public:
  HistoryCache(std::filesystem::path folder, int64_t limit) : files_(std::move(folder), limit) {}

  // For requests.

  struct Query {
    const dispatch::Selection& selection;
    bool latest_only = false;  // As Errand::latest_only.
    int64_t final_to = 0;      // Where the hole ends, which may be past what is asked here.
    uint64_t tenure = 0;
  };
  // Adds the selected records from `at` on, which it moves, until it reaches `to` or `out` has
  // `bytes`. If it lacks the first offset, it returns the next that it has, or `to`.
  std::optional<int64_t> Read(const Query& query, const dispatch::Partition& partition,
                              kafka::Position& at, int64_t to, int64_t bytes, RecordPacker& out);
  // The records around this offset are no later. Zero if it does not have them.
  int64_t LatestAt(const dispatch::Partition& partition, uint64_t tenure, int64_t offset) const;
  // Extends what a lane has seen to the offsets that are here just before those.
  void Extend(const dispatch::Partition& partition, const dispatch::Selection& selection,
              dispatch::Lane::Seen& seen) const;

  // For whoever fills it.

  // Once, first.
  void Load();
  // Its last record, by which to recognise the log, and the end of the offsets that held none after
  // that. A truncation may have given those to new records.
  struct Tail {
    kafka::Record last;
    int64_t end = 0;
  };
  // Stops serving and storing a partition.
  std::optional<Tail> Doubt(const dispatch::Partition& partition, const std::string& topic_id);
  // Serves it in this tenure, with what it has if `keep` is set.
  void Trust(const dispatch::Partition& partition, const std::string& topic_id, uint64_t tenure,
             bool keep);
  void ForgetTopics(absl::FunctionRef<bool(std::string_view topic)> unwanted);
  // Kafka has nothing before this offset.
  void Trim(const dispatch::Partition& partition, int64_t begin);

  struct Holdings {
    Origin origin;
    int64_t end = 0;  // Past the highest offset that it has.
    // The highest offsets below the ceiling that it lacks, and the earliest time just above them.
    int64_t gap_from = 0;
    int64_t gap_to = 0;
    int64_t above_ns = dispatch::kForeverNs;
    int64_t floor = 0;  // It has evicted records below this, and does not want them again.
  };
  // Nothing unless it is trusted in this tenure.
  std::optional<Holdings> HoldingsOf(const dispatch::Partition& partition, uint64_t tenure,
                                     int64_t ceiling) const;
  // Evicts the oldest files if need be. `replaces` is the number of an earlier file of the same
  // builder, or zero. Returns that of the new one.
  absl::StatusOr<int64_t> Save(const SegmentBuilder& builder, int64_t replaces, int64_t wall_ns);
  // Returns false if even an empty cache has none.
  bool MakeRoom(int64_t bytes);

  const SegmentFiles& files() const { return files_; }
  int64_t records_served() const { return served_; }

 private:
  struct Run {
    int64_t file = 0;
    uint32_t number = 0;  // In the file.
    uint32_t spellings = 0;
    int64_t from = 0;
    int64_t to = 0;
    int64_t min_time_ns = 0;
    int64_t max_time_ns = 0;
    int64_t last_offset = 0;
    int64_t last_time_ns = 0;
    int32_t epoch = 0;
    bool whole = true;  // No other run overlaps it.
  };
  using Runs = std::map<int64_t, Run>;  // By `to`.
  struct Log {
    Origin origin;
    bool has_contracts = false;
    uint32_t intake = 0;
    int64_t floor = 0;
    Runs runs;
    // The checksums of all symbols that its runs have had, until there are too many.
    std::optional<absl::flat_hash_set<uint32_t>> symbols{std::in_place};
  };
  struct Plan;

  const Log* Trusted(const dispatch::Partition& partition, uint64_t tenure) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // No record before the offset, which a run must hold, has a later epoch than this.
  static int32_t EpochBound(const Runs& runs, int64_t offset);
  // Moves `at` past runs that have nothing for the query, and says what to do there.
  Plan PlanRead(const Query& query, const dispatch::Partition& partition, kafka::Position& at,
                int64_t to) const;
  void Index(int64_t file, const Manifest& manifest, bool loading)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Runs::iterator Erase(Log& log, Runs::iterator run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Reset(Log& log) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Unindex(int64_t file, bool evicted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Drop(int64_t file, bool evicted);

  SegmentFiles files_;
  std::atomic<int64_t> served_ = 0;
  Mutex saving_;  // Keeps the room that has been made, and the origins that a file is written for.

  mutable Mutex mutex_;
  std::map<std::string, Log, std::less<>> logs_ ABSL_GUARDED_BY(mutex_);  // By "topic/partition".
  // For each file, the ends of its runs that count.
  absl::flat_hash_map<int64_t, absl::flat_hash_set<std::pair<Log*, int64_t>>> uses_
      ABSL_GUARDED_BY(mutex_);
  size_t symbols_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tickgate::gateway
