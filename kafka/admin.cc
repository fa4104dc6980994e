#include "kafka/admin.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "kafka/handle.h"
#include "kafka/tuning.h"

namespace tickgate::kafka {
namespace {

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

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
  TopicInfo info{.name = rd_kafka_TopicDescription_name(description)};
  const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(description);
  if (rd_kafka_Uuid_most_significant_bits(id) != 0 ||
      rd_kafka_Uuid_least_significant_bits(id) != 0) {
    // Kafka's own tools print the URL-safe alphabet.
    info.id = Text(rd_kafka_Uuid_base64str(id));
    std::ranges::replace(info.id, '+', '-');
    std::ranges::replace(info.id, '/', '_');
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
  static absl::StatusOr<std::unique_ptr<RdAdmin>> Open(const ClientConfig& config,
                                                       bool embedded = false) {
    auto handle = Handle::Open(RD_KAFKA_PRODUCER, config, AdminTuning(), {});
    if (!handle.ok()) return handle.status();
    return std::make_unique<RdAdmin>(config, *std::move(handle), embedded);
  }
  RdAdmin(ClientConfig config, std::unique_ptr<Handle> handle, bool embedded)
      : config_(std::move(config)), handle_(std::move(handle)), embedded_(embedded) {}

  absl::StatusOr<ClusterInfo> DescribeCluster(absl::Duration timeout) override {
    const absl::Time deadline = absl::Now() + timeout;
    const absl::StatusOr<Metadata> metadata =
        Retry(timeout, [this](absl::Duration left) { return TryMetadata(left); });
    if (!metadata.ok()) return metadata.status();
    const rd_kafka_metadata_t& all = **metadata;
    ClusterInfo cluster{.brokers = all.broker_cnt};
    std::vector<const char*> names;
    for (const auto& topic : std::span(all.topics, all.topic_cnt)) {
      if (!std::string_view(topic.topic).starts_with("__")) names.push_back(topic.topic);
    }
    if (names.empty() || all.broker_cnt == 0) return cluster;

    // Only a description has the ids. Ask the broker that has just answered, if it has a number.
    const int32_t broker = all.orig_broker_id >= 0 ? all.orig_broker_id : all.brokers[0].id;
    const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> topics(
        rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()));
    const auto event = Call("list topics", deadline - absl::Now(), [&](auto* options, auto* queue) {
      rd_kafka_AdminOptions_set_broker(options, broker, nullptr, 0);
      rd_kafka_DescribeTopics(handle_->get(), topics.get(), options, queue);
    });
    if (!event.ok()) return event.status();
    for (const auto* description : Array(rd_kafka_DescribeTopics_result_topics,
                                         rd_kafka_event_DescribeTopics_result(event->get()))) {
      const auto code = rd_kafka_error_code(rd_kafka_TopicDescription_error(description));
      if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;  // Deleted meanwhile.
      if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return handle_->Failure(
            absl::StrCat("describe ", rd_kafka_TopicDescription_name(description)), code);
      }
      cluster.topics.push_back(ToInfo(description));
    }
    std::ranges::sort(cluster.topics, {}, &TopicInfo::name);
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
    if (embedded_) return absl::UnimplementedError("the embedded broker has no index of times");
    // Record times are whole milliseconds, and negative ones have other meanings.
    const absl::Duration since = absl::Ceil(time - absl::UnixEpoch(), absl::Milliseconds(1));
    return ListOffsets(asked, std::max<int64_t>(absl::ToInt64Milliseconds(since), 0), timeout);
  }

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
    if (embedded_) return absl::UnimplementedError("the embedded broker describes no settings");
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
    if (embedded_) return absl::UnimplementedError("the embedded broker describes no groups");
    return AskCoordinator(&RdAdmin::TryDescribeGroup, group, timeout);
  }

  absl::StatusOr<std::vector<PartitionPosition>> Committed(const std::string& group,
                                                           absl::Duration timeout) override {
    return AskCoordinator(&RdAdmin::TryCommitted, group, timeout);
  }

 private:
  // librdkafka goes on asking a group's former coordinator for as long as that broker is up. So
  // these questions have a client of their own, which a failure replaces.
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
    if (answer.ok()) {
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
    Event event(rd_kafka_queue_poll(queue.get(), ToMillis(timeout)));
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
  const bool embedded_;
  Mutex mutex_;
  std::unique_ptr<RdAdmin> for_groups_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Admin>> Admin::Create(const ClientConfig& config) {
  if (absl::Status status = Validate(config); !status.ok()) return status;
  return RdAdmin::Open(config);
}

absl::StatusOr<std::unique_ptr<Admin>> Admin::CreateForEmbeddedBroker(const ClientConfig& config) {
  return RdAdmin::Open(config, /*embedded=*/true);
}

}  // namespace tickgate::kafka
