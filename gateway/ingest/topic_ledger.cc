#include "gateway/ingest/topic_ledger.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gateway/checkpoints/state_topic.h"
#include "kafka/group_member.h"

namespace tickgate::gateway {
namespace {

using kafka::TopicAccess;

// By then every broker has heard of a change to a topic.
constexpr absl::Duration kPropagation = absl::Seconds(10);

}  // namespace

bool TopicLedger::Selects(std::string_view topic) const {
  return !topic.starts_with(kStateTopicPrefix) &&
         std::ranges::any_of(options_.topics, [&](const std::string& pattern) {
           return kafka::MatchesPattern(pattern, topic);
         });
}

std::vector<std::string> TopicLedger::Names() const {
  std::vector<std::string> names;
  for (const auto& [name, known] : known_) {
    if (known.access) names.push_back(name);
  }
  for (const std::string& pattern : options_.topics) {
    if (!absl::StrContains(pattern, '*') && Selects(pattern)) names.push_back(pattern);
  }
  return names;
}

bool TopicLedger::Confirm(const std::vector<kafka::TopicInfo>& topics, int64_t asked_ns) {
  if (topics != described_) return false;
  asked_ns_ = asked_ns;
  return true;
}

void TopicLedger::Note(const kafka::TopicInfo& info, int64_t now_ns) {
  Known& known = known_.try_emplace(info.name, Known{.shown_ns = now_ns}).first->second;
  if (info.access == TopicAccess::kHidden) {
    known.access = info.access;
    return;
  }
  const bool is_new = known.partitions == 0;
  // A broker that lags may still describe a topic as it was.
  if (!is_new && info.id != known.id && (info.id.empty() || info.id == known.former_id)) return;
  LOG_IF(WARNING, info.id.empty() && !std::exchange(warned_of_ids_, true))
      << "these brokers give no topic ids, so a topic that is deleted and created again may go "
         "unnoticed, and streams would skip its first records with no GAP; use Kafka 3.1 or later";

  const absl::Time now = absl::FromUnixNanos(now_ns);
  const bool went_back = !known.access || info.partitions < known.partitions;
  const bool recreated =
      !is_new &&
      (info.id.empty() ? went_back && now - known.changed > kPropagation : info.id != known.id);
  if (is_new || recreated) {
    LOG_IF(INFO, asked_ns_ != 0) << (recreated ? "recreated topic " : "new topic ") << info.name;
    known = {.id = info.id, .former_id = known.id, .seen_ns = now_ns, .recreated = recreated};
  }
  if (info.partitions > known.partitions) {
    known.partitions = info.partitions;
    if (asked_ns_ != 0) known.changed = now;
  }
  known.access = info.access;
  known.shown_ns = now_ns;
}

void TopicLedger::ForgetVanished(int64_t now_ns) {
  int vanished = 0;
  std::erase_if(known_, [&](const auto& entry) {
    const Known& known = entry.second;
    if (known.access && known.access != TopicAccess::kHidden) return false;
    return now_ns - known.shown_ns > (known.access ? kHiddenForNs : kDeletedForNs) ||
           (!known.access && known.partitions == 0) || ++vanished > kMaxVanished;
  });
}

ServedTopic TopicLedger::Serve(const std::string& name, const Known& known) {
  const ServedTopic* before = topology_->Find(name);
  const bool goes_on = before != nullptr && before->seen_ns == known.seen_ns;
  if (goes_on && std::ssize(before->partitions) == known.partitions) return *before;
  dispatch::Partitions partitions =
      catalog_.Intern(name, known.partitions, options_.SettingsOf(name), options_.limits.payload);
  const dispatch::Topic& topic = *partitions[0]->topic;
  if (goes_on) {
    topic.rules.OnPartitionCountChanged();
    LOG(WARNING) << name << " went from " << before->partitions.size() << " to " << known.partitions
                 << " partitions, which moves keys and breaks their order";
  } else {
    topic.rules.ForgetKeys();
    LOG_IF(INFO, topology_->FindWithheld(name) != nullptr) << "now serving " << name;
  }
  return {.topic = &topic,
          .id = known.id,
          .partitions = std::move(partitions),
          .changed = known.changed,
          .seen_ns = known.seen_ns,
          .served_since_ns = goes_on ? before->served_since_ns : asked_ns_,
          .recreated = known.recreated};
}

Trouble TopicLedger::WhyWithheld(const std::string& name, const Known& known) const {
  if (!known.access) return {Trouble::kDeleted, DeletedMessage(name)};
  const std::string start = absl::StrCat("the gateway is not serving ", name, ": ");
  if (known.access == TopicAccess::kReadable) {
    return {Trouble::kMaxPartitions,
            absl::StrCat(start, "its partitions would pass --max-partitions, which is ",
                         options_.limits.partitions, "; raise that, or narrow --topics")};
  }
  return {Trouble::kDenied,
          start + (known.access == TopicAccess::kUnreadable
                       ? "Kafka lets it describe the topic but denies it the right to read it; "
                         "grant it access with an ACL for Read"
                       : "Kafka denies it access, and so does not say whether the topic exists; "
                         "grant it ACLs for Describe and Read")};
}

TopologyRef TopicLedger::Update(std::vector<kafka::TopicInfo> topics, int64_t asked_ns) {
  const int64_t now_ns = clock_.WallNs();
  std::erase_if(topics, [&](const kafka::TopicInfo& info) { return !Selects(info.name); });
  described_ = std::move(topics);
  for (const kafka::TopicInfo& info : described_) Note(info, now_ns);
  for (auto& [name, known] : known_) {
    if (!std::ranges::binary_search(described_, name, {}, &kafka::TopicInfo::name)) {
      known.access.reset();
    }
  }
  ForgetVanished(now_ns);

  // Those that are served already come first, and of them those that have not grown, so that a
  // change never displaces another topic.
  std::vector<const std::pair<const std::string, Known>*> in_turn;
  in_turn.reserve(known_.size());
  for (const auto& entry : known_) in_turn.push_back(&entry);
  std::ranges::stable_sort(in_turn, {}, [&](const auto* entry) {
    const ServedTopic* served = topology_->Find(entry->first);
    return std::pair(served == nullptr, served != nullptr && entry->second.partitions >
                                                                 std::ssize(served->partitions));
  });
  auto next = std::make_shared<Topology>();
  int64_t room = options_.limits.partitions;
  for (const auto* entry : in_turn) {
    const auto& [name, known] = *entry;
    if (known.access == TopicAccess::kReadable && known.partitions <= room) {
      room -= known.partitions;
      next->topics[name] = Serve(name, known);
      continue;
    }
    const WithheldTopic& now = next->withheld[name] = {WhyWithheld(name, known), known.seen_ns};
    const auto before = topology_->withheld.find(name);
    LOG_IF(WARNING, before == topology_->withheld.end() || before->second != now)
        << now.trouble.message;
  }
  for (const auto& [name, served] : topology_->topics) {
    if (next->Find(name) == nullptr) served.topic->rules.ForgetKeys();
  }
  asked_ns_ = asked_ns;
  if (*next != *topology_) topology_ = std::move(next);
  return topology_;
}

}  // namespace tickgate::gateway
