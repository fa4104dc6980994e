#include "kafka/admin.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "kafka/handle.h"
#include "kafka/topic_id.h"
#include "kafka/tuning.h"

namespace tickgate::kafka {
namespace {

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

constexpr size_t kMaxIdleLookUpClients = 4;
constexpr absl::Duration kCancelWithin = absl::Milliseconds(200);

// The array that a librdkafka getter returns, with its length in a last parameter.
template <typename Getter, typename Object>
auto Array(Getter getter, const Object* object) {
  size_t size = 0;
  auto* first = getter(object, &size);
  return std::span(first, size);
}

// A dropped connection, or a coordinator that is still loading, fails a request at once.
template <typename Attempt>
auto Retry(absl::Duration timeout, Attempt attempt) {
  constexpr absl::Duration kPause = absl::Milliseconds(50);
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    auto result = attempt(deadline - absl::Now());
    if (!absl::IsUnavailable(result.status()) || absl::Now() + 2 * kPause >= deadline)
      return result;
    absl::SleepFor(kPause);
  }
}

std::string Text(const char* text) { return text == nullptr ? "" : text; }

TopicInfo ToInfo(const rd_kafka_TopicDescription_t* description) {
  TopicInfo info{.name = rd_kafka_TopicDescription_name(description),
                 .id = TopicIdText(rd_kafka_TopicDescription_topic_id(description))};
  // A broker that has described the topic, and does not list the right to, keeps no such list.
  const auto rights = Array(rd_kafka_TopicDescription_authorized_operations, description);
  if (std::ranges::count(rights, RD_KAFKA_ACL_OPERATION_DESCRIBE) > 0 &&
      std::ranges::count(rights, RD_KAFKA_ACL_OPERATION_READ) == 0) {
    info.access = TopicAccess::kUnreadable;
  }
  for (const auto* partition : Array(rd_kafka_TopicDescription_partitions, description)) {
    const auto replicas =
        static_cast<int32_t>(Array(rd_kafka_TopicPartitionInfo_replicas, partition).size());
    info.replication = info.partitions++ == 0 ? replicas : std::min(info.replication, replicas);
  }
  return info;
}

MemberInfo ToInfo(const rd_kafka_MemberDescription_t* member) {
  MemberInfo info{.member_id = Text(rd_kafka_MemberDescription_consumer_id(member)),
                  .client_id = Text(rd_kafka_MemberDescription_client_id(member)),
                  .host = Text(rd_kafka_MemberDescription_host(member))};
  if (const auto* assignment = rd_kafka_MemberDescription_assignment(member)) {
    for (const auto& element : Elements(rd_kafka_MemberAssignment_partitions(assignment))) {
      info.partitions.push_back({element.topic, element.partition});
    }
  }
  std::ranges::sort(info.partitions);
  return info;
}

class RdAdmin final : public Admin {
 public:
  static absl::StatusOr<std::unique_ptr<RdAdmin>> Open(const ClientConfig& config) {
    auto handle = Handle::Open(RD_KAFKA_PRODUCER, config, AdminTuning(), {});
    if (!handle.ok()) return handle.status();
    return std::make_unique<RdAdmin>(config, *std::move(handle));
  }
  RdAdmin(ClientConfig config, std::unique_ptr<Handle> handle)
      : config_(std::move(config)), handle_(std::move(handle)) {}

  absl::StatusOr<ClusterInfo> Describe(const TopicQuery& query, absl::Duration timeout) override {
    const absl::Time deadline = absl::Now() + timeout;
    ClusterInfo cluster;
    std::set<std::string> names(query.named.begin(), query.named.end());
    int32_t broker = answering_broker_;
    if (query.listed || broker < 0) {
      const absl::StatusOr<Metadata> metadata =
          Retry(timeout, [this](absl::Duration left) { return TryMetadata(left); });
      if (!metadata.ok()) return metadata.status();
      const rd_kafka_metadata_t& all = **metadata;
      cluster.brokers = all.broker_cnt;
      if (all.broker_cnt == 0) return cluster;
      answering_broker_ = broker = all.orig_broker_id >= 0 ? all.orig_broker_id : all.brokers[0].id;
      for (const auto& topic : std::span(all.topics, all.topic_cnt)) {
        if (query.listed && query.listed(topic.topic)) {
          names.insert(topic.topic);
        } else {
          cluster.unrelated += 1 + topic.partition_cnt;
        }
      }
    }
    // Only a description has the ids and the rights.
    absl::StatusOr<std::vector<TopicInfo>> topics =
        DescribeTopics(names, broker, deadline - absl::Now());
    if (!topics.ok()) {
      answering_broker_ = -1;
      return topics.status();
    }
    cluster.topics = *std::move(topics);
    std::erase_if(cluster.topics, [&](const TopicInfo& topic) {
      return topic.access == TopicAccess::kHidden &&
             std::ranges::count(query.named, topic.name) == 0;
    });
    return cluster;
  }

