#include "gateway/checkpoints/state_topic.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/checkpoints/format.h"
#include "gateway/checkpoints/images.h"

namespace tickgate::gateway {
namespace {

constexpr size_t kMaxGroupCharacters = 200;
constexpr size_t kMaxMessageBytes = checkpoint::kMaxRowBytes + (size_t{1} << 20);
// Per kTransactionBytes. It is short because a transaction that a paused member has left open
// hides all later ones from the others until the broker ends it.
constexpr absl::Duration kTransactionTimeout = absl::Seconds(5);

absl::Duration Until(absl::Time deadline) {
  return std::max(deadline - absl::Now(), absl::Milliseconds(1));
}

kafka::NewTopic StateTopic(const std::string& name, int brokers) {
  return {.name = name,
          .partitions = 1,  // Every member reads all of it anyway.
          .replication = std::clamp(brokers, 1, 3),
          .settings = {
              {"cleanup.policy", "compact"},
              {"delete.retention.ms",
               absl::StrCat(absl::ToInt64Milliseconds(kStateTombstoneRetention))},
              {"max.message.bytes", absl::StrCat(kMaxMessageBytes)},
              // The newest segment is never compacted, and a new member has to read it.
              {"segment.bytes", absl::StrCat(64 << 20)},
              {"segment.ms", absl::StrCat(absl::ToInt64Milliseconds(absl::Minutes(10)))},
          }};
}

}  // namespace

std::string StateTopicName(std::string_view group) {
  // Kafka takes "." and "_" for the same character, so neither is kept.
  std::string plain(group.substr(0, kMaxGroupCharacters));
  std::ranges::replace_if(plain, [](char c) { return !absl::ascii_isalnum(c); }, '-');
  if (plain == group) return absl::StrCat(kStateTopicPrefix, plain);
  return absl::StrCat(kStateTopicPrefix, plain, ".",
                      absl::Hex(checkpoint::StableHash(group), absl::kZeroPad16));
}

absl::Status EnsureStateTopic(kafka::Admin& admin, const std::string& topic, absl::Time deadline) {
  bool created = false;
  while (true) {
    const absl::StatusOr<kafka::ClusterInfo> cluster = admin.DescribeCluster(Until(deadline));
    if (cluster.ok() && std::ranges::count(cluster->topics, topic, &kafka::TopicInfo::name) > 0) {
      return absl::OkStatus();
    }
    if (cluster.ok() && !std::exchange(created, true)) {
      absl::Status status = admin.CreateTopic(StateTopic(topic, cluster->brokers), Until(deadline));
      if (!status.ok() && !absl::IsAlreadyExists(status)) return status;
    }
    absl::SleepFor(absl::Milliseconds(50));  // Brokers learn of a new topic a moment later.
    if (absl::Now() >= deadline) {
      return cluster.ok() ? absl::NotFoundError("the brokers do not list it") : cluster.status();
    }
  }
}

StateTopicWriter::StateTopicWriter(kafka::ClientConfig config, std::string topic,
                                   std::string_view member_name)
    : config_(std::move(config)),
      topic_(std::move(topic)),
      options_{.client_id = "tickgate-checkpoints",
               .transactional_id = absl::StrCat(topic_, ".", member_name)} {
  config_.settings.emplace(config_.settings.begin(), "message.max.bytes",
                           absl::StrCat(kMaxMessageBytes));
}

absl::Status StateTopicWriter::Begin(int64_t bytes, absl::Time deadline) {
  const absl::Duration timeout = kTransactionTimeout * (1 + bytes / kTransactionBytes);
  if (producer_ == nullptr || options_.transaction_timeout != timeout) {
    producer_.reset();
    options_.transaction_timeout = timeout;
    auto producer = kafka::Producer::Create(config_, options_);
    if (!producer.ok()) return producer.status();
    producer_ = *std::move(producer);
  }
  sent_ = producer_->BeginTransaction(Until(deadline));
  if (!sent_.ok()) Abort();
  return sent_;
}

void StateTopicWriter::Send(std::string_view key, std::optional<std::string_view> value) {
  if (sent_.ok()) sent_ = producer_->Send(topic_, key, value, /*time_ns=*/0);
}

absl::Status StateTopicWriter::Commit(const kafka::GroupGeneration& generation,
                                      std::span<const kafka::PartitionPosition> positions,
                                      absl::Time deadline) {
  // The broker checks the generation when it gets the offsets, not at the commit. With the records
  // in the log before that, a later owner finds them below the end that it catches up to.
  if (sent_.ok()) sent_ = producer_->Flush(Until(deadline));
  if (sent_.ok()) sent_ = producer_->CommitTransaction(generation, positions, Until(deadline));
  if (!sent_.ok()) Abort();
  return sent_;
}

}  // namespace tickgate::gateway
