// The topics and partitions that a gateway has seen, as objects that stay put while it runs.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/topics/feed_rules.h"
#include "dispatch/topics/member_names.h"
#include "dispatch/topics/symbol_index.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

struct Topic {
  Topic(uint32_t index, std::string name, market::TopicSettings settings,
        market::PayloadLimits limits)
      : index(index), schema(std::move(name), std::move(settings), limits) {}

  const std::string& name() const { return schema.topic(); }
  market::Kind kind() const { return schema.settings().kind; }
  bool has_contracts() const { return kind() == market::Kind::kOption; }
  bool waits_for_schema() const {
    const auto& registry = schema.settings().schemas;
    return registry != nullptr && registry->HoldsBack(name());
  }
  // Whether a record that is no tombstone makes a row.
  bool IsRow(std::string_view symbol, const market::Contract* contract) const {
    return !symbol.empty() && (contract != nullptr || !has_contracts());
  }

  const uint32_t index;  // Dense.
  const market::Schema schema;
  mutable FeedRules rules;
  mutable SymbolIndex symbols;
  mutable MemberNames member_names;
};

struct Partition {
  const Topic* topic = nullptr;
  int32_t number = 0;
  uint32_t index = 0;  // Dense across topics.
  uint32_t lane = 0;
  std::string key;  // "topic/partition"
};

using Partitions = std::vector<const Partition*>;

// Streams and batches point at its objects, so it keeps those of a deleted topic, a few kilobytes,
// and a topic that is made again gets them back. One thread uses it; what it returns may be shared.
class Catalog {
 public:
  // Bulk topics get the lane after the `tick_lanes` that the other partitions are spread over.
  explicit Catalog(uint32_t tick_lanes) : tick_lanes_(tick_lanes) {}

  // The topic's first `count` partitions.
  Partitions Intern(const std::string& name, int32_t count, const market::TopicSettings& settings,
                    const market::PayloadLimits& limits);

 private:
  struct Known {
    std::unique_ptr<Topic> topic;
    Partitions partitions;
  };

  const uint32_t tick_lanes_;
  std::map<std::string, Known> topics_;
  std::deque<Partition> partitions_;
};

}  // namespace tickgate::dispatch
