#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dispatch/streams/source.h"

namespace tickgate::dispatch {

// A source, and what its stream knows of it.
struct Cover {
  std::shared_ptr<Source> source;
  std::vector<StreamPosition> positions;  // Where it starts. Given up once the stream has it.
  std::string owner;                      // Empty for this gateway.
  bool opened = true;                     // Otherwise event::Opened will come.
  bool snapshot = false;                  // It starts with rows and event::SnapshotEnd.

  // The stream's.
  Partitions partitions;
  bool live = false;
  event::Behind progress;
  std::string trouble;
};

// Which source covers each of a stream's partitions. Not thread-safe.
class Coverage {
 public:
  ~Coverage() { DropAll(); }

  // Sets the selected partitions, and returns those that no source covers or has completed.
  Partitions Select(const Partitions& partitions);
  void Add(Cover cover);
  // Closes the source. Unless it has `completed` them, its partitions are uncovered. The cover
  // stays, without a source, until Prune.
  void Drop(Cover& cover, bool completed);
  void Prune();
  void DropAll();

  std::vector<Cover>& covers() { return covers_; }
  const std::vector<Cover>& covers() const { return covers_; }
  bool Covers(const Source& source, const Partition& partition) const {
    const auto found = sources_.find(&partition);
    return found != sources_.end() && found->second == &source;
  }
  // Whether every selected partition is covered or complete.
  bool whole() const { return selected_ && uncovered_ == 0; }
  // And every source has accepted its own.
  bool settled() const { return whole() && std::ranges::all_of(covers_, &Cover::opened); }

 private:
  std::vector<Cover> covers_;
  absl::flat_hash_map<const Partition*, const Source*> sources_;  // Null once it is complete.
  bool selected_ = false;
  int64_t uncovered_ = 0;
};

}  // namespace tickgate::dispatch
