#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "dispatch/batch.h"

namespace tickgate::dispatch {

// A lane's most recent batches, bounded in bytes. Not thread-safe.
class Ring {
 public:
  using Dropped = absl::FunctionRef<void(const Batch&)>;

  explicit Ring(int64_t max_bytes) : max_bytes_(max_bytes) {}

  void Push(BatchRef batch, Dropped dropped) {
    bytes_ += batch->memory_bytes();
    batches_.push_back(std::move(batch));
    while (bytes_ > max_bytes_) DropOldest(dropped);
  }

  // Drops the batches up to the last one that holds any of the partitions.
  void DropThrough(absl::FunctionRef<bool(const Partition&)> stale, Dropped dropped) {
    size_t count = batches_.size();
    const auto is_stale = [&](const Batch::Span& span) { return stale(*span.partition); };
    while (count > 0 && std::ranges::none_of(batches_[count - 1]->spans(), is_stale)) --count;
    for (; count > 0; --count) DropOldest(dropped);
  }

  // Oldest first, the batches that hold anything of these partitions from these offsets on, as far
  // as `max_records` goes. The ring must reach back to each offset.
  struct Reading {
    std::vector<BatchRef> batches;
    int64_t records = 0;
    bool reaches_head = true;
  };
  Reading From(const absl::flat_hash_map<const Partition*, int64_t>& offsets,
               int64_t max_records) const {
    std::vector<const BatchRef*> newest_first;
    absl::flat_hash_map<const Partition*, int64_t> open = offsets;
    for (auto batch = batches_.rbegin(); batch != batches_.rend() && !open.empty(); ++batch) {
      bool wanted = false;
      for (const Batch::Span& span : (*batch)->spans()) {
        const auto found = open.find(span.partition);
        if (found == open.end()) continue;
        wanted |= span.end.next_offset > found->second;
        if (span.first_offset <= found->second) open.erase(found);
      }
      if (wanted) newest_first.push_back(&*batch);
    }
    Reading reading;
    for (; !newest_first.empty() && reading.records < max_records; newest_first.pop_back()) {
      reading.batches.push_back(*newest_first.back());
      reading.records += static_cast<int64_t>(reading.batches.back()->entries().size());
    }
    reading.reaches_head = newest_first.empty();
    return reading;
  }

  int64_t bytes() const { return bytes_; }

 private:
  void DropOldest(Dropped dropped) {
    dropped(*batches_.front());
    bytes_ -= batches_.front()->memory_bytes();
    batches_.pop_front();
  }

  const int64_t max_bytes_;
  std::deque<BatchRef> batches_;
  int64_t bytes_ = 0;
};

}  // namespace tickgate::dispatch
