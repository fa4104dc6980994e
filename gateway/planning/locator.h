#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "dispatch/streams/stream.h"
#include "gateway/planning/backend.h"
#include "gateway/planning/subscription.h"

namespace tickgate::gateway {

// Finds where a stream is to go on in each partition: at first from its request, and later from its
// cursor. Positions are checked against the brokers' own offsets and topic ids, which alone can
// justify a gap or a refused cursor. It does one thing at a time, on the planning threads.
class Locator {
 public:
  using Positions = std::vector<dispatch::StreamPosition>;
  // Gets the positions that are ready for a source, and Unavailable if some are not.
  using Then = std::function<void(absl::Status, Positions)>;

  // The partitions of `first` start as the request says. Any later one is read from its beginning.
  Locator(const Backend& backend, const Subscription& subscription, dispatch::Stream& stream,
          TopologyRef first, int64_t requested_ns);

  // A source has failed at `now_ns`, so its positions are in doubt.
  void Doubt(int64_t now_ns) { check_since_ns_ = now_ns; }
  // Fixes the positions, unless they start at the head, and tells the stream of any gaps. `then`
  // must keep the Locator alive.
  void Locate(const Topology& topology, Positions positions, Then then);

 private:
  struct Search {
    Positions positions;
    std::vector<size_t> by_time;  // Those that start at `time_ns`.
    int64_t time_ns = 0;
    dispatch::Partitions whole;  // Of topics that are new to the stream.
    BoundsRef bounds;
    Then then;
  };
  using SearchRef = std::shared_ptr<Search>;

  // For one that is not fixed. Returns the Kafka time at which to look for it, if it takes that.
  std::optional<int64_t> Start(const ServedTopic& served, dispatch::StreamPosition& start,
                               Search& search);
  // The steps of a search, in order.
  void GetBounds(const SearchRef& search, int64_t since_ns, bool may_be_old);
  void LookUpStops(const SearchRef& search);
  void SampleRest(const SearchRef& search, dispatch::Offsets stops, TimeSamples samples);
  void LookUpTimes(const SearchRef& search);
  void CheckAll(const SearchRef& search);
  void AnnounceNewTopics(const Search& search);
  void Fail(const SearchRef& search, const absl::Status& status);
  absl::Status Check(const LogBounds& bounds, dispatch::StreamPosition& one);

  const Backend& backend_;
  const Subscription& subscription_;
  dispatch::Stream& stream_;
  const TopologyRef first_;
  int64_t check_since_ns_;  // Zero while nothing is in doubt.
  dispatch::Offsets stops_;
};

// InvalidArgument if the cursor has a partition that one of these topics does not, or has lost
// positions and lacks one that they do.
absl::Status CheckCursorPartitions(const v1::Cursor& cursor, const Topology& topology,
                                   const std::vector<std::string>& topics);

}  // namespace tickgate::gateway