  absl::StatusOr<std::vector<int64_t>> BeginOffsets(std::span<const TopicPartition> asked,
                                                    absl::Duration timeout) override {
    return ListOffsets(asked, RD_KAFKA_OFFSET_SPEC_EARLIEST, timeout);
  }

  absl::StatusOr<std::vector<int64_t>> EndOffsets(std::span<const TopicPartition> asked,
                                                  absl::Duration timeout) override {
    return ListOffsets(asked, RD_KAFKA_OFFSET_SPEC_LATEST, timeout);
  }

  absl::StatusOr<std::vector<int64_t>> HighWatermarks(std::span<const TopicPartition> asked,
                                                      absl::Duration timeout) override {
    return ListOffsets(asked, RD_KAFKA_OFFSET_SPEC_LATEST, timeout,
                       RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED);
  }

  absl::StatusOr<std::vector<int64_t>> OffsetsAt(std::span<const TopicPartition> asked,
                                                 absl::Time time, absl::Duration timeout) override {
    // Record times are whole milliseconds, and negative ones have other meanings.
    const absl::Duration since = absl::Ceil(time - absl::UnixEpoch(), absl::Milliseconds(1));
    return LookUp(asked, std::max<int64_t>(absl::ToInt64Milliseconds(since), 0), timeout);
  }

  absl::StatusOr<std::vector<int64_t>> LatestTimes(std::span<const TopicPartition> asked,
                                                   absl::Duration timeout) override {
    return LookUp(asked, RD_KAFKA_OFFSET_SPEC_MAX_TIMESTAMP, timeout);
  }

  absl::StatusOr<std::vector<int64_t>> LookUp(std::span<const TopicPartition> asked, int64_t query,
                                              absl::Duration timeout) {
    const absl::Time deadline = absl::Now() + timeout;
    absl::StatusOr<std::unique_ptr<RdAdmin>> client = TakeLookUpClient(asked, timeout);
    if (!client.ok()) return client.status();
    // Uncommitted, to see past an open transaction.
    auto offsets = (*client)->ListOffsets(asked, query, deadline - absl::Now(),
                                          RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED);
    // After a failure, the request may still be holding up its connection.
    if (offsets.ok() && std::ranges::count(*offsets, kUnknown) == 0) {
      const MutexLock lock(mutex_);
      if (for_times_.size() < kMaxIdleLookUpClients) for_times_.push_back(*std::move(client));
    }
    return offsets;
  }

  void CancelLookUps() override { look_ups_cancelled_ = true; }

