#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "gateway/config/options.h"
#include "gateway/ingest/topology.h"
#include "kafka/admin.h"

namespace tickgate::gateway {

inline constexpr absl::Duration kKafkaTimeout = absl::Seconds(2);

// What the brokers said at one time of every served partition that they could answer for.
struct LogBounds {
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
  };
  TopologyRef topology;
  absl::flat_hash_map<const dispatch::Partition*, Range> ranges;
};

// What Kafka holds, and whether it answers. Callers who want it fresh share one request, so that a
// crowd of reconnecting clients costs the brokers little. Thread-safe.
class ClusterWatch {
 public:
  // `on_change` is called after the topology has changed, and must not call Fresh.
  ClusterWatch(const Options& options, uint32_t tick_lanes, kafka::Admin& admin,
               std::function<void()> on_change);

  // Empty before the first FreshTopology.
  TopologyRef topology() const;
  // Both block. The answer was asked for at `since_ns`, on the monotonic clock, or later.
  absl::StatusOr<TopologyRef> FreshTopology(int64_t since_ns,
                                            absl::Duration timeout = kKafkaTimeout);
  absl::StatusOr<std::shared_ptr<const LogBounds>> FreshBounds(int64_t since_ns);
  // As Admin::OffsetsAt. A broker that cannot tell gives the beginning.
  absl::StatusOr<std::vector<int64_t>> OffsetsAt(const dispatch::Partitions& partitions,
                                                 absl::Time time);

  // Unavailable, with the cause, once Kafka has answered nothing for some seconds.
  absl::Status health() const;
  void OnAnswer();

 private:
  // One request at a time, whose outcome serves all who wanted one before it was sent.
  template <typename T>
  struct Shared {
    std::mutex mutex;
    int64_t asked_ns = -1;
    absl::StatusOr<T> outcome;
  };

  TopologyRef Update(const kafka::ClusterInfo& cluster);
  bool Serves(const std::string& topic) const;
  absl::StatusOr<std::shared_ptr<const LogBounds>> AskBounds(int64_t since_ns);

  const Options& options_;
  kafka::Admin& admin_;
  const std::function<void()> on_change_;

  Shared<TopologyRef> described_;
  dispatch::Catalog catalog_;                      // Under described_.mutex, like the next two.
  std::map<std::string, std::string> former_ids_;  // By topic.
  bool described_once_ = false;
  Shared<std::shared_ptr<const LogBounds>> bounds_;

  mutable std::mutex mutex_;
  TopologyRef topology_ = std::make_shared<Topology>();
  int failures_ = 0;  // Since the last answer.
  int64_t answered_ns_ = 0;
  std::string last_error_;
};

}  // namespace tickgate::gateway
