#include "gateway/serving/locator.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "dispatch/notices.h"

namespace tickgate::gateway {
namespace {

using dispatch::Track;

absl::Status NoLeader(const dispatch::Partition& partition) {
  return absl::UnavailableError(absl::StrCat("Kafka has no leader for ", partition.key));
}

bool HasTopic(const v1::Cursor& cursor, const ServedTopic& served) {
  return std::ranges::any_of(served.partitions, [&](const dispatch::Partition* partition) {
    return cursor.positions().contains(partition->key);
  });
}

}  // namespace

Locator::Locator(const Backend& backend, const Subscription& subscription, dispatch::Stream& stream,
                 TopologyRef first, int64_t requested_ns)
    : backend_(backend),
      subscription_(subscription),
      stream_(stream),
      first_(std::move(first)),
      check_since_ns_(subscription.stream.starts_behind ? requested_ns : 0) {}

std::optional<int64_t> Locator::Start(const ServedTopic& served, Track& track) {
  const v1::Cursor& cursor = subscription_.request.resume();
  track.topic_id = served.id;
  if (const auto given = cursor.positions().find(track.partition->key);
      given != cursor.positions().end()) {
    const v1::Position& position = given->second;
    track.topic_id = position.topic_id();
    track.position = {position.next_offset(),
                      position.has_leader_epoch() ? position.leader_epoch() : kafka::kNoEpoch};
    return std::nullopt;
  }
  if (subscription_.kind == CallKind::kRelayed) return std::nullopt;
  if (first_->Find(KafkaName(*track.partition)) == nullptr || cursor.all_topics() ||
      HasTopic(cursor, served)) {
    track.position = {0};
    return std::nullopt;
  }
  if (cursor.as_of_ns() > 0) return cursor.as_of_ns();
  if (subscription_.request.has_start_time()) return subscription_.selection->start_ns;
  if (subscription_.selection->bounded()) return subscription_.selection->end_ns;
  return std::nullopt;
}

absl::Status Locator::Locate(const Topology& topology, std::vector<Track>& tracks) {
  int64_t time_ns = 0;  // A request gives all that need one the same.
  std::vector<Track*> by_time;
  bool needs_bounds = check_since_ns_ != 0 || subscription_.selection->bounded();
  for (Track& track : tracks) {
    const ServedTopic& served = *topology.Find(track.partition->topic->name());
    if (!track.placed()) {
      if (const std::optional<int64_t> time = Start(served, track)) {
        time_ns = *time;
        by_time.push_back(&track);
      }
    }
    needs_bounds |= track.topic_id != served.id || !by_time.empty();
  }
  if (!needs_bounds) return absl::OkStatus();

  const absl::StatusOr<std::shared_ptr<const LogBounds>> bounds = BoundsFor(tracks);
  absl::Status failure = bounds.status();
  if (failure.ok()) failure = LookUpStops(**bounds, tracks);
  if (failure.ok()) failure = LookUpTimes(**bounds, time_ns, by_time);
  if (!failure.ok()) {
    tracks.clear();
    check_since_ns_ = MonotonicNs();
    return absl::UnavailableError(failure.message());
  }
  std::vector<Track> ready;
  for (Track& track : tracks) {
    absl::Status status = track.placed() ? Check(**bounds, track) : absl::OkStatus();
    if (status.ok()) {
      ready.push_back(std::move(track));
    } else if (absl::IsUnavailable(status)) {
      failure = std::move(status);
    } else {
      return status;
    }
  }
  tracks = std::move(ready);
  check_since_ns_ = failure.ok() ? 0 : MonotonicNs();
  return failure;
}

absl::StatusOr<std::shared_ptr<const LogBounds>> Locator::BoundsFor(
    const std::vector<Track>& tracks) {
  if (absl::Status health = backend_.cluster.health(); !health.ok()) return health;
  const int64_t now_ns = MonotonicNs();
  auto bounds = backend_.cluster.FreshBounds(check_since_ns_);
  // Streams share answers, and one that is older than a place would make it seem truncated.
  const auto past_end = [&](const Track& track) {
    const auto range = (*bounds)->ranges.find(track.partition);
    return track.placed() && range != (*bounds)->ranges.end() &&
           track.position.next_offset > range->second.end;
  };
  if (!bounds.ok() || std::ranges::none_of(tracks, past_end)) return bounds;
  return backend_.cluster.FreshBounds(now_ns);
}

absl::Status Locator::LookUpTimes(const LogBounds& bounds, int64_t time_ns,
                                  const std::vector<Track*>& tracks) {
  dispatch::Partitions partitions;
  for (const Track* track : tracks) partitions.push_back(track->partition);
  const auto offsets = backend_.cluster.OffsetsAt(partitions, absl::FromUnixNanos(time_ns));
  if (!offsets.ok()) return offsets.status();
  for (size_t i = 0; i < tracks.size(); ++i) {
    Track& track = *tracks[i];
    const auto range = bounds.ranges.find(track.partition);
    const int64_t offset = (*offsets)[i];
    if (range == bounds.ranges.end() || offset == kafka::Admin::kUnknown) {
      return NoLeader(*track.partition);
    }
    const auto [begin, end] = range->second;
    track.position = {offset == kafka::Admin::kNone ? end : std::clamp(offset, begin, end)};
    // If even the first record that is left is in the window, those before it may have been. The
    // place stays before them until the notice is sent, so that a reconnection cannot lose it.
    if (track.position.next_offset == begin) track.position = {0};
    stream_.Place(track);
    if (track.position.next_offset < begin) {
      track.position = {begin};
      stream_.Gap(track,
                  dispatch::GapNotice(*track.partition, v1::GAP_REASON_BEFORE_RETENTION, 0, begin));
    }
  }
  return absl::OkStatus();
}

absl::Status Locator::LookUpStops(const LogBounds& bounds, const std::vector<Track>& tracks) {
  if (!subscription_.selection->bounded() || !stops_.empty()) return absl::OkStatus();
  dispatch::Partitions partitions;
  for (const Track& track : tracks) partitions.push_back(track.partition);
  absl::StatusOr<std::vector<int64_t>> offsets =
      std::vector<int64_t>(partitions.size(), kafka::Admin::kNone);
  if (!backend_.options.embedded_broker) {
    offsets = backend_.cluster.OffsetsAt(
        partitions,
        absl::FromUnixNanos(subscription_.selection->end_ns) + backend_.options.time_skew);
    if (!offsets.ok()) return offsets.status();
  }
  absl::flat_hash_map<const dispatch::Partition*, int64_t> stops;
  for (size_t i = 0; i < partitions.size(); ++i) {
    const auto range = bounds.ranges.find(partitions[i]);
    const int64_t offset = (*offsets)[i];
    if (range == bounds.ranges.end() || offset == kafka::Admin::kUnknown) {
      return NoLeader(*partitions[i]);
    }
    const int64_t end = range->second.end;
    stops[partitions[i]] = offset == kafka::Admin::kNone ? end : std::min(offset, end);
  }
  stops_ = std::move(stops);
  return absl::OkStatus();
}

absl::Status Locator::Check(const LogBounds& bounds, Track& track) {
  const dispatch::Partition& partition = *track.partition;
  const auto range = bounds.ranges.find(&partition);
  if (range == bounds.ranges.end()) return NoLeader(partition);
  const auto [begin, end] = range->second;
  const std::string& topic_id = bounds.topology->Find(partition.topic->name())->id;
  if (track.topic_id.empty()) {
    if (track.position.next_offset > end && track.position.epoch == kafka::kNoEpoch) {
      return absl::InvalidArgumentError(
          absl::StrCat("the cursor is at offset ", track.position.next_offset, " of ",
                       partition.key, ", which ends at ", end, "; it may be from another cluster"));
    }
    track.topic_id = topic_id;
  }
  // The client is first given the place that it had, and moves on only with the notice.
  stream_.Place(track);
  const auto gap = [&](v1::GapReason reason, int64_t first, int64_t last, kafka::Position next) {
    track.topic_id = topic_id;
    track.position = next;
    stream_.Gap(track, dispatch::GapNotice(partition, reason, first, last));
  };
  if (const int64_t at = track.position.next_offset; track.topic_id != topic_id) {
    gap(v1::GAP_REASON_TOPIC_RECREATED, at, at, {0});
  } else if (at > end) {
    // With its epoch, the position leads on to where the logs diverge, if that is earlier.
    gap(v1::GAP_REASON_TRUNCATED, end, at, {end, track.position.epoch});
  }
  if (const int64_t at = track.position.next_offset; at < begin) {
    const bool by_time = at == 0 && subscription_.request.has_start_time();
    gap(by_time ? v1::GAP_REASON_BEFORE_RETENTION : v1::GAP_REASON_RETENTION, at, begin, {begin});
  }
  if (const auto stop = stops_.find(&partition); stop != stops_.end()) {
    track.stop = std::min(stop->second, end);
  }
  return absl::OkStatus();
}

absl::Status CheckCursorPartitions(const v1::Cursor& cursor, const Topology& topology,
                                   const std::vector<std::string>& topics) {
  for (const auto& [key, position] : cursor.positions()) {
    const std::optional<kafka::TopicPartition> name = ParsePartitionKey(key);
    if (!name || !std::ranges::binary_search(topics, name->topic)) continue;
    const ServedTopic& served = *topology.Find(name->topic);
    const bool recreated = !position.topic_id().empty() && position.topic_id() != served.id;
    if (topology.Find(*name) == nullptr && !recreated) {
      return absl::InvalidArgumentError(absl::StrCat("the cursor has ", key,
                                                     ", but that topic has ",
                                                     served.partitions.size(), " partitions"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tickgate::gateway