  absl::Status CreateTopic(const NewTopic& topic, absl::Duration timeout) override {
    const std::string action = absl::StrCat("create ", topic.name);
    std::array<char, 256> error{};
    const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(rd_kafka_NewTopic_new(
        topic.name.c_str(), topic.partitions, topic.replication, error.data(), error.size()));
    if (request == nullptr) {
      return handle_->Failure(action, RD_KAFKA_RESP_ERR__INVALID_ARG, error.data());
    }
    for (const auto& [name, value] : topic.settings) {
      rd_kafka_NewTopic_set_config(request.get(), name.c_str(), value.c_str());
    }
    const auto event = Call(action, timeout, [&](auto* options, auto* queue) {
      rd_kafka_NewTopic_t* one = request.get();
      rd_kafka_CreateTopics(handle_->get(), &one, 1, options, queue);
    });
    if (!event.ok()) return event.status();
    for (const auto* result : Array(rd_kafka_CreateTopics_result_topics,
                                    rd_kafka_event_CreateTopics_result(event->get()))) {
      if (const auto code = rd_kafka_topic_result_error(result)) {
        return handle_->Failure(action, code, Text(rd_kafka_topic_result_error_string(result)));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> TopicSetting(const std::string& topic, const std::string& name,
                                           absl::Duration timeout) override {
    const std::string action = absl::StrCat("describe the settings of ", topic);
    const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> request(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
    if (request == nullptr) return handle_->Failure(action, RD_KAFKA_RESP_ERR__INVALID_ARG);
    const auto event = Call(action, timeout, [&](auto* options, auto* queue) {
      rd_kafka_ConfigResource_t* one = request.get();
      rd_kafka_DescribeConfigs(handle_->get(), &one, 1, options, queue);
    });
    if (!event.ok()) return event.status();
    for (const auto* found : Array(rd_kafka_DescribeConfigs_result_resources,
                                   rd_kafka_event_DescribeConfigs_result(event->get()))) {
      if (const auto code = rd_kafka_ConfigResource_error(found)) {
        return handle_->Failure(action, code);
      }
      for (const auto* entry : Array(rd_kafka_ConfigResource_configs, found)) {
        if (name == rd_kafka_ConfigEntry_name(entry)) {
          return Text(rd_kafka_ConfigEntry_value(entry));
        }
      }
    }
    return absl::NotFoundError(absl::StrCat(topic, " has no setting ", name));
  }

  absl::StatusOr<GroupInfo> DescribeGroup(const std::string& group,
                                          absl::Duration timeout) override {
    return AskCoordinator(&RdAdmin::TryDescribeGroup, group, timeout);
  }

  absl::StatusOr<std::vector<PartitionPosition>> Committed(const std::string& group,
                                                           absl::Duration timeout) override {
    return AskCoordinator(&RdAdmin::TryCommitted, group, timeout);
  }

 private:
  absl::StatusOr<std::vector<TopicInfo>> DescribeTopics(const std::set<std::string>& names,
                                                        int32_t broker, absl::Duration timeout) {
    std::vector<TopicInfo> topics;
    std::vector<const char*> asked;
    for (const std::string& name : names) {
      if (!name.empty() && !name.starts_with("__")) asked.push_back(name.c_str());
    }
    if (asked.empty()) return topics;
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> request(
        rd_kafka_TopicCollection_of_topic_names(asked.data(), asked.size()));
    const auto event = Call("list topics", timeout, [&](auto* options, auto* queue) {
      rd_kafka_AdminOptions_set_broker(options, broker, nullptr, 0);
      const Error ignored(rd_kafka_AdminOptions_set_include_authorized_operations(options, 1));
      rd_kafka_DescribeTopics(handle_->get(), request.get(), options, queue);
    });
    if (!event.ok()) return event.status();
    for (const auto* description : Array(rd_kafka_DescribeTopics_result_topics,
                                         rd_kafka_event_DescribeTopics_result(event->get()))) {
      const char* name = rd_kafka_TopicDescription_name(description);
      switch (const auto code = rd_kafka_error_code(rd_kafka_TopicDescription_error(description))) {
        case RD_KAFKA_RESP_ERR_NO_ERROR:
          topics.push_back(ToInfo(description));
          break;
        case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
          topics.push_back({.name = name, .access = TopicAccess::kHidden});
          break;
        case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:  // No topic can have this name.
        case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
          break;
        default:
          return handle_->Failure(absl::StrCat("describe ", name), code);
      }
    }
    std::ranges::sort(topics, {}, &TopicInfo::name);
    return topics;
  }

  absl::StatusOr<std::unique_ptr<RdAdmin>> TakeLookUpClient(std::span<const TopicPartition> asked,
                                                            absl::Duration timeout) {
    MutexLock lock(mutex_);
    if (!for_times_.empty()) {
      std::unique_ptr<RdAdmin> client = std::move(for_times_.back());
      for_times_.pop_back();
      return client;
    }
    lock.Unlock();
    // The caller's time-out is to decide, and nothing else refreshes this client's idea of leaders.
    ClientConfig config = config_;
    config.settings.insert(config.settings.begin(),
                           {{"socket.timeout.ms", "60000"}, {"metadata.max.age.ms", "1000"}});
    absl::StatusOr<std::unique_ptr<RdAdmin>> client = Open(config);
    if (!client.ok()) return client;
    (*client)->cancelled_ = &look_ups_cancelled_;
    // A client that is still connecting can lose its first request for the leaders, and librdkafka
    // repeats it only after seconds. So a cheap question with little patience goes first.
    const absl::Duration longest = std::min(timeout / 4, absl::Milliseconds(400));
    for (absl::Duration wait = absl::Milliseconds(100); wait <= longest; wait *= 2) {
      if ((*client)->EndOffsets(asked, wait).ok()) break;
    }
    return client;
  }

  // librdkafka goes on asking a group's former coordinator for as long as that broker is up. So
  // these questions have a client of their own, which any failure but a denial replaces.
  template <typename Answer>
  Answer AskCoordinator(Answer (RdAdmin::*ask)(const std::string&, absl::Duration),
                        const std::string& group, absl::Duration timeout) {
    MutexLock lock(mutex_);
    std::unique_ptr<RdAdmin> client = std::move(for_groups_);
    lock.Unlock();
    if (client == nullptr) {
      absl::StatusOr<std::unique_ptr<RdAdmin>> opened = Open(config_);
      if (!opened.ok()) return opened.status();
      client = *std::move(opened);
    }
    Answer answer =
        Retry(timeout, [&](absl::Duration left) { return (*client.*ask)(group, left); });
    if (answer.ok() || absl::IsPermissionDenied(answer.status())) {
      const MutexLock keep(mutex_);
      for_groups_.swap(client);
    }
    return answer;
  }

  absl::StatusOr<GroupInfo> TryDescribeGroup(const std::string& group, absl::Duration timeout) {
    const std::string action = absl::StrCat("describe group ", group);
    const auto event = Call(action, timeout, [&](auto* options, auto* queue) {
      const char* name = group.c_str();
      rd_kafka_DescribeConsumerGroups(handle_->get(), &name, 1, options, queue);
    });
    if (!event.ok()) return event.status();
    GroupInfo info{.state = "Dead"};  // Kafka's word for a group that does not exist.
    for (const auto* found : Array(rd_kafka_DescribeConsumerGroups_result_groups,
                                   rd_kafka_event_DescribeConsumerGroups_result(event->get()))) {
      const auto code = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(found));
      if (code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) continue;
      if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return handle_->Failure(action, code);
      info.state =
          rd_kafka_consumer_group_state_name(rd_kafka_ConsumerGroupDescription_state(found));
      for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(found); ++i) {
        info.members.push_back(ToInfo(rd_kafka_ConsumerGroupDescription_member(found, i)));
      }
    }
    return info;
  }

  absl::StatusOr<std::vector<PartitionPosition>> TryCommitted(const std::string& group,
                                                              absl::Duration timeout) {
    const std::string action = absl::StrCat("read the offsets of group ", group);
    const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy>
        request(rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), nullptr));
    const auto event = Call(action, timeout, [&](auto* options, auto* queue) {
      rd_kafka_ListConsumerGroupOffsets_t* one = request.get();
      rd_kafka_ListConsumerGroupOffsets(handle_->get(), &one, 1, options, queue);
    });
    if (!event.ok()) return event.status();
    std::vector<PartitionPosition> positions;
    for (const auto* found : Array(rd_kafka_ListConsumerGroupOffsets_result_groups,
                                   rd_kafka_event_ListConsumerGroupOffsets_result(event->get()))) {
      if (const auto code = rd_kafka_error_code(rd_kafka_group_result_error(found))) {
        return handle_->Failure(action, code);
      }
      for (const auto& element : Elements(rd_kafka_group_result_partitions(found))) {
        if (element.err != RD_KAFKA_RESP_ERR_NO_ERROR || element.offset < 0) continue;
        positions.push_back(
            {{element.topic, element.partition},
             {element.offset, rd_kafka_topic_partition_get_leader_epoch(&element)}});
      }
    }
    std::ranges::sort(positions, {}, &PartitionPosition::partition);
    return positions;
  }

