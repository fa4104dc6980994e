#include "dispatch/batches/ring.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace tickgate::dispatch {

void Ring::Push(BatchRef batch) {
  for (const Batch::Span& span : batch->spans()) {
    spans_.at(span.partition).list.push_back({first_ + std::ssize(batches_), span.end.next_offset});
  }
  bytes_ += batch->memory_bytes();
  batches_.push_back(std::move(batch));
  for (; bytes_ > max_bytes_; ++first_) {
    for (const Batch::Span& span : batches_.front()->spans()) {
      const auto found = spans_.find(span.partition);
      if (found == spans_.end()) continue;
      auto& [first_offset, list] = found->second;
      if (list.empty() || list.front().batch != first_) continue;
      first_offset = list.front().end_offset;
      list.pop_front();
    }
    bytes_ -= batches_.front()->memory_bytes();
    batches_.pop_front();
  }
}

bool Ring::Reaches(const Partition& partition, int64_t offset) const {
  const auto found = spans_.find(&partition);
  return found != spans_.end() && found->second.first_offset <= offset;
}

Ring::Reading Ring::Read(const Offsets& offsets, int64_t max_records) const {
  struct Next {
    const Partition* partition;
    std::deque<Span>::const_iterator at;
    std::deque<Span>::const_iterator end;
    bool operator<(const Next& other) const { return at->batch > other.at->batch; }
  };
  std::priority_queue<Next> oldest_first;
  for (const auto& [partition, offset] : offsets) {
    const std::deque<Span>& list = spans_.at(partition).list;
    const auto at = std::ranges::upper_bound(list, offset, {}, &Span::end_offset);
    if (at != list.end()) oldest_first.push({partition, at, list.end()});
  }
  Reading reading;
  for (int64_t records = 0; !oldest_first.empty();) {
    Next next = oldest_first.top();
    const BatchRef& batch = batches_[next.at->batch - first_];
    if (reading.pieces.empty() || reading.pieces.back().batch != batch) {
      if (records >= max_records) return reading;
      records += 1 + std::ssize(batch->entries());
      reading.pieces.push_back({batch});
    }
    reading.pieces.back().partitions.push_back(next.partition);
    oldest_first.pop();
    if (++next.at != next.end) oldest_first.push(next);
  }
  reading.reaches_head = true;
  return reading;
}

}  // namespace tickgate::dispatch
