#include "gateway/ingest/cluster_watch.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/checkpoints/state_topic.h"
#include "kafka/group_member.h"

namespace tickgate::gateway {
namespace {

// One broker of several may swallow a request, so a single failure proves nothing.
constexpr int kFailuresWhenDown = 2;
constexpr int64_t kSilenceWhenDownNs = 4 * kSecond;

}  // namespace

ClusterWatch::ClusterWatch(const Options& options, uint32_t tick_lanes, kafka::Admin& admin,
                           Waiters waiters, std::function<void()> on_change)
    : options_(options),
      admin_(admin),
      waiters_(waiters),
      on_change_(std::move(on_change)),
      catalog_(tick_lanes) {}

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

absl::StatusOr<TopologyRef> ClusterWatch::FreshTopology(int64_t since_ns, absl::Duration timeout) {
  const MutexLock lock(describing_);
  if (described_.asked_ns >= since_ns) return described_.outcome;
  described_.asked_ns = NowNs();
  const absl::StatusOr<kafka::ClusterInfo> cluster = admin_.DescribeCluster(timeout);
  if (cluster.ok()) {
    OnAnswer();
    described_.outcome = Update(*cluster);
  } else {
    // A failure is as fresh as its end, or those who queued behind it would each wait their turn.
    described_.asked_ns = NowNs();
    described_.outcome = cluster.status();
    const MutexLock state_lock(mutex_);
    ++failures_;
    last_error_ = cluster.status().message();
  }
  return described_.outcome;
}

bool ClusterWatch::Serves(const std::string& topic) const {
  return !topic.starts_with(kStateTopicPrefix) &&
         std::ranges::any_of(options_.topics, [&](const std::string& pattern) {
           return kafka::MatchesPattern(pattern, topic);
         });
}

TopologyRef ClusterWatch::Update(const kafka::ClusterInfo& cluster) {
  TopologyRef before = topology();
  const absl::Time now = std::exchange(described_once_, true) ? absl::Now() : absl::InfinitePast();
  auto next = std::make_shared<Topology>();
  bool changed = false;
  // Those that are served already come first, so that a new topic never displaces one.
  int64_t room = options_.limits.partitions;
  std::vector<const kafka::TopicInfo*> news;
  for (const kafka::TopicInfo& info : cluster.topics) {
    if (!Serves(info.name)) continue;
    const ServedTopic* known = before->Find(info.name);
    // A broker that lags may still describe a topic as it was.
    const bool same = known != nullptr && info.id == known->id;
    const bool stale = known != nullptr && !same && info.id == former_ids_[info.name];
    if (same || stale) {
      next->topics[info.name] = *known;
      room -= std::ssize(known->partitions);
    }
    if (!stale && info.partitions > (same ? std::ssize(known->partitions) : 0)) {
      news.push_back(&info);
    }
  }
  for (const kafka::TopicInfo* described : news) {
    const kafka::TopicInfo& info = *described;
    const ServedTopic* known = before->Find(info.name);
    if (next->topics.erase(info.name) > 0) room += std::ssize(known->partitions);
    if (info.partitions > room) {
      LOG_EVERY_N_SEC(ERROR, 60) << "not serving " << info.name
                                 << ": its partitions would pass --max-partitions";
      continue;
    }
    room -= info.partitions;
    const auto own = options_.topic_settings.find(info.name);
    dispatch::Partitions partitions = catalog_.Intern(
        info.name, info.partitions,
        own != options_.topic_settings.end() ? own->second : market::DefaultSettings(info.name),
        options_.limits.payload);
    const dispatch::Topic& topic = *partitions[0]->topic;
    if (known != nullptr && known->id == info.id) {
      topic.rules.OnPartitionCountChanged();
      LOG(WARNING) << info.name << " went from " << known->partitions.size() << " to "
                   << info.partitions << " partitions, which moves keys and breaks their order";
    } else {
      topic.rules.ForgetKeys();
      if (known != nullptr) former_ids_[info.name] = known->id;
      LOG_IF(INFO, now != absl::InfinitePast())
          << (known != nullptr ? "recreated topic " : "new topic ") << info.name;
    }
    const bool grew = known != nullptr && known->id == info.id;
    next->topics[info.name] = {&topic, info.id, std::move(partitions), now,
                               grew ? known->seen_ns : waiters_.topology.WallNs()};
    changed = true;
  }
  if (!changed && next->topics.size() == before->topics.size()) return before;
  for (const auto& [name, served] : before->topics) {
    if (next->Find(name) == nullptr) served.topic->rules.ForgetKeys();
  }
  {
    const MutexLock lock(mutex_);
    topology_ = next;
  }
  on_change_();
  return next;
}

absl::StatusOr<BoundsRef> ClusterWatch::FreshBounds(int64_t since_ns) {
  const MutexLock lock(bounding_);
  if (bounds_.asked_ns >= since_ns &&
      (!bounds_.outcome.ok() || (*bounds_.outcome)->topology == topology())) {
    return bounds_.outcome;
  }
  bounds_.asked_ns = NowNs();
  bounds_.outcome = FetchBounds(bounds_.asked_ns);
  if (!bounds_.outcome.ok()) bounds_.asked_ns = NowNs();
  return bounds_.outcome;
}

absl::StatusOr<BoundsRef> ClusterWatch::FetchBounds(int64_t since_ns) {
  const absl::StatusOr<TopologyRef> fresh = FreshTopology(since_ns);
  if (!fresh.ok()) return fresh.status();
  auto bounds = std::make_shared<LogBounds>(LogBounds{.topology = *fresh});
  const dispatch::Partitions partitions = bounds->topology->AllPartitions();
  if (partitions.empty()) return bounds;
  const std::vector<kafka::TopicPartition> names = KafkaNames(partitions);
  const auto begins = admin_.BeginOffsets(names, kKafkaTimeout);
  if (!begins.ok()) return begins.status();
  const auto ends = admin_.EndOffsets(names, kKafkaTimeout);
  if (!ends.ok()) return ends.status();
  for (size_t i = 0; i < partitions.size(); ++i) {
    const int64_t begin = (*begins)[i];
    const int64_t end = (*ends)[i];
    if (begin >= 0 && end >= 0) bounds->ranges[partitions[i]] = {begin, std::max(begin, end)};
  }
  return bounds;
}

absl::StatusOr<std::vector<int64_t>> ClusterWatch::OffsetsAt(const dispatch::Partitions& partitions,
                                                             absl::Time time, int64_t otherwise) {
  if (partitions.empty()) return std::vector<int64_t>();
  auto offsets =
      admin_.OffsetsAt(KafkaNames(partitions), std::max(time, absl::UnixEpoch()), kKafkaTimeout);
  if (absl::IsUnimplemented(offsets.status())) return std::vector(partitions.size(), otherwise);
  return offsets;
}

void ClusterWatch::AskTopology(int64_t since_ns, Then<TopologyRef> then) {
  waiters_.topology.Post([=, this] { then(FreshTopology(since_ns)); });
}

void ClusterWatch::AskBounds(int64_t since_ns, Then<BoundsRef> then) {
  waiters_.bounds.Post([=, this] { then(FreshBounds(since_ns)); });
}

void ClusterWatch::AskOffsetsAt(dispatch::Partitions partitions, absl::Time time, int64_t otherwise,
                                Then<std::vector<int64_t>> then) {
  if (partitions.empty()) return then(std::vector<int64_t>());
  waiters_.times.Post([=, this] { then(OffsetsAt(partitions, time, otherwise)); });
}

}  // namespace tickgate::gateway
