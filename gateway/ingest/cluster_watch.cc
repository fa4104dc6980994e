#include "gateway/ingest/cluster_watch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tickgate::gateway {
namespace {

// One broker of several may swallow a request, so a single failure proves nothing.
constexpr int kFailuresWhenDown = 2;
constexpr int64_t kSilenceWhenDownNs = 4 * kSecond;
// Listing costs about 1 µs a topic or partition, so this pause keeps it at 0.1% of a core.
constexpr int64_t kListPausePerEntryNs = kMillisecond;
constexpr int64_t kLongestListPauseNs = 4 * kSecond;
constexpr int64_t kJustNowNs = 50 * kMillisecond;

}  // namespace

ClusterWatch::ClusterWatch(const Options& options, uint32_t tick_lanes, kafka::Admin& admin,
                           Waiters waiters, std::function<void()> on_change)
    : admin_(admin),
      waiters_(waiters),
      on_change_(std::move(on_change)),
      ledger_(options, tick_lanes, waiters.topology),
      topology_(ledger_.topology()) {}

TopologyRef ClusterWatch::topology() const {
  const MutexLock lock(mutex_);
  return topology_;
}

absl::Status ClusterWatch::health() const {
  const MutexLock lock(mutex_);
  if (failures_ < kFailuresWhenDown || NowNs() - answered_ns_ < kSilenceWhenDownNs) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat("the gateway has lost Kafka: ", last_error_));
}

void ClusterWatch::OnAnswer() {
  const MutexLock lock(mutex_);
  failures_ = 0;
  answered_ns_ = NowNs();
}

absl::StatusOr<kafka::ClusterInfo> ClusterWatch::Describe(const kafka::TopicQuery& query,
                                                          absl::Duration timeout) {
  absl::StatusOr<kafka::ClusterInfo> cluster = admin_.Describe(query, timeout);
  if (cluster.ok()) {
    OnAnswer();
  } else {
    const MutexLock lock(mutex_);
    ++failures_;
    last_error_ = cluster.status().message();
  }
  return cluster;
}

absl::Status ClusterWatch::Poll() {
  {
    const MutexLock lock(describing_);
    if (NowNs() < list_at_ns_) {
      const kafka::TopicQuery query{.named = ledger_.Names()};
      if (query.named.empty()) return absl::OkStatus();
      const int64_t asked_wall_ns = waiters_.topology.WallNs();
      const absl::StatusOr<kafka::ClusterInfo> cluster = Describe(query, kKafkaTimeout);
      if (cluster.ok() && ledger_.Confirm(cluster->topics, asked_wall_ns)) return absl::OkStatus();
      // A topology comes only from a full listing: topics_as_of_ns assumes that it lacks none.
      list_at_ns_ = 0;
      if (!cluster.ok()) return cluster.status();
    }
  }
  return FreshTopology(NowNs()).status();
}

absl::StatusOr<TopologyRef> ClusterWatch::FreshTopology(int64_t since_ns, absl::Duration timeout) {
  const MutexLock lock(describing_);
  if (described_.asked_ns >= since_ns) return described_.outcome;
  described_.asked_ns = NowNs();
  const int64_t asked_wall_ns = waiters_.topology.WallNs();
  absl::StatusOr<kafka::ClusterInfo> cluster =
      Describe({std::bind_front(&TopicLedger::Selects, &ledger_), ledger_.Names()}, timeout);
  if (!cluster.ok()) {
    // A failure is as fresh as its end, or those who queued behind it would each wait their turn.
    described_ = {NowNs(), cluster.status()};
    list_at_ns_ = 0;
    return described_.outcome;
  }
  list_at_ns_ = NowNs() + std::min(cluster->unrelated * kListPausePerEntryNs, kLongestListPauseNs);
  TopologyRef next = ledger_.Update(std::move(cluster->topics), asked_wall_ns);
  described_.outcome = next;
  MutexLock state_lock(mutex_);
  const bool changed = std::exchange(topology_, next) != next;
  state_lock.Unlock();
  if (changed) on_change_();
  return next;
}

