#include "gateway/config/topic_patterns.h"

#include "absl/strings/str_cat.h"
#include "kafka/group_member.h"
#include "market/topic.h"

namespace tickgate::gateway {

std::string FullTopicPattern(std::string_view pattern) {
  for (const std::string_view prefix : {"", "market_data.", "signals."}) {
    std::string full = absl::StrCat(prefix, pattern);
    for (const std::string_view topic : market::StandardTopics()) {
      if (kafka::MatchesPattern(full, topic)) return full;
    }
  }
  return std::string(pattern);
}

}  // namespace tickgate::gateway
