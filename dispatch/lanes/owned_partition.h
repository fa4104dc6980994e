#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/random/random.h"
#include "dispatch/lanes/arrivals.h"
#include "dispatch/lanes/epoch_history.h"
#include "dispatch/lanes/time_index.h"
#include "dispatch/rows/partition_rows.h"

namespace tickgate::dispatch {

// What a lane knows of a partition that it reads.
struct OwnedPartition {
  // It is restoring until it has reached `restore_end`.
  OwnedPartition(const Partition& partition, const PartitionImage& image, int64_t restore_end,
                 Resources& resources)
      : partition(partition),
        topic_id(image.topic_id),
        complete_since_ns(image.complete_since_ns),
        restore_end(restore_end),
        read_from(image.position.next_offset),
        rows(partition, image, resources),
        times(resources.time_skew_ns),
        head(image.position) {
    if (read_from > 0) epochs.Observe(read_from - 1, image.position.epoch);
    for (const RowRef& row : image.rows) arrived_ns = std::max(arrived_ns, row->time_ns());
    arrived_ns = std::min(arrived_ns, resources.clock.WallNs());
  }

  bool restoring() const { return head.next_offset < restore_end; }

  const Partition& partition;
  const std::string topic_id;
  const int64_t complete_since_ns;
  const int64_t restore_end;
  const int64_t read_from;
  // Names this spell of reading it. A truncation or a recreated topic ends the spell, so what is
  // learnt of the log before `head` holds for as long as this stays the same. Never zero.
  const uint64_t tenure = absl::Uniform<uint64_t>(absl::BitGen()) | 1;

  PartitionRows rows;
  EpochHistory epochs;
  TimeIndex times;
  Arrivals arrivals;
  bool late = false;     // Its records are released too long after they reach Kafka to be live.
  kafka::Position head;  // All before it has been released.
  int64_t last_time_ns = 0;
  int64_t arrived_ns = 0;  // When its last record reached Kafka, as far as can be told.
  int64_t records = 0;

  // What the last image held. An offset below zero makes the next one whole.
  int64_t imaged_offset = -1;
  int64_t imaged_removals = 0;
};

}  // namespace tickgate::dispatch
