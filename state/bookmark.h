#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "kafka/record.h"

namespace tickgate::state {

// How much of a topic a store holds. It is written in the same batch as the data.
struct Bookmark {
  std::string topic;
  std::string topic_id;
  // When the store was last known to be caught up, or empty. Tombstones are safe for a time after.
  absl::Time current_at;
  std::vector<kafka::Position> positions;  // By partition.

  bool operator==(const Bookmark&) const = default;
};

std::string EncodeBookmark(const Bookmark& bookmark);
// Nothing if `bytes` are malformed or of another version.
std::optional<Bookmark> DecodeBookmark(std::string_view bytes);

}  // namespace tickgate::state
