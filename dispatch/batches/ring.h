#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dispatch/batches/batch.h"
#include "dispatch/topics/position.h"

namespace tickgate::dispatch {

// A lane's most recent batches, bounded in bytes. Not thread-safe.
class Ring {
 public:
  explicit Ring(int64_t max_bytes) : max_bytes_(max_bytes) {}

  // The partition's batches will follow on from `offset`. Any that the ring has from before are of
  // a log that may no longer be the partition's, and are not read again.
  void Start(const Partition& partition, int64_t offset) { spans_[&partition] = {offset}; }
  void Stop(const Partition& partition) { spans_.erase(&partition); }
  void Push(BatchRef batch);
  // Whether it holds all of the partition from `offset` on.
  bool Reaches(const Partition& partition, int64_t offset) const;
  // The least such offset, for a partition that has been started.
  int64_t start(const Partition& partition) const { return spans_.at(&partition).first_offset; }

  // Oldest first, the batches that hold anything of these partitions from these offsets on, which
  // it must reach. It stops at about `max_records`.
  struct Piece {
    BatchRef batch;
    Partitions partitions;  // Those to take from it.
  };
  struct Reading {
    std::vector<Piece> pieces;
    bool reaches_head = false;
  };
  Reading Read(const Offsets& offsets, int64_t max_records) const;

  int64_t bytes() const { return bytes_; }

 private:
  struct Span {
    int64_t batch;  // Its number.
    int64_t end_offset;
  };
  struct Spans {
    int64_t first_offset;
    std::deque<Span> list;
  };

  const int64_t max_bytes_;
  std::deque<BatchRef> batches_;
  int64_t first_ = 0;  // The number of the oldest.
  absl::flat_hash_map<const Partition*, Spans> spans_;
  int64_t bytes_ = 0;
};

}  // namespace tickgate::dispatch
