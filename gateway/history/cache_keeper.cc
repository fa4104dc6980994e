#include "gateway/history/cache_keeper.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tickgate::gateway {
namespace {

using dispatch::Partition;
using dispatch::PartitionState;

constexpr int64_t kPolicyNs = 10 * kSecond;
constexpr int64_t kBoundsNs = 5 * kSecond;
constexpr int64_t kLeastWindow = 256;
// Between segments that are far from full, or a ring that is too small would make many files.
constexpr int64_t kSmallSegmentPauseNs = kSecond;

}  // namespace

absl::Duration CacheKeeper::Step() {
  HistoryCache& cache = parts_.cache;
  if (!std::exchange(loaded_, true)) cache.Load();
  cache.MakeRoom(0);
  States states = parts_.lanes.States();
  absl::flat_hash_set<uint64_t> tenures;
  for (const PartitionState& state : states) tenures.insert(state.tenure);
  CheckPolicies(states);
  MutexLock lock(mutex_);
  std::erase_if(states, [&](const PartitionState& state) {
    mutex_.AssumeHeld();
    const Policy& policy = policies_[state.partition->topic->name()];
    return !policy.known || !policy.problem.empty();
  });
  lock.Unlock();
  States doubted = states;
  std::erase_if(doubted, [&](const PartitionState& state) {
    return cache.HoldingsOf(*state.partition, state.tenure, INT64_MAX).has_value();
  });

  const auto bounds =
      parts_.cluster.FreshBounds(parts_.clock.NowNs() - (doubted.empty() ? kBoundsNs : 0));
  if (bounds.ok()) {
    Trim(**bounds);
    Verify(doubted, **bounds);
  }
  lock.Lock();
  tried_ = std::move(tenures);
  if (bounds.ok()) bounds_ = *bounds;
  lock.Unlock();
  if (!bounds.ok()) return absl::Seconds(1);
  if (parts_.clock.NowNs() < fill_at_ns_) return absl::Milliseconds(250);
  const int64_t filled = Backfill(states, **bounds);
  if (filled >= SegmentBytes(cache.files().limit()) / 4) return absl::ZeroDuration();
  if (filled > 0) fill_at_ns_ = parts_.clock.NowNs() + kSmallSegmentPauseNs;
  return absl::Milliseconds(250);
}

void CacheKeeper::CheckPolicies(const States& states) {
  std::map<std::string, Policy, std::less<>> policies;
  for (const PartitionState& state : states) policies.try_emplace(state.partition->topic->name());
  for (auto& [topic, policy] : policies) {
    MutexLock lock(mutex_);
    policy = policies_[topic];
    lock.Unlock();
    if (stopping_ || parts_.clock.NowNs() < policy.ask_at_ns || !parts_.cluster.health().ok())
      continue;
    const absl::StatusOr<std::string> answer =
        parts_.admin.TopicSetting(topic, "cleanup.policy", kKafkaTimeout);
    policy.failures = answer.ok() ? 0 : policy.failures + 1;
    // One failure may be a broker's, or that of a topic which is only just being made.
    const bool is_final = answer.ok() || (policy.failures > 2 && parts_.cluster.health().ok());
    policy.ask_at_ns = parts_.clock.NowNs() + (is_final ? kPolicyNs : kSecond / 2);
    if (!is_final) continue;
    std::string problem;
    if (!answer.ok()) {
      problem = absl::StrCat("its cleanup.policy cannot be read (", answer.status().message(),
                             "); grant DescribeConfigs on it");
    } else if (absl::StrContains(*answer, "compact")) {
      problem = "it is compacted";
    }
    LOG_IF(WARNING, policy.problem.empty() && !problem.empty())
        << "the history cache leaves out " << topic << ": " << problem;
    policy.known = true;
    policy.problem = std::move(problem);
  }
  const TopologyRef topology = parts_.cluster.topology();
  parts_.cache.ForgetTopics([&](std::string_view topic) {
    if (const auto found = policies.find(topic); found != policies.end())
      return !found->second.problem.empty();
    return topology->Find(topic) == nullptr && topology->FindWithheld(topic) == nullptr;
  });
  const MutexLock lock(mutex_);
  policies_ = std::move(policies);
}

