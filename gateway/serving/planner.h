#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gateway/group/relay_source.h"
#include "gateway/ingest/replay_pool.h"
#include "gateway/serving/backend.h"
#include "gateway/serving/call.h"
#include "gateway/serving/locator.h"
#include "base/threads.h"

namespace tickgate::gateway {

// Keeps every partition of one call's stream covered by a source. A first request, an overflow, a
// new topic, a rebalance and a lost member are all the same to it: some partitions are uncovered,
// and it covers them from the stream's places. Thread-safe; it plans on one thread at a time.
class Planner : public std::enable_shared_from_this<Planner> {
 public:
  struct Parts {
    const Backend& backend;
    ReplayPool& replays;
    TaskQueue& plans;
    TaskQueue& queries;      // For what may wait on other members.
    TaskQueue& relay_tasks;  // For what must not wait.
  };

  Planner(const Parts& parts, std::shared_ptr<Call> call);

  // Has it plan soon. `check` says that a source has failed.
  void Request(bool check = false);
  void CheckRelays(int64_t now_ns);
  // The selected topics, sorted. Empty before the first plan.
  std::vector<std::string> topics() const;

 private:
  void Schedule(int64_t due_ns);
  void Run();
  // Unavailable if it is worth trying again.
  absl::Status Plan();
  absl::Status Begin();
  absl::StatusOr<dispatch::Partitions> SelectRelayed(const Topology& topology) const;
  dispatch::Partitions SelectTopics(const TopologyRef& topology);
  void OnTopicDeleted(const ServedTopic& deleted);
  absl::Status Cover(std::vector<dispatch::Track> tracks, int64_t outbox_bytes);
  dispatch::Stream::Cover Relay(const std::string& owner, std::vector<dispatch::Track> tracks);
  // Returns false if it could not find out, as when a partition is being restored.
  bool TellUnknownSymbols(const dispatch::Partitions& partitions);
  void TellUnknownSymbolsLater(dispatch::Partitions partitions, int tries);

  const Parts parts_;
  const Backend& backend_;
  const std::shared_ptr<Call> call_;
  const Subscription& subscription_;
  const int64_t requested_ns_ = MonotonicNs();

  // Of the thread that plans.
  std::optional<Locator> locator_;
  std::vector<std::string> named_;  // The topics that the request names, in full.
  TopologyRef topology_;            // As of the last plan.
  int64_t failing_since_ns_ = 0;
  bool symbols_settled_ = false;  // Unknown ones have been told of, or will be later.

  mutable std::mutex mutex_;
  bool scheduled_ = false;
  bool again_ = false;
  int64_t failed_ns_ = 0;  // When a source last failed, if that is yet to be looked into.
  std::vector<std::string> topics_;
  std::vector<std::shared_ptr<RelaySource>> relays_;
};

}  // namespace tickgate::gateway
