#include "gateway/serving/planner.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "dispatch/local_cover.h"
#include "dispatch/notices.h"
#include "gateway/serving/discovery.h"

namespace tickgate::gateway {
namespace {

using dispatch::Partition;
using dispatch::Partitions;
using dispatch::Stream;
using dispatch::Track;

// A new request waits this long for its partitions, which sees it through an ordinary rebalance.
constexpr int64_t kOpenWithinNs = 5 * kSecond;
// An open stream waits for ever, and says so after this long.
constexpr int64_t kTellAfterNs = 2 * kSecond;
constexpr int64_t kShortestRetryNs = 20 * kMillisecond;
constexpr int64_t kLongestRetryNs = 250 * kMillisecond;
constexpr int kSymbolTries = 20;

}  // namespace

Planner::Planner(const Parts& parts, std::shared_ptr<Call> call)
    : parts_(parts),
      backend_(parts.backend),
      call_(std::move(call)),
      subscription_(call_->subscription()) {}

void Planner::Request(bool check) {
  const int64_t now_ns = MonotonicNs();
  {
    const std::scoped_lock lock(mutex_);
    if (check) failed_ns_ = now_ns;
    again_ = true;
    if (std::exchange(scheduled_, true)) return;
  }
  Schedule(check ? now_ns + kShortestRetryNs : 0);
}

void Planner::Schedule(int64_t due_ns) {
  parts_.plans.PostAt(due_ns,
      [weak = weak_from_this()] {
        if (const auto planner = weak.lock()) planner->Run();
      });
}

void Planner::Run() {
  {
    const std::scoped_lock lock(mutex_);
    again_ = false;
    if (failed_ns_ != 0 && locator_) locator_->Doubt(std::exchange(failed_ns_, 0));
  }
  if (call_->stream().state().ending) return;
  const absl::Status status = Plan();

  const Stream::State state = call_->stream().state();
  const int64_t now_ns = MonotonicNs();
  if (status.ok()) {
    failing_since_ns_ = 0;
    call_->stream().SetTrouble(Stream::kOwner, "");
  } else if (!absl::IsUnavailable(status) ||
             (state.phase == v1::PHASE_UNSPECIFIED &&
              (now_ns - requested_ns_ > kOpenWithinNs || !backend_.cluster.health().ok())) ||
             (subscription_.kind == CallKind::kRelayed && !locator_)) {
    call_->stream().End(status);
  } else if (failing_since_ns_ == 0) {
    failing_since_ns_ = now_ns;
  } else if (now_ns - failing_since_ns_ > kTellAfterNs && state.phase != v1::PHASE_UNSPECIFIED) {
    call_->stream().SetTrouble(Stream::kOwner, std::string(status.message()));
  }
  call_->Wake();

  const std::scoped_lock lock(mutex_);
  if (!status.ok()) {
    Schedule(now_ns +
             std::clamp((now_ns - failing_since_ns_) / 4, kShortestRetryNs, kLongestRetryNs));
  } else if (again_) {
    Schedule(failed_ns_ != 0 ? now_ns + kShortestRetryNs : 0);
  } else {
    scheduled_ = false;
  }
}

absl::Status Planner::Begin() {
  const bool relayed = subscription_.kind == CallKind::kRelayed;
  absl::Status ready = relayed ? backend_.cluster.health() : backend_.readiness();
  if (!ready.ok()) return ready;
  // Only a fresh answer justifies saying that a topic or a partition does not exist.
  const absl::StatusOr<TopologyRef> fresh = backend_.cluster.FreshTopology(requested_ns_);
  const TopologyRef topology = backend_.cluster.topology();
  const auto refuse = [&](const absl::Status& status) {
    return fresh.ok() ? status : absl::UnavailableError(fresh.status().message());
  };
  std::set<std::string> named;
  for (const std::string& name : subscription_.request.topics()) {
    absl::StatusOr<std::string> full = ResolveTopic(name, *topology, *call_->caller().principal);
    if (!full.ok()) return refuse(full.status());
    named.insert(std::move(*full));
  }
  for (const kafka::TopicPartition& name : subscription_.relayed_partitions) {
    named.insert(name.topic);
  }
  named_.assign(named.begin(), named.end());
  SelectTopics(topology);
  if (absl::Status status =
          CheckCursorPartitions(subscription_.request.resume(), *topology, topics());
      !status.ok()) {
    return refuse(status);
  }
  locator_.emplace(backend_, subscription_, call_->stream(), topology, requested_ns_);
  return absl::OkStatus();
}

absl::Status Planner::Plan() {
  if (!locator_) {
    if (absl::Status status = Begin(); !status.ok()) return status;
  }
  Stream& stream = call_->stream();
  TopologyRef topology = backend_.cluster.topology();
  if (subscription_.selection->bounded()) {
    // Its partitions are those that there were at first.
    for (const std::string& name : topics()) {
      const ServedTopic* now = topology->Find(name);
      if (now != nullptr && now->id == topology_->Find(name)->id) continue;
      stream.End(
          absl::UnavailableError(absl::StrCat("topic ", name, " was deleted during the replay")));
      return absl::OkStatus();
    }
    topology = topology_;
  }
  Partitions partitions = SelectTopics(topology);
  if (subscription_.kind == CallKind::kRelayed) {
    absl::StatusOr<Partitions> asked = SelectRelayed(*topology);
    if (!asked.ok()) {
      stream.End(asked.status());  // The other member plans for itself.
      return absl::OkStatus();
    }
    partitions = std::move(*asked);
  }
  stream.Retire([&](const std::string& owner, const Partition& partition) {
    if (owner.empty()) return false;  // A lane ends its own sources.
    const absl::StatusOr<std::string> now = backend_.OtherOwner(partition);
    return (now.ok() && *now != owner) || backend_.lanes.Owns(partition);
  });

  // A snapshot may be over before the stream could be told that its rows are stale.
  if (subscription_.stream.snapshot && stream.state().phase == v1::PHASE_UNSPECIFIED) {
    for (const auto& [topic, reason] : backend_.troubles()) {
      if (std::ranges::binary_search(topics(), topic->name()))
        return absl::UnavailableError(reason);
    }
  }
  // First, so that the notices come before a snapshot or a replay has ended.
  if (!symbols_settled_) symbols_settled_ = TellUnknownSymbols(partitions);

  std::vector<Track> tracks = stream.Select(partitions, topics());
  absl::Status status = tracks.empty() ? absl::OkStatus() : locator_->Locate(*topology, tracks);
  if (!status.ok() && !absl::IsUnavailable(status)) return status;
  std::set<uint32_t> lanes;
  for (const Partition* partition : partitions) lanes.insert(partition->lane);
  status.Update(Cover(std::move(tracks), backend_.options.limits.outbox_bytes /
                                             std::max<int64_t>(std::ssize(lanes), 1)));
  if (status.ok() && !std::exchange(symbols_settled_, true)) {
    TellUnknownSymbolsLater(std::move(partitions), kSymbolTries);
  }
  return status;
}

Partitions Planner::SelectTopics(const TopologyRef& topology) {
  Partitions partitions;
  std::vector<std::string> topics;
  for (const auto& [name, served] : topology->topics) {
    if (named_.empty() ? call_->caller().principal->AllowsTopic(name)
                       : std::ranges::binary_search(named_, name)) {
      topics.push_back(name);
      partitions.insert(partitions.end(), served.partitions.begin(), served.partitions.end());
    }
  }
  std::string trouble;
  for (const std::string& name : named_) {
    if (topology->Find(name) == nullptr)
      trouble = absl::StrCat("topic ", name, " has been deleted");
  }
  call_->stream().SetTrouble(Stream::kTopic, trouble);
  if (locator_ && named_.empty() && subscription_.kind != CallKind::kRelayed) {
    for (const std::string& name : this->topics()) {
      if (topology->Find(name) == nullptr) OnTopicDeleted(*topology_->Find(name));
    }
  }
  topology_ = topology;
  const std::scoped_lock lock(mutex_);
  topics_ = std::move(topics);
  return partitions;
}

// A stream of every topic goes on without this one. If it was behind, that has cost it records.
void Planner::OnTopicDeleted(const ServedTopic& deleted) {
  if (!call_->stream().state().behind) return;
  for (const Partition* partition : deleted.partitions) {
    const Track track = call_->stream().PlaceOf(*partition);
    if (!track.placed()) continue;
    const int64_t at = track.position.next_offset;
    call_->stream().Notify(
        {dispatch::GapNotice(*partition, v1::GAP_REASON_TOPIC_RECREATED, at, at)});
  }
}

absl::StatusOr<Partitions> Planner::SelectRelayed(const Topology& topology) const {
  Partitions partitions;
  for (const kafka::TopicPartition& name : subscription_.relayed_partitions) {
    if (!call_->caller().principal->AllowsTopic(name.topic)) {
      return absl::PermissionDeniedError("a member must be entitled to every topic");
    }
    partitions.push_back(topology.Find(name));
    if (partitions.back() == nullptr || !backend_.lanes.Owns(*partitions.back())) {
      return absl::UnavailableError(absl::StrCat("it does not own partition ", name.partition,
                                                 " of ", dispatch::Quote(name.topic)));
    }
  }
  return partitions;
}

absl::Status Planner::Cover(std::vector<Track> tracks, int64_t outbox_bytes) {
  absl::Status failure;
  // Those that start at the head are kept apart, as only they may come with a snapshot.
  std::map<std::pair<std::string, bool>, std::vector<Track>> groups;
  for (Track& track : tracks) {
    absl::StatusOr<std::string> owner = "";
    if (!subscription_.selection->bounded()) {
      const bool owned = backend_.lanes.With(*track.partition, [&](const auto& own) {
        // Until a lane has reached the end, it is not live and cannot vouch for a place's epoch.
        if (own.topic_id == track.topic_id && !own.restoring()) return;
        owner = absl::UnavailableError(track.partition->key + " is being restored");
      });
      if (!owned && subscription_.kind == CallKind::kRelayed) {
        owner = absl::UnavailableError("it does not own " + track.partition->key);
      } else if (!owned) {
        owner = backend_.OtherOwner(*track.partition);
      }
    }
    failure.Update(owner.status());
    if (owner.ok()) groups[{*owner, track.placed()}].push_back(std::move(track));
  }

  const dispatch::LocalSource::Options options = {
      .selection = subscription_.selection,
      .outbox_bytes = outbox_bytes,
      .conflate = subscription_.stream.conflate_ns > 0,
      .conflate_when_slow = subscription_.request.on_slow() == v1::ON_SLOW_CONFLATE,
      .wake = call_->waker(),
      .on_hungry = [&replays = parts_.replays](auto source) { replays.Feed(std::move(source)); }};
  for (auto& [key, group] : groups) {
    const auto& [owner, placed] = key;
    if (!owner.empty()) {
      call_->stream().Add({Relay(owner, std::move(group))});
      continue;
    }
    dispatch::Rows rows =
        backend_.options.group.empty() ? dispatch::Rows::kAll : dispatch::Rows::kPart;
    if (!subscription_.stream.snapshot || placed) rows = dispatch::Rows::kNone;
    auto local = dispatch::CoverLocally(std::move(group), rows, options, backend_.lanes.all(),
                                        backend_.resources);
    failure.Update(local.status());
    if (!local.ok()) continue;
    call_->stream().Add(std::move(local->covers));
    for (auto& source : local->sources) {
      placed ? parts_.replays.Feed(std::move(source)) : parts_.replays.FeedNow(std::move(source));
    }
  }

  const std::scoped_lock lock(mutex_);
  const auto unopened = [](const auto& relay) { return !relay->opened(); };
  const bool waits = std::ranges::any_of(relays_, unopened);
  std::erase_if(relays_, [](const auto& relay) { return relay->ended(); });
  if (failure.ok() && waits) {
    const std::string last = call_->stream().state().last_failure;
    failure = absl::UnavailableError(last.empty() ? "another member has not answered yet" : last);
  }
  return failure;
}

Stream::Cover Planner::Relay(const std::string& owner, std::vector<Track> tracks) {
  const bool snapshot = subscription_.stream.snapshot && !tracks[0].placed();
  v1::SubscribeRequest request = subscription_.request;
  request.set_snapshot(snapshot);
  if (!tracks[0].placed()) request.clear_start_time();
  if (request.format() == v1::FORMAT_COLUMNS) request.set_format(v1::FORMAT_TYPED);
  auto source = RelaySource::Start({owner, std::move(request), tracks, call_->waker()},
                                   backend_.peers, parts_.relay_tasks, backend_.resources);
  const std::scoped_lock lock(mutex_);
  relays_.push_back(source);
  return {.source = std::move(source),
          .tracks = std::move(tracks),
          .owner = owner,
          .opened = false,
          .snapshot = snapshot};
}

bool Planner::TellUnknownSymbols(const Partitions& partitions) {
  const auto notices = UnknownSymbolNotices(backend_, *call_->caller().principal, partitions,
                                            subscription_.named_symbols);
  if (notices.ok()) call_->stream().Notify(*notices);
  return notices.ok();
}

void Planner::TellUnknownSymbolsLater(Partitions partitions, int tries) {
  if (tries == 0) return;
  parts_.queries.PostAt(MonotonicNs() + (kSecond / 2),
      [weak = weak_from_this(), partitions = std::move(partitions), tries] {
        const auto planner = weak.lock();
        if (planner == nullptr) return;
        if (!planner->TellUnknownSymbols(partitions)) {
          planner->TellUnknownSymbolsLater(partitions, tries - 1);
        }
        planner->call_->Wake();
      });
}

void Planner::CheckRelays(int64_t now_ns) {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<RelaySource>> relays = relays_;
  lock.unlock();
  for (const auto& relay : relays) relay->CheckSilence(now_ns);
}

std::vector<std::string> Planner::topics() const {
  const std::scoped_lock lock(mutex_);
  return topics_;
}

}  // namespace tickgate::gateway
