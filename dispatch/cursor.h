#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dispatch/chunk.h"
#include "dispatch/track.h"

namespace tickgate::dispatch {

// A stream's positions as its client has been given them, and which are still to be sent. Not
// thread-safe.
class Cursor {
 public:
  // Not placed if it never was.
  Track Get(const Partition& partition) const;
  void Set(const Track& track);
  // Only ever forwards.
  void Apply(const Advance& advance);
  // Makes the next AppendChanges write every position.
  void MarkAllChanged();

  size_t changes() const { return changed_.size(); }
  // Appends the changed positions as fields of a v1::Cursor.
  void AppendChanges(std::string& out);

 private:
  struct Place {
    const Partition* partition = nullptr;
    int64_t next_offset = Track::kAtHead;
    int32_t epoch = kafka::kNoEpoch;
    uint32_t topic_id : 31 = 0;  // An index into `topic_ids_`.
    bool changed : 1 = false;
  };

  void MarkChanged(Place& place);

  std::vector<Place> places_;  // By partition index.
  std::vector<std::string> topic_ids_;
  std::vector<uint32_t> changed_;
};

}  // namespace tickgate::dispatch
