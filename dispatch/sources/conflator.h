#pragma once

#include <cstdint>
#include <string>

#include "absl/container/btree_map.h"
#include "dispatch/rows/cell.h"
#include "dispatch/shapes/delivery.h"

namespace tickgate::dispatch {

// Copies of the latest record of each row, for conflating what the lane's own rows cannot stand in
// for: records from before they were complete, those of a window of time, and those that pass a
// filter. Not thread-safe.
class Conflator {
 public:
  using Rows = absl::btree_map<std::string, Pick>;

  explicit Conflator(Budget& held_bytes) : held_bytes_(held_bytes) {}

  void Add(const Batch& batch, Sifted sifted);
  Rows Take();

  bool empty() const { return rows_.empty(); }
  int64_t bytes() const { return bytes_; }

 private:
  Budget& held_bytes_;
  Rows rows_;
  int64_t bytes_ = 0;
};

}  // namespace tickgate::dispatch
