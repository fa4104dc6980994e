#include "gateway/planning/planner.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "dispatch/shapes/view.h"
#include "dispatch/sources/snapshot_merger.h"
#include "dispatch/streams/notices.h"
#include "gateway/planning/unknown_names.h"

namespace tickgate::gateway {
namespace {

using dispatch::Partition;
using dispatch::Partitions;
using dispatch::Stream;
using dispatch::StreamPosition;

// A new request waits this long for its partitions, which sees it through an ordinary rebalance.
constexpr int64_t kOpenWithinNs = 5 * kSecond;
// An open stream waits for ever, and says so after this long.
constexpr int64_t kTellAfterNs = 2 * kSecond;
constexpr int64_t kShortestRetryNs = 20 * kMillisecond;
constexpr int64_t kLongestRetryNs = 250 * kMillisecond;
constexpr int kNameTries = 20;

// How long until its window's end, or the time of its snapshot, has passed.
int64_t UntilItIsPastNs(const Subscription& subscription, int64_t wall_ns) {
  const dispatch::Selection& selection = *subscription.selection;
  if (!selection.bounded() && !subscription.stream.recalled) return 0;
  return std::max(selection.bounded() ? selection.end_ns : subscription.start_ns, wall_ns) -
         wall_ns;
}

}  // namespace

Planner::Planner(const Backend& backend, Client client)
    : backend_(backend),
      client_(std::move(client)),
      requested_ns_(backend.plans.NowNs() + UntilItIsPastNs(subscription_, requested_wall_ns_)) {
  if (subscription_.stream.snapshot && !subscription_.stream.recalled &&
      !backend.share.is_everything() && subscription_.kind != CallKind::kRelayed) {
    stream_.MergeSnapshotWith(std::make_shared<dispatch::SnapshotMerger>(
        backend.feeders, backend.resources, client_.wake));
  }
  if (subscription_.stream.conflate_ns > 0 && !backend.share.is_everything() &&
      subscription_.kind != CallKind::kRelayed && !subscription_.selection->bounded()) {
    gate_ = std::make_shared<dispatch::TickGate>(
        dispatch::TickGate::Options{subscription_.stream.conflate_ns,
                                    backend.options.limits.outbox_bytes, client_.wake},
        backend.plans, backend.resources);
  }
}

void Planner::Request(bool check) {
  const int64_t now_ns = backend_.plans.NowNs();
  {
    const MutexLock lock(mutex_);
    if (check) failed_ns_ = now_ns;
    again_ = true;
    if (std::exchange(scheduled_, true)) return;
  }
  Schedule(check ? now_ns + kShortestRetryNs : 0);
}

void Planner::Schedule(int64_t due_ns) {
  backend_.plans.PostAt(std::max(due_ns, requested_ns_), [weak = weak_from_this()] {
    if (const auto planner = weak.lock()) planner->Begin();
  });
}

void Planner::Begin() {
  {
    const MutexLock lock(mutex_);
    again_ = false;
    if (failed_ns_ != 0 && locator_) locator_->Doubt(std::exchange(failed_ns_, 0));
  }
  if (stream_.state().ending) return;
  if (locator_) return Select();
  const bool relayed = subscription_.kind == CallKind::kRelayed;
  const absl::Status ready = relayed ? backend_.cluster.health() : backend_.readiness();
  if (!ready.ok()) return Conclude(ready);
  const auto step = [self = shared_from_this()](const absl::StatusOr<TopologyRef>& fresh) {
    const absl::Status status = self->Resolve(fresh);
    status.ok() ? self->Select() : self->Conclude(status);
  };
  backend_.cluster.AskTopology(requested_ns_, On(backend_.plans, step));
}

void Planner::Conclude(const absl::Status& status) {
  const Stream::State state = stream_.state();
  const int64_t now_ns = backend_.plans.NowNs();
  if (status.ok()) {
    failing_since_ns_ = 0;
    stream_.SetTrouble(Stream::kOwner, "");
  } else if (!absl::IsUnavailable(status) ||
             (state.phase == v1::PHASE_UNSPECIFIED &&
              (now_ns - requested_ns_ > kOpenWithinNs || !backend_.cluster.health().ok())) ||
             (subscription_.kind == CallKind::kRelayed && !locator_)) {
    stream_.End(status);
  } else if (failing_since_ns_ == 0) {
    failing_since_ns_ = now_ns;
  } else if (now_ns - failing_since_ns_ > kTellAfterNs && state.phase != v1::PHASE_UNSPECIFIED) {
    stream_.SetTrouble(Stream::kOwner, std::string(status.message()));
  }
  client_.wake(false);

  const MutexLock lock(mutex_);
  if (!status.ok()) {
    Schedule(now_ns +
             std::clamp((now_ns - failing_since_ns_) / 4, kShortestRetryNs, kLongestRetryNs));
  } else if (again_) {
    Schedule(failed_ns_ != 0 ? now_ns + kShortestRetryNs : 0);
  } else {
    scheduled_ = false;
  }
}

absl::Status Planner::Resolve(const absl::StatusOr<TopologyRef>& fresh) {
  const TopologyRef topology = backend_.cluster.topology();
  // Only a fresh answer justifies saying that a topic or a partition does not exist.
  const auto refuse = [&](const absl::Status& status) {
    return fresh.ok() ? status : absl::UnavailableError(fresh.status().message());
  };
  std::set<std::string> named;
  for (const std::string& name : subscription_.request.topics()) {
    absl::StatusOr<std::string> full = ResolveTopic(name, *topology, client_.principal);
    if (!full.ok()) return refuse(full.status());
    named.insert(std::move(*full));
  }
  for (const kafka::TopicPartition& name : subscription_.relayed_partitions) {
    named.insert(name.topic);
  }
  named_.assign(named.begin(), named.end());
  const Partitions partitions = SelectTopics(topology);
  if (subscription_.kind != CallKind::kRelayed) {
    if (absl::Status status = CheckConditions(subscription_, partitions); !status.ok())
      return status;
  }
  if (subscription_.selection->bounded() && !missed_.empty()) {
    return absl::UnavailableError(topology->WhyNotServed(*missed_.begin()));
  }
  if (absl::Status status =
          CheckCursorPartitions(subscription_.request.resume(), *topology, topics());
      !status.ok()) {
    return refuse(status);
  }
  // An earlier call may have had the window's rows of a symbol.
  names_settled_ = subscription_.selection->bounded() && subscription_.resumes();
  if (fresh.ok()) topics_as_of_ns_ = requested_wall_ns_;
  locator_.emplace(backend_, subscription_, stream_, topology, requested_ns_);
  return absl::OkStatus();
}

void Planner::Select() {
  TopologyRef topology = backend_.cluster.topology();
  if (subscription_.selection->bounded()) {
    // Its partitions are those that there were at first.
    for (const std::string& name : topics()) {
      const ServedTopic* now = topology->Find(name);
      if (now != nullptr && now->id == topology_->Find(name)->id) continue;
      stream_.End(
          absl::UnavailableError("the replay was cut short: " + topology->WhyNotServed(name)));
      return Conclude(absl::OkStatus());
    }
    topology = topology_;
  } else if (subscription_.kind != CallKind::kRelayed && subscription_.stream.snapshot) {
    // Without a topic, or with only those of its partitions that were covered in time, the snapshot
    // would pass for a whole one. Once it has begun, its sources fail if they cannot finish.
    const bool opening = to_recall_ || stream_.state().phase == v1::PHASE_UNSPECIFIED;
    std::vector<std::string> owed;
    if (opening) {
      owed = topics();
    } else if (subscription_.stream.snapshot_only) {
      owed = named_;
    }
    for (const std::string& name : owed) {
      if (topology->Find(name) != nullptr) continue;
      stream_.End(
          absl::UnavailableError("the snapshot was cut short: " + topology->WhyNotServed(name)));
      return Conclude(absl::OkStatus());
    }
  }
  Partitions partitions = SelectTopics(topology);
  if (subscription_.kind == CallKind::kRelayed) {
    absl::StatusOr<Partitions> asked = SelectRelayed(*topology);
    if (!asked.ok()) {
      stream_.End(asked.status());  // The other member plans for itself.
      return Conclude(absl::OkStatus());
    }
    partitions = std::move(*asked);
  }
  const bool in_time_order = stream_.state().in_time_order;
  stream_.Retire([&](const std::string& owner, const Partition& partition) {
    // A lane ends its own sources, but a merge would wait for ever for a topic that is withheld.
    if (owner.empty()) return in_time_order && topology->Find(partition.topic->name()) == nullptr;
    const absl::StatusOr<std::string> now = backend_.share.OwnerOf(partition);
    return (now.ok() && *now != owner) || backend_.lanes.StateOf(partition).has_value();
  });

  const Stream::State state = stream_.state();
  if (state.starved && backend_.resources.buffered_bytes.tight()) {
    backend_.resources.starved = true;
    return Conclude(absl::UnavailableError(dispatch::Starved().detail));
  }
  // A snapshot may be over before the stream could be told that its rows are stale.
  if (subscription_.stream.snapshot && state.phase == v1::PHASE_UNSPECIFIED) {
    for (const auto& [topic, trouble] : backend_.troubles()) {
      if (!std::ranges::binary_search(topics(), topic)) continue;
      if (trouble.reason == Trouble::kStalled)
        return Conclude(absl::UnavailableError(trouble.message));
      stream_.SetTrouble(Stream::kKafka, trouble.message);
    }
  }
  // New partitions wait for the next merge.
  if (state.in_time_order && state.has_source) return Conclude(absl::OkStatus());
  if (names_settled_) return Locate(topology, partitions);
  // First, so that the notices come before a snapshot or a replay has ended.
  TellUnknownNames(partitions, [this, topology, partitions](bool told) {
    names_settled_ = told;
    Locate(topology, partitions);
  });
}

void Planner::Locate(const TopologyRef& topology, const Partitions& partitions) {
  const auto step = [this, self = shared_from_this(), partitions](absl::Status status,
                                                                  Locator::Positions ready) {
    if (!status.ok() && !absl::IsUnavailable(status)) return Conclude(status);
    if (stream_.state().in_time_order || to_recall_) {
      // These need every partition at once.
      if (status.ok()) status = CoverPast(std::move(ready), partitions);
    } else {
      status.Update(Cover(std::move(ready), partitions));
    }
    if (status.ok() && !std::exchange(names_settled_, true)) {
      TellUnknownNamesLater(partitions, kNameTries);
    }
    Conclude(status);
  };
  // With no partition to wait for, the stream would open before it had these sources.
  if (partitions.empty() &&
      (to_recall_ || (stream_.state().in_time_order && !subscription_.selection->bounded()))) {
    CoverPast({}, {}).IgnoreError();
    stream_.Select({}, topics());
    return Conclude(absl::OkStatus());
  }
  Locator::Positions uncovered = stream_.Select(partitions, topics());
  for (const auto& [name, served] : topology->topics) {
    topics_as_of_ns_ = std::max(topics_as_of_ns_, served.seen_ns);
  }
  stream_.SetTopicsAsOf(topics_as_of_ns_);
  locator_->Locate(*topology, std::move(uncovered), step);
}

Partitions Planner::SelectTopics(const TopologyRef& topology) {
  Partitions partitions;
  std::vector<std::string> topics;
  for (const auto& [name, served] : topology->topics) {
    if (named_.empty() ? client_.principal.AllowsTopic(name)
                       : std::ranges::binary_search(named_, name)) {
      topics.push_back(name);
      partitions.insert(partitions.end(), served.partitions.begin(), served.partitions.end());
    }
  }
  std::string trouble;
  for (const std::string& name : named_) {
    if (topology->Find(name) == nullptr) trouble = topology->WhyNotServed(name);
  }
  if (named_.empty() && subscription_.kind != CallKind::kRelayed) {
    for (const std::string& name : this->topics()) {
      if (!locator_ || topology->Find(name) != nullptr) continue;
      if (topology->FindWithheld(name) == nullptr) OnTopicDeleted(*topology_->Find(name));
      missed_.insert(name);
    }
    for (const auto& [name, withheld] : topology->withheld) {
      if (!locator_ && client_.principal.AllowsTopic(name) &&
          subscription_.request.resume().positions().contains(name + "/0")) {
        missed_.insert(name);
      }
    }
    std::erase_if(missed_,
                  [&](const auto& name) { return topology->FindWithheld(name) == nullptr; });
    if (!missed_.empty()) trouble = topology->WhyNotServed(*missed_.begin());
  }
  stream_.SetTrouble(Stream::kTopic, trouble);
  topology_ = topology;
  const MutexLock lock(mutex_);
  std::ranges::set_difference(topics_, topics, std::inserter(former_topics_, former_topics_.end()));
  topics_ = std::move(topics);
  return partitions;
}

// A stream of every topic goes on without this one. If it was behind, that has cost it records.
void Planner::OnTopicDeleted(const ServedTopic& deleted) {
  if (!stream_.state().behind) return;
  for (const Partition* partition : deleted.partitions) {
    const StreamPosition last = stream_.PositionIn(*partition);
    if (!last.fixed()) continue;
    const int64_t at = last.position.next_offset;
    stream_.Notify({dispatch::GapNotice(*partition, v1::GAP_REASON_TOPIC_RECREATED, at, at)});
  }
}

absl::StatusOr<Partitions> Planner::SelectRelayed(const Topology& topology) const {
  Partitions partitions;
  for (const kafka::TopicPartition& name : subscription_.relayed_partitions) {
    if (!client_.principal.AllowsTopic(name.topic)) {
      return absl::PermissionDeniedError("a member must be entitled to every topic");
    }
    partitions.push_back(topology.Find(name));
    if (partitions.back() == nullptr || !backend_.lanes.StateOf(*partitions.back())) {
      return absl::UnavailableError(absl::StrCat("it does not own partition ", name.partition,
                                                 " of ", dispatch::Quote(name.topic)));
    }
  }
  return partitions;
}

absl::StatusOr<std::string> Planner::OwnerOf(const StreamPosition& position) const {
  const Partition& partition = *position.partition;
  if (const auto state = backend_.lanes.StateOf(partition)) {
    // Until a lane has reached the end, it is not live and cannot vouch for a position's epoch.
    if (state->topic_id == position.topic_id && !state->restoring()) return "";
    return absl::UnavailableError(partition.key + " is being restored");
  }
  if (subscription_.kind != CallKind::kRelayed) return backend_.share.OwnerOf(partition);
  return absl::UnavailableError("it does not own " + partition.key);
}

dispatch::LaneSource::Options Planner::SourceOptions(int64_t sources) const {
  return {.selection = subscription_.selection,
          .outbox_bytes = backend_.options.limits.outbox_bytes / std::max<int64_t>(sources, 1),
          .conflate = subscription_.stream.conflate_ns > 0,
          .conflate_when_slow = subscription_.request.on_slow() == v1::ON_SLOW_CONFLATE,
          .wake = client_.wake,
          .max_delay_ns = subscription_.max_delay_ns,
          .after_past = subscription_.stream.recalled || subscription_.stream.in_time_order};
}

// This gateway reads the past itself, whoever owns the partitions.
absl::Status Planner::CoverPast(Locator::Positions positions, const Partitions& selected) {
  std::vector<dispatch::Cover> covers;
  dispatch::LaneSource::Options options = SourceOptions(1);
  if (std::exchange(to_recall_, false)) {
    if (subscription_.selection->shape.rows_leave()) {
      options.rows_in_view =
          std::make_shared<dispatch::RowsInView>(/*has_none=*/true, backend_.resources.held_bytes);
    }
    Locator::Past past = locator_->TakePast();
    covers.push_back(local_.Recalled(std::move(past.ranges), options,
                                     std::max(subscription_.request.depth(), 1),
                                     past.complete_since_ns));
  }
  if (subscription_.stream.snapshot_only) {
    covers.back().positions = std::exchange(positions, {});
  } else if (subscription_.stream.in_time_order) {
    covers.push_back(
        local_.InTimeOrder(std::exchange(positions, {}), options, locator_->stops_wall_ns()));
  }
  stream_.Add(std::move(covers));
  return Cover(std::move(positions), selected);
}

absl::Status Planner::Cover(Locator::Positions positions, const Partitions& selected) {
  absl::Status failure;
  // Those that start at the head are kept apart, as only they may come with a snapshot.
  std::map<std::pair<std::string, bool>, Locator::Positions> groups;
  for (StreamPosition& one : positions) {
    const absl::StatusOr<std::string> owner = OwnerOf(one);
    failure.Update(owner.status());
    if (owner.ok()) groups[{*owner, one.fixed()}].push_back(std::move(one));
  }

  std::set<uint32_t> lanes;
  for (const Partition* partition : selected) lanes.insert(partition->lane);
  const dispatch::LaneSource::Options options = SourceOptions(std::ssize(lanes));
  std::optional<dispatch::Purpose> snapshot;
  if (subscription_.stream.snapshot) {
    snapshot = backend_.share.is_everything() ? dispatch::Purpose::kSnapshot
                                              : dispatch::Purpose::kSnapshotPart;
  }
  for (auto& [key, group] : groups) {
    const auto& [owner, fixed] = key;
    if (!owner.empty()) {
      Add({Relay(owner, std::move(group))});
    } else if (fixed) {
      Add(local_.CatchingUp(std::move(group), options));
    } else {
      auto covers = local_.FromHeads(std::move(group), options, snapshot,
                                     /*live=*/!subscription_.stream.snapshot_only);
      failure.Update(covers.status());
      if (covers.ok()) Add(*std::move(covers));
    }
  }

  const MutexLock lock(mutex_);
  const auto unopened = [](const auto& relay) { return !relay->opened(); };
  const bool waits = std::ranges::any_of(relays_, unopened);
  std::erase_if(relays_, [](const auto& relay) { return relay->ended(); });
  if (failure.ok() && waits) {
    const std::string last = stream_.state().last_failure;
    failure = absl::UnavailableError(last.empty() ? "another member has not answered yet" : last);
  }
  return failure;
}

void Planner::Add(std::vector<dispatch::Cover> covers) {
  if (gate_ != nullptr) {
    for (dispatch::Cover& cover : covers) gate_->Guard(cover);
  }
  stream_.Add(std::move(covers));
}

dispatch::Cover Planner::Relay(const std::string& owner, Locator::Positions positions) {
  const bool snapshot = subscription_.stream.snapshot && !positions[0].fixed();
  v1::SubscribeRequest request = subscription_.request;
  request.set_snapshot(snapshot);
  request.clear_depth();
  if (!positions[0].fixed()) request.clear_start_time();
  // As in the selection: after a snapshot it filters nothing.
  if (request.has_start_time() && subscription_.request.snapshot())
    request.mutable_start_time()->Clear();
  std::vector<std::string> needed = ViewFields(request);
  if (request.has_max_delay()) needed.emplace_back("max_delay");
  if (request.format() == v1::FORMAT_COLUMNS) request.set_format(v1::FORMAT_TYPED);
  auto source = RelaySource::Start({owner, std::move(request), positions, client_.wake,
                                    std::move(needed), subscription_.rows_leave},
                                   backend_.peers, backend_.relays, backend_.resources);
  const MutexLock lock(mutex_);
  relays_.push_back(source);
  return {.source = std::move(source),
          .positions = std::move(positions),
          .owner = owner,
          .opened = false,
          .snapshot = snapshot};
}

void Planner::TellUnknownNames(const Partitions& partitions, std::function<void(bool)> then) {
  const dispatch::View* view = subscription_.selection->shape.view();
  const bool is_own = subscription_.kind != CallKind::kRelayed;
  const bool has_fields = view != nullptr && is_own;
  const bool goes_by_time = subscription_.stream.snapshot || subscription_.stream.in_time_order;
  FindUnknownNames({backend_, client_.principal, backend_.plans}, partitions,
                   subscription_.named_symbols,
                   has_fields ? view->Names() : std::vector<std::string>(), is_own && goes_by_time,
                   [self = shared_from_this(), then = std::move(then)](const auto& notices) {
                     if (notices.ok()) self->stream_.NotifyUnknown(*notices);
                     then(notices.ok());
                   });
}

void Planner::TellUnknownNamesLater(const Partitions& partitions, int tries) {
  if (tries == 0) return;
  const auto then = [this, partitions, tries](bool told) {
    told ? client_.wake(false) : TellUnknownNamesLater(partitions, tries - 1);
  };
  backend_.plans.PostAt(backend_.plans.NowNs() + (kSecond / 2), [=, weak = weak_from_this()] {
    if (const auto planner = weak.lock()) planner->TellUnknownNames(partitions, then);
  });
}

void Planner::CheckRelays(int64_t now_ns) {
  MutexLock lock(mutex_);
  const std::vector<std::shared_ptr<RelaySource>> relays = relays_;
  lock.Unlock();
  for (const auto& relay : relays) relay->CheckSilence(now_ns);
}

std::vector<std::string> Planner::topics() const {
  const MutexLock lock(mutex_);
  return topics_;
}

std::vector<std::string> Planner::topics_ever() const {
  const MutexLock lock(mutex_);
  std::vector<std::string> all;
  std::ranges::set_union(topics_, former_topics_, std::back_inserter(all));
  return all;
}

}  // namespace tickgate::gateway
