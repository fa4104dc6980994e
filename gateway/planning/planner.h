#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "dispatch/sources/local_covers.h"
#include "dispatch/sources/tick_gate.h"
#include "gateway/group/relay_source.h"
#include "gateway/planning/backend.h"
#include "gateway/planning/locator.h"

namespace tickgate::gateway {

// Keeps every partition of one stream covered by a source. A first request, an overflow, a new
// topic, a rebalance and a lost member are all the same to it: some partitions are uncovered, and
// it covers them from the stream's positions. It makes one plan at a time, in steps between which
// it holds no thread. Thread-safe.
class Planner : public std::enable_shared_from_this<Planner> {
 public:
  struct Client {
    std::shared_ptr<const void> owner;  // Of the next three.
    const Subscription& subscription;
    const Principal& principal;
    dispatch::Stream& stream;
    dispatch::Waker wake;
  };

  Planner(const Backend& backend, Client client);

  // Has it plan soon. `check` says that a source has failed.
  void Request(bool check = false);
  void CheckRelays(int64_t now_ns);
  // The selected topics, sorted. Empty before the first plan.
  std::vector<std::string> topics() const;
  // Likewise, with those that it no longer selects.
  std::vector<std::string> topics_ever() const;

 private:
  void Schedule(int64_t due_ns);
  // The steps of a plan, in order. Any may skip to the last.
  void Begin();
  void Select();
  void Locate(const TopologyRef& topology, const dispatch::Partitions& partitions);
  // Unavailable has it try again.
  void Conclude(const absl::Status& status);

  absl::Status Resolve(const absl::StatusOr<TopologyRef>& fresh);
  dispatch::Partitions SelectTopics(const TopologyRef& topology);
  absl::StatusOr<dispatch::Partitions> SelectRelayed(const Topology& topology) const;
  void OnTopicDeleted(const ServedTopic& deleted);
  // Empty for this gateway.
  absl::StatusOr<std::string> OwnerOf(const dispatch::StreamPosition& position) const;
  // For one of so many that divide the outbox.
  dispatch::LaneSource::Options SourceOptions(int64_t sources) const;
  absl::Status CoverPast(Locator::Positions positions, const dispatch::Partitions& selected);
  absl::Status Cover(Locator::Positions positions, const dispatch::Partitions& selected);
  void Add(std::vector<dispatch::Cover> covers);
  dispatch::Cover Relay(const std::string& owner, Locator::Positions positions);
  // `then` is told whether it could find out, which it cannot while a partition is being restored.
  void TellUnknownNames(const dispatch::Partitions& partitions, std::function<void(bool)> then);
  void TellUnknownNamesLater(const dispatch::Partitions& partitions, int tries);

  const Backend& backend_;
  const Client client_;
  const Subscription& subscription_ = client_.subscription;
  dispatch::Stream& stream_ = client_.stream;
  const int64_t requested_wall_ns_ = backend_.resources.clock.WallNs();
  // Later than the call if its window has yet to end, as when the client's clock is fast.
  const int64_t requested_ns_;
  const dispatch::LocalCovers local_{backend_.lanes, backend_.feeders, backend_.resources};
  std::shared_ptr<dispatch::TickGate> gate_;  // Only for a conflated stream of a group.

  // Of the plan under way.
  std::optional<Locator> locator_;
  std::vector<std::string> named_;  // The topics that the request names, in full.
  TopologyRef topology_;            // As of the last plan.
  int64_t topics_as_of_ns_ = 0;     // `topology_` lacks no topic that Kafka had then.
  std::set<std::string> missed_;  // With none named: those that it had, and that are now withheld.
  int64_t failing_since_ns_ = 0;
  bool to_recall_ = subscription_.stream.recalled;
  bool names_settled_ = false;  // Unknown ones have been told of, or will be later.

  mutable Mutex mutex_;
  bool scheduled_ ABSL_GUARDED_BY(mutex_) = false;
  bool again_ ABSL_GUARDED_BY(mutex_) = false;
  // When a source last failed, if that is yet to be looked into.
  int64_t failed_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::string> topics_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> former_topics_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<RelaySource>> relays_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
