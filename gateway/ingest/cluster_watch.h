#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "gateway/config/options.h"
#include "gateway/ingest/topic_ledger.h"
#include "gateway/ingest/topology.h"
#include "kafka/admin.h"

namespace tickgate::gateway {

inline constexpr absl::Duration kKafkaTimeout = absl::Seconds(2);
// A look-up by time may have to read tiered storage.
inline constexpr absl::Duration kLookUpTimeout = absl::Seconds(30);

// What the brokers said at one time of every served partition that they could answer for.
struct LogBounds {
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t written = 0;  // The high watermark. If it is past `end`, a transaction is open.
  };
  TopologyRef topology;
  int64_t wall_ns = 0;  // When they were asked.
  absl::flat_hash_map<const dispatch::Partition*, Range> ranges;
};
using BoundsRef = std::shared_ptr<const LogBounds>;

// What Kafka holds, and whether it answers. Callers who want it fresh share one request, so that a
// crowd of reconnecting clients costs the brokers little. Thread-safe.
class ClusterWatch {
 public:
  // Where the Ask methods wait for Kafka. Requests of one kind are shared, so the first two need
  // only a thread each.
  struct Waiters {
    Executor& topology;
    Executor& bounds;
    Executor& times;
  };
  template <typename T>
  using Then = std::function<void(absl::StatusOr<T>)>;

  // `on_change` is called after the topology has changed, and must not call Fresh.
  ClusterWatch(const Options& options, uint32_t tick_lanes, kafka::Admin& admin, Waiters waiters,
               std::function<void()> on_change);

  // Empty before the first FreshTopology.
  TopologyRef topology() const;

  // To be called about once a second. It blocks, and notices a change to a known topic at once. It
  // lists all topics, which finds new ones, less often the more unrelated ones there are.
  absl::Status Poll();

  // These block. The answer was asked for at `since_ns`, on the monotonic clock, or later.
  absl::StatusOr<TopologyRef> FreshTopology(int64_t since_ns,
                                            absl::Duration timeout = kKafkaTimeout);
  absl::StatusOr<BoundsRef> FreshBounds(int64_t since_ns);
  // As Admin::OffsetsAt. A broker that cannot tell gives `otherwise`.
  absl::StatusOr<std::vector<int64_t>> OffsetsAt(const dispatch::Partitions& partitions,
                                                 absl::Time time, int64_t otherwise,
                                                 absl::Duration timeout = kLookUpTimeout);
  // The latest Kafka time in each, in nanoseconds, where the brokers can tell.
  absl::flat_hash_map<const dispatch::Partition*, int64_t> LatestTimes(
      const dispatch::Partitions& partitions);

  // The same without blocking. `then` is called on a waiter's thread, and should only post a task.
  void AskTopology(int64_t since_ns, Then<TopologyRef> then);
  void AskBounds(int64_t since_ns, Then<BoundsRef> then);
  // With `marks_begin`, an answer that is where the log begins is 0. Bounds cannot tell that, as
  // retention may have moved since.
  // It fails without asking if `wanted` says no when its turn has come.
  void AskOffsetsAt(dispatch::Partitions partitions, absl::Time time, int64_t otherwise,
                    bool marks_begin, std::function<bool()> wanted,
                    Then<std::vector<int64_t>> then);

  // Unavailable, with the cause, once Kafka has answered nothing for some seconds.
  absl::Status health() const;
  void OnAnswer();

 private:
  // One request at a time, whose outcome serves all who wanted one before it was sent.
  template <typename T>
  struct Shared {
    int64_t asked_ns = -1;
    absl::StatusOr<T> outcome;
  };

  int64_t NowNs() const { return waiters_.topology.NowNs(); }
  // Counts the outcome towards health.
  absl::StatusOr<kafka::ClusterInfo> Describe(const kafka::TopicQuery& query,
                                              absl::Duration timeout);
  absl::StatusOr<BoundsRef> FetchBounds(int64_t since_ns);

  kafka::Admin& admin_;
  const Waiters waiters_;
  const std::function<void()> on_change_;

  Mutex describing_;
  Shared<TopologyRef> described_ ABSL_GUARDED_BY(describing_);
  TopicLedger ledger_ ABSL_GUARDED_BY(describing_);
  int64_t list_at_ns_ ABSL_GUARDED_BY(describing_) = 0;

  Mutex bounding_;
  Shared<BoundsRef> bounds_ ABSL_GUARDED_BY(bounding_);

  mutable Mutex mutex_;
  TopologyRef topology_ ABSL_GUARDED_BY(mutex_);
  int failures_ ABSL_GUARDED_BY(mutex_) = 0;  // Since the last answer.
  int64_t answered_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string last_error_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