  // Each call waits on a queue of its own, so calls do not wait for one another.
  absl::StatusOr<Event> Call(
      std::string_view action, absl::Duration timeout,
      absl::FunctionRef<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)> send) {
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(handle_->get(), RD_KAFKA_ADMIN_OP_ANY));
    // A little less, to leave time for the answers of the brokers that are up.
    rd_kafka_AdminOptions_set_request_timeout(options.get(), std::max(ToMillis(timeout * 0.9), 1),
                                              nullptr, 0);
    const Queue queue(rd_kafka_queue_new(handle_->get()));
    send(options.get(), queue.get());
    const absl::Time deadline = absl::Now() + timeout;
    Event event;
    do {
      const absl::Duration wait = std::min(deadline - absl::Now(), kCancelWithin);
      event.reset(rd_kafka_queue_poll(queue.get(), ToMillis(wait)));
    } while (event == nullptr && absl::Now() < deadline && (cancelled_ == nullptr || !*cancelled_));
    rd_kafka_poll(handle_->get(), 0);  // The client's own errors, which would pile up.
    if (event == nullptr) return handle_->Failure(action, RD_KAFKA_RESP_ERR__TIMED_OUT);
    if (const auto code = rd_kafka_event_error(event.get())) {
      return handle_->Failure(action, code, Text(rd_kafka_event_error_string(event.get())));
    }
    return event;
  }

  absl::StatusOr<Metadata> TryMetadata(absl::Duration timeout) {
    const rd_kafka_metadata_t* metadata = nullptr;
    const rd_kafka_resp_err_t code =
        rd_kafka_metadata(handle_->get(), /*all_topics=*/1, nullptr, &metadata, ToMillis(timeout));
    rd_kafka_poll(handle_->get(), 0);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return handle_->Failure("list topics", code);
    return Metadata(metadata);
  }

  // `query` is a time in milliseconds, or one of librdkafka's offset specs.
  absl::StatusOr<std::vector<int64_t>> ListOffsets(
      std::span<const TopicPartition> asked, int64_t query, absl::Duration timeout,
      rd_kafka_IsolationLevel_t isolation = RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED) {
    if (asked.empty()) return std::vector<int64_t>();
    std::map<TopicPartition, int64_t> answers;
    std::vector<PartitionPosition> distinct;
    for (const TopicPartition& partition : asked) {
      if (answers.emplace(partition, kUnknown).second) distinct.push_back({partition, {query}});
    }
    const auto event = Call("list offsets", timeout, [&](auto* options, auto* queue) {
      const Error ignored(rd_kafka_AdminOptions_set_isolation_level(options, isolation));
      rd_kafka_ListOffsets(handle_->get(), ToList(distinct).get(), options, queue);
    });
    if (!event.ok()) return event.status();

    bool answered = false;
    rd_kafka_resp_err_t cause = RD_KAFKA_RESP_ERR__TIMED_OUT;
    for (const auto* info : Array(rd_kafka_ListOffsets_result_infos,
                                  rd_kafka_event_ListOffsets_result(event->get()))) {
      const auto* element = rd_kafka_ListOffsetsResultInfo_topic_partition(info);
      if (element->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        cause = element->err;
      } else if (query == RD_KAFKA_OFFSET_SPEC_MAX_TIMESTAMP) {
        answers[{element->topic, element->partition}] =
            std::max(rd_kafka_ListOffsetsResultInfo_timestamp(info), kNone);
        answered = true;
      } else if (element->offset >= 0 || (query >= 0 && element->offset == kNone)) {
        answers[{element->topic, element->partition}] = element->offset;
        answered = true;
      }
    }
    if (!answered) return handle_->Failure("list offsets", cause);
    std::vector<int64_t> offsets;
    offsets.reserve(asked.size());
    for (const TopicPartition& partition : asked) offsets.push_back(answers[partition]);
    return offsets;
  }

  const ClientConfig config_;
  const std::unique_ptr<Handle> handle_;
  std::atomic<int32_t> answering_broker_ = -1;  // The last that listed topics, until it fails.
  std::atomic<bool> look_ups_cancelled_ = false;
  const std::atomic<bool>* cancelled_ = nullptr;  // In a client for look-ups: its owner's.
  Mutex mutex_;
  std::unique_ptr<RdAdmin> for_groups_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<RdAdmin>> for_times_ ABSL_GUARDED_BY(mutex_);  // Those that are idle.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Admin>> Admin::Create(const ClientConfig& config) {
  if (absl::Status status = Validate(config); !status.ok()) return status;
  return RdAdmin::Open(config);
}

}  // namespace tickgate::kafka
