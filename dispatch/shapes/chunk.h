#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "dispatch/resources.h"
#include "dispatch/topics/position.h"

namespace tickgate::dispatch {

// Of the oldest of some updates. Each is zero where it does not apply.
struct Times {
  int64_t polled_ns = 0;   // Of a live batch, on the monotonic clock.
  int64_t ready_ns = 0;    // When it could first have been sent, on the wall clock.
  int64_t late_by_ns = 0;  // How late it was by then, unless that has been announced.
};

// Encoded updates, ready to be part of a response, with the positions that they lead up to. Streams
// share it, and it is charged to the budget once, until the last of them has written it.
class Chunk {
 public:
  struct Contents {
    std::string bytes;  // Elements of SubscribeResponse.updates.
    int64_t updates = 0;
    absl::InlinedVector<PartitionPosition, 2> positions;
    Times times;
  };
  // What a stream has made of a run of chunks, left with the first for others that send that run.
  struct Product {
    std::vector<std::weak_ptr<const Chunk>> run;
    std::shared_ptr<const Chunk> chunk;
  };

  Chunk(Contents contents, Budget& budget);
  ~Chunk() { budget_.Add(-weight_); }
  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;

  const Contents& contents() const { return contents_; }
  // No less than what it takes in memory, or adds to a response.
  int64_t weight() const { return weight_; }
  // Null if there is none. Thread-safe.
  std::shared_ptr<const Product> product() const;
  void set_product(std::shared_ptr<const Product> product) const;

 private:
  const Contents contents_;
  Budget& budget_;
  int64_t weight_;
  mutable std::shared_ptr<const Product> product_;  // Under a mutex that all chunks share.
};

using ChunkRef = std::shared_ptr<const Chunk>;
using Chunks = absl::InlinedVector<ChunkRef, 4>;

int64_t WeightOf(const Chunks& chunks);

// Packs updates and positions, in the order given, into chunks that are small beside a response.
class ChunkPacker {
 public:
  static constexpr size_t kChunkBytes = size_t{64} << 10;
  static constexpr size_t kChunkPositions = 256;

  // `expected` is about how many updates will be added.
  ChunkPacker(Budget& budget, Times times, size_t expected)
      : budget_(budget), times_(times), expected_(expected) {}

  void Add(std::string_view update);
  // Applies to all that has been added so far.
  void Add(const PartitionPosition& position);
  void Add(ChunkRef chunk);
  Chunks Finish() &&;

 private:
  void Seal();

  Budget& budget_;
  const Times times_;
  size_t expected_;
  Chunk::Contents open_;
  Chunks chunks_;
};

}  // namespace tickgate::dispatch
