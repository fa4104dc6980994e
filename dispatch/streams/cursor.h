#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dispatch/topics/position.h"

namespace tickgate::dispatch {

// A stream's positions as its client has been given them, and which are still to be sent. Not
// thread-safe.
class Cursor {
 public:
  // Not fixed if it has none.
  StreamPosition Get(const Partition& partition) const;
  void Set(const StreamPosition& position);
  // Only ever forwards.
  void Advance(const PartitionPosition& to);
  // Makes the next AppendChanges write every position.
  void MarkAllChanged();

  size_t changes() const { return changed_.size(); }
  // How many positions AppendChanges has given, and whether that is all of them.
  int32_t sent() const { return sent_; }
  bool has_unsent() const;
  // Appends the changed positions as fields of a v1::Cursor.
  void AppendChanges(std::string& out);

 private:
  struct Entry {
    int64_t next_offset = StreamPosition::kAtHead;
    int32_t epoch = kafka::kNoEpoch;
    uint32_t topic_id : 30 = 0;  // An index into `topic_ids_`.
    bool changed : 1 = false;
    bool sent : 1 = false;
  };

  void MarkChanged(const Partition* partition, Entry& entry);

  absl::flat_hash_map<const Partition*, Entry> entries_;
  std::vector<std::string> topic_ids_;
  Partitions changed_;
  int32_t sent_ = 0;
};

}  // namespace tickgate::dispatch
