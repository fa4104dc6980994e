#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "gateway/config/options.h"
#include "gateway/ingest/topology.h"
#include "kafka/admin.h"

namespace tickgate::gateway {

// Turns Kafka's descriptions into topologies: which topics are served, and why the others are not.
// Beside those that Kafka shows, it remembers up to kMaxVanished that it no longer does. Not
// thread-safe.
class TopicLedger {
 public:
  static constexpr int kMaxVanished = 1'000;
  static constexpr int64_t kDeletedForNs = 15 * 60 * kSecond;
  static constexpr int64_t kHiddenForNs = 24 * 3'600 * kSecond;

  TopicLedger(const Options& options, uint32_t tick_lanes, const Clock& clock)
      : options_(options), clock_(clock), catalog_(tick_lanes) {}

  const TopologyRef& topology() const { return topology_; }
  bool Selects(std::string_view topic) const;
  // Those to ask for by name, which alone tells a topic that is denied from one that is deleted.
  std::vector<std::string> Names() const;

  // Takes every selected topic, as asked for at `asked_ns` on the wall clock. Returns the same
  // object as last time if nothing has changed.
  TopologyRef Update(std::vector<kafka::TopicInfo> topics, int64_t asked_ns);
  // Takes those of Names, and returns false if they differ from the last Update's.
  bool Confirm(const std::vector<kafka::TopicInfo>& topics, int64_t asked_ns);

 private:
  struct Known {
    std::optional<kafka::TopicAccess> access;  // None once it is deleted.
    std::string id;
    std::string former_id;
    int32_t partitions = 0;  // Zero if it has always been hidden.
    absl::Time changed = absl::InfinitePast();
    int64_t seen_ns = 0;
    int64_t shown_ns = 0;  // When it was last described, or else first found hidden.
    bool recreated = false;
  };

  void Note(const kafka::TopicInfo& info, int64_t now_ns);
  void ForgetVanished(int64_t now_ns);
  ServedTopic Serve(const std::string& name, const Known& known);
  Trouble WhyWithheld(const std::string& name, const Known& known) const;

  const Options& options_;
  const Clock& clock_;
  dispatch::Catalog catalog_;
  std::map<std::string, Known> known_;
  std::vector<kafka::TopicInfo> described_;
  int64_t asked_ns_ = 0;  // Of the last description, or zero.
  bool warned_of_ids_ = false;
  TopologyRef topology_ = std::make_shared<Topology>();
};

}  // namespace tickgate::gateway
