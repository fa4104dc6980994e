#include "gateway/history/obstacles.h"

#include <algorithm>

namespace tickgate::gateway {

using dispatch::Partition;

void Obstacles::NoteSlow(const Partition& partition, int64_t offset, int64_t now_ns) {
  Entry& entry = entries_[&partition];
  // A higher offset must not be kept slow for ever by those below it.
  if (now_ns < entry.slow_until_ns && offset < entry.slow_offset) return;
  entry.slow_offset = offset;
  entry.slow_until_ns = now_ns + kSlowForNs;
  clear_ns_ = std::max(clear_ns_, entry.slow_until_ns);
}

void Obstacles::NoteQuick(const Partition& partition, int64_t offset) {
  const auto found = entries_.find(&partition);
  if (found == entries_.end()) return;
  found->second.slow_offset = std::min(found->second.slow_offset, offset - 1);
}

void Obstacles::NoteDenied(const Partition& partition, int64_t now_ns) {
  entries_[&partition].denied_until_ns = now_ns + kDeniedForNs;
  clear_ns_ = std::max(clear_ns_, now_ns + kDeniedForNs);
}

bool Obstacles::IsSlow(const Partition& partition, int64_t offset, int64_t now_ns) const {
  const auto found = entries_.find(&partition);
  return found != entries_.end() && now_ns < found->second.slow_until_ns &&
         offset <= found->second.slow_offset;
}

bool Obstacles::IsDenied(const Partition& partition, int64_t now_ns) const {
  const auto found = entries_.find(&partition);
  return found != entries_.end() && now_ns < found->second.denied_until_ns;
}

}  // namespace tickgate::gateway
