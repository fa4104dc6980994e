// From the members that have no typed field to an update's `fields`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/wire.h"
#include "market/decoding/members.h"
#include "market/decoding/problems.h"

namespace tickgate::market {

// Keeps its buffers from one record to the next. One thread uses it.
class OpenFieldWriter {
 public:
  // An entry takes no more than this, besides its name and text.
  static constexpr size_t kMaxEntryBytes = 4 * Wire::kMaxFieldBytes;

  // Writes each member that is not taken. A map holds a name once, so the values of a name that is
  // repeated travel together as a JSON array.
  Wire Write(Wire wire, std::span<Member> members, Problems& problems);

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Entry {
    const Member* member = nullptr;
    uint32_t next = kNone;  // The next entry of the same name.
    uint32_t last = kNone;  // In the first entry of a name, the last one; kNone in the others.
  };

  void LinkRepeats();
  Wire WriteRepeated(Wire wire, const Entry& first, Problems& problems);

  std::vector<Entry> entries_;
  std::vector<uint32_t> buckets_;  // A hash table of first entries, which reuse does not free.
};

}  // namespace tickgate::market