void CacheKeeper::Trim(const LogBounds& bounds) {
  for (const auto& [partition, range] : bounds.ranges) {
    if (range.begin > 0) parts_.cache.Trim(*partition, range.begin);
  }
}

// Two logs that have the same leader epoch at an offset are the same up to there.
void CacheKeeper::Verify(const States& states, const LogBounds& bounds) {
  HistoryCache& cache = parts_.cache;
  struct Check {
    const PartitionState* state = nullptr;
    HistoryCache::Tail tail;
    bool found = false;
  };
  absl::flat_hash_map<const Partition*, Check> checks;
  std::vector<RangeReader::Range> ranges;
  for (const PartitionState& state : states) {
    const auto log = bounds.ranges.find(state.partition);
    if (log == bounds.ranges.end()) continue;
    const auto tail = cache.Doubt(*state.partition, state.topic_id);
    if (!tail || tail->last.offset < log->second.begin || tail->end > log->second.end) {
      cache.Trust(*state.partition, state.topic_id, state.tenure, /*keep=*/false);
      continue;
    }
    checks[state.partition] = {&state, *tail};
    ranges.push_back({state.partition, state.topic_id, tail->last.offset, tail->end});
  }
  reader_.Read(ranges, [&](const dispatch::Batch& batch) {
    for (const dispatch::Batch::Span& span : batch.spans()) {
      const auto check = checks.find(span.partition);
      if (check == checks.end()) continue;
      auto& [state, tail, found] = check->second;
      bool differs = false;
      for (const dispatch::Batch::Entry& entry : batch.entries()) {
        if (entry.partition != span.partition) continue;
        found = true;
        differs |= entry.offset != tail.last.offset || entry.epoch != tail.last.epoch ||
                   entry.time_ns != tail.last.time_ns;
      }
      if (!differs && span.end.next_offset < tail.end) continue;
      const bool same = found && !differs;
      LOG_IF(WARNING, !same) << span.partition->key
                             << " is no longer the log that was cached; filling its history afresh";
      cache.Trust(*span.partition, state->topic_id, state->tenure, same);
      checks.erase(check);
    }
    return !stopping_ && !checks.empty();
  });
}

int64_t CacheKeeper::Backfill(const States& states, const LogBounds& bounds) {
  HistoryCache& cache = parts_.cache;
  const int64_t segment_bytes = SegmentBytes(cache.files().limit());
  const bool has_room = cache.files().HasRoom(2 * segment_bytes);
  std::optional<int64_t> oldest_ns;
  std::vector<RangeReader::Range> gaps;
  absl::flat_hash_map<const Partition*, Intake> intakes;
  std::pair<int64_t, bool> newest{-1, false};  // With whether it is in a bulk topic.
  for (const PartitionState& state : states) {
    const auto log = bounds.ranges.find(state.partition);
    const std::optional<int64_t> ceiling = parts_.follower.Ceiling(*state.partition, state.tenure);
    const auto holdings =
        ceiling ? cache.HoldingsOf(*state.partition, state.tenure, *ceiling) : std::nullopt;
    if (!holdings || log == bounds.ranges.end()) continue;
    const int64_t from = std::max({holdings->gap_from, holdings->floor, log->second.begin});
    if (from >= holdings->gap_to) continue;
    if (!has_room && !oldest_ns)
      oldest_ns = cache.files().Oldest().value_or(std::pair(0, dispatch::kForeverNs)).second;
    if (!has_room && holdings->above_ns <= *oldest_ns) continue;
    gaps.push_back({state.partition, state.topic_id, from, holdings->gap_to});
    intakes[state.partition].origin = holdings->origin;
    newest = std::max(newest, {holdings->above_ns, state.partition->topic->schema.settings().bulk});
  }
  std::erase_if(gaps, [&](const auto& gap) {
    return gap.partition->topic->schema.settings().bulk != newest.second;
  });
  if (gaps.empty()) return 0;

  // Windows in proportion to what is left keep the partitions at about the same time.
  double left = 0;
  for (const RangeReader::Range& gap : gaps) left += static_cast<double>(gap.to - gap.from);
  const int64_t wanted = segment_bytes / bytes_per_offset_;
  for (RangeReader::Range& gap : gaps) {
    const auto window = static_cast<int64_t>(static_cast<double>(gap.to - gap.from) / left *
                                             static_cast<double>(wanted));
    gap.from = std::max(gap.from, gap.to - std::max(window, std::min(kLeastWindow, wanted + 1)));
    intakes[gap.partition].offset = gap.from;
  }
  SegmentBuilder builder;
  reader_.Read(gaps, [&](const dispatch::Batch& batch) {
    builder.Add(batch, [&](const Partition& partition) { return &intakes[&partition]; });
    backfilled_ += std::ssize(batch.entries());
    return !stopping_ && builder.bytes() < segment_bytes * 3 / 2;
  });
  if (builder.empty()) return 0;
  int64_t offsets = 1;
  for (const RangeReader::Range& gap : gaps) offsets += intakes[gap.partition].offset - gap.from;
  bytes_per_offset_ = std::max<int64_t>(builder.bytes() / offsets, 64);
  const absl::StatusOr<int64_t> saved = cache.Save(builder, 0, parts_.clock.WallNs());
  if (!saved.ok()) fill_at_ns_ = parts_.clock.NowNs() + kPolicyNs;
  const MutexLock lock(mutex_);
  problem_ = saved.status().message();
  return saved.ok() ? builder.bytes() : 0;
}

