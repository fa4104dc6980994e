#include "gateway/planning/locator.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "dispatch/streams/notices.h"
#include "gateway/planning/reach.h"
#include "gateway/planning/window_end.h"

namespace tickgate::gateway {
namespace {

using dispatch::StreamPosition;

// A transaction is waited for this long, which is enough for one that commits as it should.
constexpr int64_t kTransactionNs = kSecond;

absl::Status NoLeader(const dispatch::Partition& partition) {
  return absl::UnavailableError(absl::StrCat("Kafka has no leader for ", partition.key));
}

// The answer to a look-up by time, as an offset that the bounds have.
absl::StatusOr<int64_t> Within(const LogBounds& bounds, const dispatch::Partition& partition,
                               int64_t offset) {
  const auto range = bounds.ranges.find(&partition);
  if (range == bounds.ranges.end() || offset == kafka::Admin::kUnknown) return NoLeader(partition);
  const auto [begin, end, written] = range->second;
  return offset == kafka::Admin::kNone ? end : std::clamp(offset, begin, end);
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
      requested_ns_(requested_ns),
      check_since_ns_(subscription.stream.starts_behind ? requested_ns : 0) {}

std::optional<Locator::Spell> Locator::SpellOf(const dispatch::Partition& partition) const {
  if (const auto found = spells_.find(&partition); found != spells_.end()) return found->second;
  const ServedTopic* served = first_->Find(partition.topic->name());
  if (served == nullptr) return std::nullopt;
  return Spell{served->seen_ns, served->served_since_ns};
}

bool Locator::HasReturned(const ServedTopic& served, const dispatch::Partition& partition) const {
  const std::optional<Spell> spell = SpellOf(partition);
  return !spell || spell->served_since_ns != served.served_since_ns;
}

std::optional<int64_t> Locator::Start(const ServedTopic& served, StreamPosition& start,
                                      Search& search) {
  const v1::Cursor& cursor = subscription_.request.resume();
  start.topic_id = served.id;
  if (const auto given = cursor.positions().find(start.partition->key);
      given != cursor.positions().end()) {
    const v1::Position& position = given->second;
    start.topic_id = position.topic_id();
    start.position = {position.next_offset(),
                      position.has_leader_epoch() ? position.leader_epoch() : kafka::kNoEpoch};
    return std::nullopt;
  }
  if (subscription_.kind == CallKind::kRelayed) return std::nullopt;
  const bool is_later = first_->Find(KafkaName(*start.partition)) == nullptr;
  const bool maybe_new =
      cursor.all_topics() && (served.seen_ns > cursor.topics_as_of_ns() || cursor.as_of_ns() == 0);
  const std::string& name = served.topic->name();
  const bool grew = HasTopic(cursor, served);
  const WithheldTopic* withheld = first_->FindWithheld(name);
  if (withheld != nullptr && withheld->seen_ns == served.seen_ns && !grew && !maybe_new) {
    search.past[served.topic] =
        absl::StrCat("topic ", name, " is older than this stream, and is read from now on");
    return std::max(served.served_since_ns, start_wall_ns_);
  }
  if (grew || is_later || maybe_new) {
    if (!grew && (maybe_new || first_->Find(name) == nullptr)) {
      search.past[served.topic] =
          absl::StrCat("topic ", name, " is new to this stream, and is read from its beginning");
    }
    start.position = {0};
    return std::nullopt;
  }
  if (cursor.as_of_ns() > 0) return cursor.as_of_ns();
  if (subscription_.request.has_start_time()) return subscription_.start_ns;
  if (subscription_.selection->bounded()) return subscription_.selection->end_ns;
  return std::nullopt;
}

void Locator::Locate(const Topology& topology, Positions positions, Then then) {
  const auto search = std::make_shared<Search>(Search{std::move(positions)});
  // These go up to the log's end as it is now.
  if (needs_past_ && check_since_ns_ == 0) check_since_ns_ = requested_ns_;
  if (stream_.state().in_time_order && check_since_ns_ == 0)
    check_since_ns_ = backend_.plans.NowNs();
  bool needs_bounds = check_since_ns_ != 0;
  for (size_t i = 0; i < search->positions.size(); ++i) {
    StreamPosition& one = search->positions[i];
    const ServedTopic& served = *topology.Find(one.partition->topic->name());
    if (const auto time_ns = one.fixed() ? std::nullopt : Start(served, one, *search)) {
      search->time_ns = std::min(search->time_ns, *time_ns);
      search->by_time.push_back(i);
    }
    if (one.fixed() && subscription_.kind != CallKind::kRelayed &&
        HasReturned(served, *one.partition)) {
      search->past.try_emplace(served.topic,
                               absl::StrCat("catching up on topic ", served.topic->name()));
    }
    needs_bounds |= one.topic_id != served.id || !search->by_time.empty() || !search->past.empty();
  }
  if (!needs_bounds || search->positions.empty()) {
    return then(absl::OkStatus(), std::move(search->positions));
  }
  search->then = std::move(then);
  if (absl::Status health = backend_.cluster.health(); !health.ok()) return Fail(search, health);
  GetBounds(search, check_since_ns_, /*may_be_old=*/true);
}

void Locator::Fail(const SearchRef& search, const absl::Status& status) {
  check_since_ns_ = backend_.plans.NowNs();
  search->then(absl::UnavailableError(status.message()), {});
}

void Locator::GetBounds(const SearchRef& search, int64_t since_ns, bool may_be_old) {
  const auto step = [=, this, now_ns = backend_.plans.NowNs()](absl::StatusOr<BoundsRef> bounds) {
    if (!bounds.ok()) return Fail(search, bounds.status());
    search->bounds = *bounds;
    // Streams share answers, and one that is older than a position would make it seem truncated.
    const auto past_end = [&](const StreamPosition& one) {
      const auto range = search->bounds->ranges.find(one.partition);
      return range != search->bounds->ranges.end() && one.position.next_offset > range->second.end;
    };
    if (may_be_old && std::ranges::any_of(search->positions, past_end)) {
      return GetBounds(search, now_ns, /*may_be_old=*/false);
    }
    const bool has_stops = !subscription_.selection->bounded() || !stops_.empty();
    has_stops ? LookUpTimes(search) : LookUpStops(search, KnownSkewNs(*search));
  };
  backend_.cluster.AskBounds(since_ns, On(backend_.plans, step));
}

void Locator::AskOffsetsAt(const SearchRef& search, const dispatch::Partitions& partitions,
                           absl::Time time, int64_t otherwise,
                           const std::function<void(std::vector<int64_t>)>& step,
                           bool marks_begin) {
  // Or the look-up would wait out all of its long time-out.
  for (const dispatch::Partition* partition : partitions) {
    if (!search->bounds->ranges.contains(partition)) return Fail(search, NoLeader(*partition));
  }
  const auto then = [=, this](absl::StatusOr<std::vector<int64_t>> offsets) {
    offsets.ok() ? step(*std::move(offsets)) : Fail(search, offsets.status());
  };
  backend_.cluster.AskOffsetsAt(partitions, time, otherwise, marks_begin, Wanted(),
                                On(backend_.plans, then));
}

std::optional<dispatch::Lane::Seen> Locator::Seen(const Search& search,
                                                  const dispatch::Partition& partition) const {
  const StreamPosition now{&partition, search.bounds->topology->Find(partition.topic->name())->id};
  return backend_.archive.FindWindow(now, *subscription_.selection);
}

int64_t Locator::KnownSkewNs(const Search& search) const {
  int64_t skew_ns = 0;
  for (const StreamPosition& one : search.positions) {
    const bool is_served = search.bounds->ranges.contains(one.partition);
    const auto seen = is_served ? Seen(search, *one.partition) : std::nullopt;
    skew_ns = std::max(skew_ns, seen ? seen->step_back_ns : dispatch::kForeverNs);
  }
  return std::min(skew_ns, absl::ToInt64Nanoseconds(backend_.options.time_skew));
}

bool Locator::IsHeldBack(const dispatch::Partition& partition, const LogBounds::Range& range) {
  int64_t& written = written_.try_emplace(&partition, range.written).first->second;
  written = std::min(written, range.written);
  return range.end < written;
}

void Locator::LookUpStops(const SearchRef& search, int64_t skew_ns) {
  const int64_t full_skew_ns = absl::ToInt64Nanoseconds(backend_.options.time_skew);
  dispatch::Partitions partitions;
  for (const StreamPosition& one : search->positions) partitions.push_back(one.partition);
  const auto step = [=, this](const std::vector<int64_t>& offsets) {
    TimeSamples samples;
    for (size_t i = 0; i < partitions.size(); ++i) {
      const dispatch::Partition& partition = *partitions[i];
      const auto first_past = Within(*search->bounds, partition, offsets[i]);
      if (!first_past.ok()) return Fail(search, first_past.status());
      const LogBounds::Range& range = search->bounds->ranges.at(&partition);
      const auto seen = Seen(*search, partition);
      if (skew_ns < full_skew_ns && !Vouches(seen, *first_past, range.end, skew_ns)) {
        return LookUpStops(search, full_skew_ns);
      }
      if ((offsets[i] == kafka::Admin::kNone || offsets[i] > range.end) &&
          IsHeldBack(partition, range)) {
        return Fail(search, absl::UnavailableError(HeldBackMessage(partition, range.end)));
      }
      const StreamPosition now{&partition,
                               search->bounds->topology->Find(partition.topic->name())->id};
      search->stops[&partition] = PlanStop(now, *first_past, range.end, seen, samples);
    }
    SampleRest(search, std::move(samples));
  };
  // Kafka's times are whole milliseconds.
  const int64_t time_ns =
      subscription_.selection->end_ns + skew_ns + (skew_ns < full_skew_ns ? kMillisecond : 0);
  AskOffsetsAt(search, partitions, absl::FromUnixNanos(time_ns), /*otherwise=*/kafka::Admin::kNone,
               step);
}

void Locator::SampleRest(const SearchRef& search, TimeSamples samples) {
  const auto step = [this, search](absl::StatusOr<TimeSamples> taken) {
    if (!taken.ok()) return Fail(search, taken.status());
    stops_ = search->stops;
    for (const TimeSample& sample : *taken) {
      const auto later =
          StopAfter(sample, subscription_.selection->end_ns, backend_.resources.time_skew_ns);
      stops_[sample.partition] = std::max(stops_[sample.partition], later.value_or(0));
    }
    LookUpTimes(search);
  };
  if (samples.empty()) return step(TimeSamples());
  backend_.sample_times(std::move(samples), Wanted(), On(backend_.plans, step));
}

void Locator::LookUpTimes(const SearchRef& search) {
  dispatch::Partitions partitions;
  for (const size_t i : search->by_time) partitions.push_back(search->positions[i].partition);
  const auto step = [=, this](const std::vector<int64_t>& offsets) {
    for (size_t i = 0; i < partitions.size(); ++i) {
      StreamPosition& one = search->positions[search->by_time[i]];
      const auto offset = Within(*search->bounds, *one.partition, offsets[i]);
      if (!offset.ok()) return Fail(search, offset.status());
      // If even the first record that is left is in the window, those before it may have been. The
      // cursor stays before them until the notice is sent, so that a reconnection cannot lose it.
      const int64_t begin = search->bounds->ranges.at(one.partition).begin;
      one.position = {*offset == begin ? 0 : *offset};
      stream_.Fix(one);
      if (one.position.next_offset == *offset) continue;
      one.position = {begin};
      stream_.Gap(one,
                  dispatch::GapNotice(*one.partition, v1::GAP_REASON_BEFORE_RETENTION, 0, begin));
    }
    needs_past_ ? LookUpFloors(search, 0) : CheckAll(search);
  };
  AskOffsetsAt(search, partitions, absl::FromUnixNanos(search->time_ns), /*otherwise=*/0, step,
               /*marks_begin=*/!subscription_.stream.snapshot_only);
}

void Locator::LookUpFloors(const SearchRef& search, size_t first, bool least) {
  Positions& positions = search->positions;
  if (first == positions.size()) return CheckAll(search);
  const int depth = std::max(subscription_.request.depth(), 1);
  const auto reach_of = [&](size_t i) {
    return Reach::For(positions[i].partition->topic->schema.settings(), depth);
  };
  const Reach reach = reach_of(first);
  dispatch::Partitions partitions;
  for (size_t i = first; i < positions.size() && reach_of(i) == reach; ++i) {
    partitions.push_back(positions[i].partition);
  }
  const absl::Time cut = absl::FromUnixNanos(
      subscription_.request.has_start_time() ? subscription_.start_ns : search->bounds->wall_ns);
  const absl::Time since = cut - (least ? reach.least : reach.most);
  const auto step = [=, this](const std::vector<int64_t>& offsets) {
    Past& past = search->recalled;
    past.ranges.resize(first + partitions.size());
    bool too_many = false;
    bool has_earlier = false;
    for (size_t i = 0; i < partitions.size(); ++i) {
      const auto floor = Within(*search->bounds, *partitions[i], offsets[i]);
      if (!floor.ok()) return Fail(search, floor.status());
      const LogBounds::Range& log = search->bounds->ranges.at(partitions[i]);
      StreamPosition& one = search->positions[first + i];
      if (!one.fixed()) one.position = {log.end};
      StreamPosition& range = past.ranges[first + i];
      const int64_t stop = std::clamp(one.position.next_offset, log.begin, log.end);
      int64_t from = std::min(*floor, stop);
      if (least) from = std::max(range.position.next_offset, std::min(from, stop - reach.offsets));
      too_many |= stop - from > reach.offsets;
      has_earlier |= from > log.begin;
      range = {one.partition, one.topic_id, {from}, stop};
    }
    if (too_many && !least) return LookUpFloors(search, first, /*least=*/true);
    if (has_earlier)
      past.complete_since_ns = std::max(past.complete_since_ns, absl::ToUnixNanos(since));
    LookUpFloors(search, first + partitions.size());
  };
  AskOffsetsAt(search, partitions, since, /*otherwise=*/0, step);
}

void Locator::AnnouncePast(Search& search) {
  for (const StreamPosition& one : search.positions) {
    const auto range = search.bounds->ranges.find(one.partition);
    if (range == search.bounds->ranges.end() || range->second.begin == range->second.end) continue;
    if (const auto why = search.past.extract(one.partition->topic))
      stream_.AnnouncePast(why.mapped());
  }
}

absl::Status Locator::TellWhatThePastLacks(const Search& search) {
  const bool replays_to_end =
      subscription_.stream.in_time_order && !subscription_.selection->bounded();
  if (stops_wall_ns_ != 0 || !(replays_to_end || needs_past_)) return absl::OkStatus();
  std::vector<v1::Notice> notices;
  for (const StreamPosition& one : search.positions) {
    const auto range = search.bounds->ranges.find(one.partition);
    if (range == search.bounds->ranges.end()) continue;
    const int64_t end = range->second.end;
    if ((replays_to_end || one.position.next_offset >= end) &&
        IsHeldBack(*one.partition, range->second)) {
      const std::string message = HeldBackMessage(*one.partition, end);
      if (backend_.plans.NowNs() - requested_ns_ < kTransactionNs)
        return absl::UnavailableError(message);
      stream_.SetTrouble(dispatch::Stream::kKafka, message);
    }
    if (!needs_past_ || !subscription_.request.has_start_time()) continue;
    if (const auto disorder = DisorderPastCut(
            backend_.lanes.Of(*one.partition), one, subscription_.selection->symbols,
            subscription_.start_ns - backend_.resources.time_skew_ns)) {
      notices.push_back(*disorder);
    }
  }
  stream_.Notify(notices);
  return absl::OkStatus();
}

void Locator::CheckAll(const SearchRef& search) {
  if (absl::Status status = TellWhatThePastLacks(*search); !status.ok())
    return Fail(search, status);
  AnnouncePast(*search);
  absl::Status failure;
  Positions ready;
  for (StreamPosition& one : search->positions) {
    absl::Status status = one.fixed() ? Check(*search->bounds, one) : absl::OkStatus();
    if (status.ok()) {
      ready.push_back(std::move(one));
    } else if (absl::IsUnavailable(status)) {
      failure = std::move(status);
    } else {
      return search->then(status, {});
    }
  }
  check_since_ns_ = failure.ok() ? 0 : backend_.plans.NowNs();
  stops_wall_ns_ = search->bounds->wall_ns;
  if (failure.ok() && std::exchange(needs_past_, false)) past_ = std::move(search->recalled);
  search->then(failure, std::move(ready));
}

absl::Status Locator::Check(const LogBounds& bounds, StreamPosition& one) {
  const dispatch::Partition& partition = *one.partition;
  const auto range = bounds.ranges.find(&partition);
  if (range == bounds.ranges.end()) return NoLeader(partition);
  const auto [begin, end, written] = range->second;
  const ServedTopic& served = *bounds.topology->Find(partition.topic->name());
  const std::string& topic_id = served.id;
  const bool is_own = stream_.PositionIn(partition).fixed();  // It is not just the client's word.
  const std::optional<Spell> spell = SpellOf(partition);
  if (HasReturned(served, partition))
    spells_[&partition] = {served.seen_ns, served.served_since_ns};
  if (one.topic_id.empty()) {
    if (!is_own && one.position.next_offset > end && one.position.epoch == kafka::kNoEpoch) {
      return absl::InvalidArgumentError(
          absl::StrCat("the cursor is at offset ", one.position.next_offset, " of ", partition.key,
                       ", which ends at ", end, "; it may be from another cluster"));
    }
    one.topic_id = topic_id;
  }
  // The client is first given the position that it had, and moves on only with the notice.
  stream_.Fix(one);
  const auto gap = [&](v1::GapReason reason, int64_t first, int64_t last, kafka::Position next) {
    one.topic_id = topic_id;
    one.position = next;
    stream_.Gap(one, dispatch::GapNotice(partition, reason, first, last));
  };
  const bool seen_anew = topic_id.empty() && is_own && spell && spell->seen_ns != served.seen_ns;
  if (const int64_t at = one.position.next_offset; one.topic_id != topic_id || seen_anew) {
    gap(v1::GAP_REASON_TOPIC_RECREATED, at, at, {0});
  } else if (at > end && topic_id.empty()) {
    // It may as well have been recreated, and then all of it is new.
    gap(v1::GAP_REASON_TRUNCATED, begin, at, {begin});
    stream_.AnnouncePast(absl::StrCat("reading ", partition.key, " again from its beginning"));
  } else if (at > end) {
    // With its epoch, the position leads on to where the logs diverge, if that is earlier.
    gap(v1::GAP_REASON_TRUNCATED, end, at, {end, one.position.epoch});
  }
  if (const int64_t at = one.position.next_offset; at < begin) {
    const bool by_time = at == 0 && subscription_.request.has_start_time();
    gap(by_time ? v1::GAP_REASON_BEFORE_RETENTION : v1::GAP_REASON_RETENTION, at, begin, {begin});
  }
  const auto stop = stops_.find(&partition);
  one.stop = stop != stops_.end() ? std::min(stop->second, end) : end;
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
  if (cursor.positions_size() >= cursor.position_count()) return absl::OkStatus();
  for (const std::string& name : topics) {
    for (const dispatch::Partition* partition : topology.Find(name)->partitions) {
      if (cursor.positions().contains(partition->key)) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "the cursor has ", cursor.positions_size(), " of its ", cursor.position_count(),
          " positions, and none for ", partition->key,
          "; a response has only those that moved, so merge its positions into yours key by key. "
          "If you removed some on purpose, clear position_count"));
    }
  }
  return absl::OkStatus();
}

}  // namespace tickgate::gateway
