#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "dispatch/lanes/lanes.h"
#include "gateway/ingest/cluster_watch.h"
#include "kafka/admin.h"

namespace tickgate::gateway {

// Compares the lanes' positions with the ends that the brokers report. Thread-safe; one thread
// measures.
class LagMeter {
 public:
  struct Lag {
    int64_t records = 0;
    double seconds = 0;
  };

  // A transaction that holds records back for longer than `max_lag` is a trouble.
  LagMeter(kafka::Admin& admin, ClusterWatch& cluster, dispatch::Lanes& lanes, const Clock& clock,
           absl::Duration max_lag)
      : admin_(admin),
        cluster_(cluster),
        lanes_(lanes),
        clock_(clock),
        max_lag_ns_(absl::ToInt64Nanoseconds(max_lag)) {}

  // Blocks. To be called about once a second. Returns, every few seconds for as long as it lasts,
  // the partitions that have unread records and do not move.
  dispatch::Partitions Measure();

  Lag Of(const dispatch::Partition& partition) const;
  // Since the brokers last answered.
  double age_seconds() const;
  // Topics with a partition that has for some seconds had no leader, been stuck behind, or waited
  // for a transaction.
  Troubles troubles() const;

 private:
  struct Gauge {
    Lag lag;
    int64_t next_offset = -1;
    int64_t caught_up_ns = 0;  // Zero if it never was.
    int64_t well_ns = 0;       // When it was last caught up or moving.
    int64_t reported_ns = 0;
    int64_t open_offset = -1;  // Of the oldest open transaction, if there is one.
    int64_t open_ns = 0;       // Since when that has been known.
  };
  // Negative where the brokers have not answered.
  struct Ends {
    int64_t committed = kafka::Admin::kUnknown;
    int64_t all = kafka::Admin::kUnknown;
  };

  absl::StatusOr<std::vector<Ends>> AskEnds(const dispatch::Partitions& partitions);

  kafka::Admin& admin_;
  ClusterWatch& cluster_;
  dispatch::Lanes& lanes_;
  const Clock& clock_;
  const int64_t max_lag_ns_;

  mutable Mutex mutex_;
  absl::flat_hash_map<const dispatch::Partition*, Gauge> gauges_ ABSL_GUARDED_BY(mutex_);
  Troubles troubles_ ABSL_GUARDED_BY(mutex_);
  int64_t measured_ns_ ABSL_GUARDED_BY(mutex_) = clock_.NowNs();
  int64_t tried_ns_ ABSL_GUARDED_BY(mutex_) = clock_.NowNs();
};

}  // namespace tickgate::gateway
