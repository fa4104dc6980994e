#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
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

  // The partitions of `first` start as the request says. A later one is read from its beginning,
  // unless its topic was there all along and out of the gateway's reach.
  Locator(const Backend& backend, const Subscription& subscription, dispatch::Stream& stream,
          TopologyRef first, int64_t requested_ns);

  // A source has failed at `now_ns`, so its positions are in doubt.
  void Doubt(int64_t now_ns) { check_since_ns_ = now_ns; }
  // Fixes the positions, unless they start at the head, and tells the stream of any gaps. `then`
  // must keep the Locator alive.
  void Locate(const Topology& topology, Positions positions, Then then);

  // For a replay in time order with no end: when the log ended at the positions' stops.
  int64_t stops_wall_ns() const { return stops_wall_ns_; }
  // Where a snapshot that is recalled is to be read: from each position to its stop.
  struct Past {
    Positions ranges;
    int64_t complete_since_ns = 0;
  };
  Past TakePast() { return std::exchange(past_, {}); }

 private:
  struct Search {
    Positions positions;
    std::vector<size_t> by_time;  // Those that start at `time_ns`.
    int64_t time_ns = dispatch::kForeverNs;
    std::map<const dispatch::Topic*, std::string> past;  // Why these will not start live.
    BoundsRef bounds;
    dispatch::Offsets stops;
    Past recalled;
    Then then;
  };
  using SearchRef = std::shared_ptr<Search>;
  // One stretch for which the gateway has served a topic, by the fields of ServedTopic.
  struct Spell {
    int64_t seen_ns = 0;
    int64_t served_since_ns = 0;
  };

  // For one that is not fixed. Returns the Kafka time at which to look for it, if it takes that.
  std::optional<int64_t> Start(const ServedTopic& served, dispatch::StreamPosition& start,
                               Search& search);
  // Whether the topic has left the gateway and come back since the position was last checked.
  bool HasReturned(const ServedTopic& served, const dispatch::Partition& partition) const;
  std::optional<Spell> SpellOf(const dispatch::Partition& partition) const;
  std::function<bool()> Wanted() const {
    return [this] { return !stream_.state().ending; };
  }
  // What is known here of where the window's records are, if anything.
  std::optional<dispatch::Lane::Seen> Seen(const Search& search,
                                           const dispatch::Partition& partition) const;
  // How far past the window's end to look, given the disorder that the lanes have seen.
  int64_t KnownSkewNs(const Search& search) const;
  // Whether a transaction that was open when it first looked still is.
  bool IsHeldBack(const dispatch::Partition& partition, const LogBounds::Range& range);
  // Once, for a replay with no end or a snapshot of the past. Unavailable has it wait.
  absl::Status TellWhatThePastLacks(const Search& search);
  void AskOffsetsAt(const SearchRef& search, const dispatch::Partitions& partitions,
                    absl::Time time, int64_t otherwise,
                    const std::function<void(std::vector<int64_t>)>& step,
                    bool marks_begin = false);
  // The steps of a search, in order.
  void GetBounds(const SearchRef& search, int64_t since_ns, bool may_be_old);
  void LookUpStops(const SearchRef& search, int64_t skew_ns);
  void SampleRest(const SearchRef& search, TimeSamples samples);
  void LookUpTimes(const SearchRef& search);
  // For the positions from `first` on, a topic at a time.
  void LookUpFloors(const SearchRef& search, size_t first, bool least = false);
  void CheckAll(const SearchRef& search);
  void AnnouncePast(Search& search);
  void Fail(const SearchRef& search, const absl::Status& status);
  absl::Status Check(const LogBounds& bounds, dispatch::StreamPosition& one);

  const Backend& backend_;
  const Subscription& subscription_;
  dispatch::Stream& stream_;
  const TopologyRef first_;
  const int64_t requested_ns_;
  int64_t check_since_ns_;  // Zero while nothing is in doubt.
  dispatch::Offsets stops_;
  int64_t stops_wall_ns_ = 0;
  Past past_;
  bool needs_past_ = subscription_.stream.recalled;
  dispatch::Offsets written_;  // The high watermarks when it first looked.
  const int64_t start_wall_ns_ = backend_.resources.clock.WallNs();
  // In which each position was last checked, if that is not the one in `first_`.
  absl::flat_hash_map<const dispatch::Partition*, Spell> spells_;
};

// InvalidArgument if the cursor has a partition that one of these topics does not, or has lost
// positions and lacks one that they do.
absl::Status CheckCursorPartitions(const v1::Cursor& cursor, const Topology& topology,
                                   const std::vector<std::string>& topics);

}  // namespace tickgate::gateway