bool CacheKeeper::settled() const {
  const States states = parts_.lanes.States();
  const MutexLock lock(mutex_);
  return std::ranges::all_of(states, [&](const PartitionState& state) {
    mutex_.AssumeHeld();
    return tried_.contains(state.tenure);
  });
}

int64_t CacheKeeper::StartOf(const ServedTopic& served, const LogBounds& bounds) const {
  int64_t since_ns = 0;
  int64_t first_ns = dispatch::kForeverNs;
  for (const Partition* partition : served.partitions) {
    const std::optional<PartitionState> state = parts_.lanes.StateOf(*partition);
    if (!state) continue;
    const auto log = bounds.ranges.find(partition);
    const std::optional<int64_t> ceiling = parts_.follower.Ceiling(*partition, state->tenure);
    const auto holdings =
        ceiling ? parts_.cache.HoldingsOf(*partition, state->tenure, *ceiling) : std::nullopt;
    if (!holdings || log == bounds.ranges.end() || state->restoring()) return 0;
    if (state->head.next_offset <= log->second.begin) continue;
    const bool has_gap = holdings->gap_to > log->second.begin;
    if (has_gap && holdings->above_ns == dispatch::kForeverNs) return 0;
    first_ns = std::min(first_ns, holdings->above_ns);
    // The record just below the gap may be of the same millisecond.
    if (has_gap) since_ns = std::max(since_ns, holdings->above_ns + kMillisecond);
  }
  return since_ns != 0 || first_ns == dispatch::kForeverNs ? since_ns : first_ns;
}

void CacheKeeper::Report(v1::GetStatusResponse& status) const {
  const HistoryCache& cache = parts_.cache;
  v1::HistoryStatus& history = *status.mutable_history();
  history.set_bytes(cache.files().bytes());
  history.set_bytes_limit(cache.files().limit());
  history.set_records_served(cache.records_served());
  history.set_records_backfilled(backfilled_);
  history.set_failures(cache.files().failures());
  history.set_problem(parts_.follower.problem());
  MutexLock lock(mutex_);
  if (history.problem().empty()) history.set_problem(problem_);
  const BoundsRef bounds = bounds_;
  for (v1::TopicStatus& topic : *status.mutable_topics()) {
    if (const auto found = policies_.find(topic.name()); found != policies_.end())
      topic.set_history_problem(found->second.problem);
  }
  lock.Unlock();
  for (v1::TopicStatus& topic : *status.mutable_topics()) {
    const ServedTopic* served = bounds != nullptr ? bounds->topology->Find(topic.name()) : nullptr;
    if (served != nullptr) topic.set_history_start_ns(StartOf(*served, *bounds));
  }
}

}  // namespace tickgate::gateway
