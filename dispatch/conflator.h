#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dispatch/chunk.h"
#include "dispatch/fanout.h"
#include "dispatch/resources.h"

namespace tickgate::dispatch {

// Holds the latest update of each row until it is flushed. Not thread-safe.
class Conflator {
 public:
  explicit Conflator(Resources& resources) : resources_(resources) {}
  ~Conflator() { Clear(); }
  Conflator(const Conflator&) = delete;
  Conflator& operator=(const Conflator&) = delete;

  void Add(Delivery& delivery);
  // A position that may be sent only after the rows that are held.
  void Defer(const Advance& advance);
  // Everything, lowest offset first, so that a position never passes a row that is still held.
  Chunks Flush();
  void Clear();

  bool empty() const { return rows_.empty(); }
  int64_t bytes() const { return bytes_; }

 private:
  struct Held {
    std::string update;
    Advance advance{};
    int64_t time_ns = 0;
    int64_t arrival = 0;
    int64_t skipped = 0;
  };

  Resources& resources_;
  absl::flat_hash_map<std::string, Held> rows_;
  absl::flat_hash_map<const Partition*, kafka::Position> deferred_;
  int64_t arrivals_ = 0;
  int64_t bytes_ = 0;
  std::string key_;  // Scratch.
};

}  // namespace tickgate::dispatch