absl::StatusOr<BoundsRef> ClusterWatch::FreshBounds(int64_t since_ns) {
  const MutexLock lock(bounding_);
  if (bounds_.asked_ns >= since_ns &&
      (!bounds_.outcome.ok() || (*bounds_.outcome)->topology == topology())) {
    return bounds_.outcome;
  }
  // The caller has usually just had the topics described, and that need not be done twice.
  MutexLock describing(describing_);
  const bool just_described =
      described_.outcome.ok() && described_.asked_ns >= std::max(since_ns, NowNs() - kJustNowNs);
  bounds_.asked_ns = just_described ? described_.asked_ns : NowNs();
  describing.Unlock();
  bounds_.outcome = FetchBounds(bounds_.asked_ns);
  if (!bounds_.outcome.ok()) bounds_.asked_ns = NowNs();
  return bounds_.outcome;
}

absl::StatusOr<BoundsRef> ClusterWatch::FetchBounds(int64_t since_ns) {
  const absl::StatusOr<TopologyRef> fresh = FreshTopology(since_ns);
  if (!fresh.ok()) return fresh.status();
  auto bounds = std::make_shared<LogBounds>(LogBounds{*fresh, waiters_.bounds.WallNs()});
  const dispatch::Partitions partitions = bounds->topology->AllPartitions();
  if (partitions.empty()) return bounds;
  const std::vector<kafka::TopicPartition> names = KafkaNames(partitions);
  const auto begins = admin_.BeginOffsets(names, kKafkaTimeout);
  if (!begins.ok()) return begins.status();
  const auto written = admin_.HighWatermarks(names, kKafkaTimeout);
  if (!written.ok()) return written.status();
  const auto ends = admin_.EndOffsets(names, kKafkaTimeout);
  if (!ends.ok()) return ends.status();
  for (size_t i = 0; i < partitions.size(); ++i) {
    const int64_t begin = (*begins)[i];
    const int64_t end = (*ends)[i];
    if (std::min({begin, end, (*written)[i]}) < 0) continue;
    bounds->ranges[partitions[i]] = {begin, std::max(begin, end), (*written)[i]};
  }
  return bounds;
}

absl::StatusOr<std::vector<int64_t>> ClusterWatch::OffsetsAt(const dispatch::Partitions& partitions,
                                                             absl::Time time, int64_t otherwise,
                                                             absl::Duration timeout) {
  if (partitions.empty()) return std::vector<int64_t>();
  auto offsets =
      admin_.OffsetsAt(KafkaNames(partitions), std::max(time, absl::UnixEpoch()), timeout);
  if (absl::IsUnimplemented(offsets.status())) return std::vector(partitions.size(), otherwise);
  return offsets;
}

absl::flat_hash_map<const dispatch::Partition*, int64_t> ClusterWatch::LatestTimes(
    const dispatch::Partitions& partitions) {
  absl::flat_hash_map<const dispatch::Partition*, int64_t> found;
  if (partitions.empty()) return found;
  const auto times_ms = admin_.LatestTimes(KafkaNames(partitions), kKafkaTimeout);
  for (size_t i = 0; times_ms.ok() && i < partitions.size(); ++i) {
    const int64_t time_ms = std::min((*times_ms)[i], INT64_MAX / kMillisecond);
    if (time_ms != kafka::Admin::kUnknown) found[partitions[i]] = time_ms * kMillisecond;
  }
  return found;
}

void ClusterWatch::AskTopology(int64_t since_ns, Then<TopologyRef> then) {
  waiters_.topology.Post([=, this] { then(FreshTopology(since_ns)); });
}

void ClusterWatch::AskBounds(int64_t since_ns, Then<BoundsRef> then) {
  waiters_.bounds.Post([=, this] { then(FreshBounds(since_ns)); });
}

void ClusterWatch::AskOffsetsAt(dispatch::Partitions partitions, absl::Time time, int64_t otherwise,
                                bool marks_begin, std::function<bool()> wanted,
                                Then<std::vector<int64_t>> then) {
  if (partitions.empty()) return then(std::vector<int64_t>());
  waiters_.times.Post([=, this] {
    if (!wanted()) return then(absl::CancelledError("nobody waits for it"));
    auto offsets = OffsetsAt(partitions, time, otherwise);
    if (!offsets.ok() || !marks_begin || std::ranges::max(*offsets) <= 0)
      return then(std::move(offsets));
    const auto begins = admin_.BeginOffsets(KafkaNames(partitions), kKafkaTimeout);
    if (!begins.ok()) return then(begins.status());
    for (size_t i = 0; i < partitions.size(); ++i) {
      if ((*offsets)[i] > 0 && (*offsets)[i] <= (*begins)[i]) (*offsets)[i] = 0;
    }
    then(std::move(offsets));
  });
}

}  // namespace tickgate::gateway
