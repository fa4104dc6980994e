#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "dispatch/encodings.h"
#include "dispatch/fanout.h"
#include "dispatch/interest.h"
#include "dispatch/local_source.h"
#include "dispatch/owned_partition.h"
#include "dispatch/ring.h"
#include "dispatch/snapshot.h"

namespace tickgate::dispatch {

// Offsets of one partition that a source has to read before it can go on.
struct Hole {
  size_t track = 0;  // Its index in the source's tracks.
  int64_t to = 0;
};

// Some partitions, their rows and recent batches, and the sources that are live on them. Batches
// are released one at a time under one mutex, so "between two batches" is a point at which the
// positions, the rows and the sources agree. Thread-safe.
class Lane {
 public:
  Lane(Resources& resources, int64_t ring_bytes) : resources_(resources), ring_(ring_bytes) {}

  // For the lane's reader. No batch may be between the reader and Release when it gains or loses a
  // partition.

  void Own(std::vector<std::unique_ptr<OwnedPartition>> partitions);
  // Ends the sources that need any of them, and returns what was known of them.
  std::vector<std::unique_ptr<OwnedPartition>> Disown(std::span<const Partition* const> partitions);
  // In the order in which the batches were polled.
  void Release(const BatchRef& batch, Encodings& encodings, market::Encoder& encoder);
  const Interest& interest() const { return interest_; }

  // For sources.

  // Fixes the position of each track that starts at the head, and collects into `snapshot`, if one
  // is given, the rows as of those positions. Fails unless the partitions are owned, and for a
  // snapshot restored.
  bool Place(LocalSource& source, SnapshotRows* snapshot);
  // Moves the source on as far as it can without Kafka, and has it join the lane if that is the
  // head. Returns what it must read from Kafka first. With no holes, the caller lets go of it.
  std::vector<Hole> CatchUp(const std::shared_ptr<LocalSource>& source, market::Encoder& encoder);
  void Leave(LocalSource& source);

  // Gives each live source the head positions, so that cursors move on quiet partitions too.
  void PublishPositions();

  // Calls `visit` under the lane's lock, if the partition is owned. Returns whether it is.
  bool With(const Partition& partition, absl::FunctionRef<void(OwnedPartition&)> visit);
  void ForEach(absl::FunctionRef<void(OwnedPartition&)> visit);
  int64_t ring_bytes();

 private:
  struct Joined {
    std::shared_ptr<LocalSource> source;
    std::unique_ptr<Subscriber> subscriber;
  };
  struct Survey {
    std::vector<Hole> holes;
    bool in_ring = true;
  };

  OwnedPartition* Find(const Partition& partition) const {
    return partition.index < owned_.size() ? owned_[partition.index].get() : nullptr;
  }
  void OnDropped(const Batch& batch);
  Chunks HeadPositions() const;
  std::optional<Survey> SurveyHoles(LocalSource& source);
  void Join(const std::shared_ptr<LocalSource>& source);
  void Unlink(Subscriber& subscriber);

  Resources& resources_;
  Interest interest_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<OwnedPartition>> owned_;  // By partition index.
  std::vector<bool> once_owned_;                        // Likewise.
  Ring ring_;
  Fanout fanout_;
  absl::flat_hash_map<const LocalSource*, Joined> joined_;

  std::vector<std::shared_ptr<LocalSource>> to_wake_;  // Release's scratch.
};

}  // namespace tickgate::dispatch
