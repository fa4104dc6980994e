#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "dispatch/lanes/lanes.h"
#include "dispatch/sources/errand.h"
#include "dispatch/sources/sightings.h"
#include "gateway/cache/history_cache.h"
#include "gateway/group/peers.h"
#include "gateway/group/share.h"
#include "gateway/ingest/topology.h"

namespace tickgate::gateway {

// Fills errands' holes by the cheapest means. A partition's owner, which may be another member,
// skips what its lane knows to lack the symbols, and reads its ring and its cache. What is left is
// skipped if an earlier scan did not meet the symbols, and otherwise read from Kafka. Thread-safe.
class Archive {
 public:
  struct Parts {
    dispatch::Lanes& lanes;
    dispatch::Resources& resources;
    dispatch::Sightings& sightings;
    const Share& share;
    Peers& peers;
    Executor& tasks;  // They may wait for the disk.
    HistoryCache* cache = nullptr;
    std::function<void(std::shared_ptr<dispatch::Errand>)> kafka;
  };

  explicit Archive(Parts parts) : parts_(std::move(parts)) {}

  // See Feeders::past.
  void Add(std::shared_ptr<dispatch::Errand> errand);
  // For another member. It may wait for the disk.
  absl::StatusOr<internal::v1::ReadPastResponse> Answer(
      const Topology& topology, const internal::v1::ReadPastRequest& request);
  // As Lane::FindWindow, and over the cache too.
  std::optional<dispatch::Lane::Seen> FindWindow(const dispatch::StreamPosition& position,
                                                 const dispatch::Selection& selection) const;

 private:
  using Stretch = internal::v1::ReadPastResponse::Range;
  struct Turn;

  Stretch ReadOwn(const dispatch::Selection& selection, bool latest_only,
                  dispatch::StreamPosition at, int64_t to, int64_t bytes) const;
  // The steps of a turn, in order.
  void ReadOwnHoles(const std::shared_ptr<Turn>& turn);
  void AskNextOwner(const std::shared_ptr<Turn>& turn);
  void Finish(const std::shared_ptr<Turn>& turn);
  // Returns false if that ends the errand's turn.
  bool Apply(const Stretch& stretch, dispatch::Hole& hole, Turn& turn) const;
  bool IsShunned(const std::string& address);

  const Parts parts_;
  Mutex mutex_;
  std::map<std::string, int64_t> shunned_until_ns_ ABSL_GUARDED_BY(mutex_);  // Members that failed.
};

}  // namespace tickgate::gateway
