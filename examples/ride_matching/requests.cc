#include "examples/ride_matching/requests.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/time/clock.h"

namespace ride_matching {
namespace {

namespace kafka = tickgate::kafka;

constexpr absl::Duration kGatherTime = absl::Milliseconds(50);
constexpr size_t kMaxTaken = 10'000;
constexpr absl::Duration kTimeout = absl::Seconds(2);

}  // namespace

Requests::Requests(kafka::ClientConfig config, kafka::Admin& admin, std::string topic,
                   std::string group)
    : config_(std::move(config)),
      admin_(admin),
      topic_(std::move(topic)),
      group_(std::move(group)) {}

absl::Status Requests::Join() {
  auto member = kafka::GroupMember::Join(
      config_, {.group = group_,
                .client_id = "ride-matching",
                .topics = {topic_},
                .on_assignment = [this](const std::vector<kafka::TopicPartition>& owned) {
                  const tickgate::MutexLock lock(mutex_);
                  owned_ = owned;
                }});
  if (!member.ok()) return member.status();
  member_ = *std::move(member);
  return absl::OkStatus();
}

std::vector<Request> Requests::Take() {
  mutex_.Lock();
  const std::vector<kafka::TopicPartition> owned = owned_;
  mutex_.Unlock();
  if (owned != assigned_ || stuck_) {
    const absl::Status status = Reassign(owned);
    LOG_IF_EVERY_N_SEC(WARNING, !status.ok(), 10) << status.message();
  }
  const absl::Time deadline = absl::Now() + kGatherTime;
  if (reader_ == nullptr) absl::SleepFor(kGatherTime);
  while (reader_ != nullptr && taken_.size() < kMaxTaken && absl::Now() < deadline) {
    reader_->Poll(deadline - absl::Now(), *this);
  }
  return std::exchange(taken_, {});
}

void Requests::Commit() {
  std::vector<kafka::PartitionPosition> positions;
  for (const auto& [partition, position] : positions_) {
    positions.push_back({{topic_, partition}, position});
  }
  member_->Commit(positions);
}

// A partition goes on from where we are, or else where the group is, or else its beginning.
absl::Status Requests::Reassign(const std::vector<kafka::TopicPartition>& owned) {
  reader_.reset();
  stuck_ = true;  // Until this has succeeded.
  std::erase_if(positions_, [&](const auto& entry) {
    return std::ranges::count(owned, entry.first, &kafka::TopicPartition::partition) == 0;
  });
  if (!owned.empty()) {
    const auto committed = admin_.Committed(group_, kTimeout);
    if (!committed.ok()) return committed.status();
    const auto begins = admin_.BeginOffsets(owned, kTimeout);
    if (!begins.ok()) return begins.status();
    std::vector<kafka::Reader::Assignment> assignments;
    for (size_t i = 0; i < owned.size(); ++i) {
      const auto found =
          std::ranges::find(*committed, owned[i], &kafka::PartitionPosition::partition);
      const kafka::Position start = found != committed->end() ? found->position : kafka::Position();
      kafka::Position& position = positions_.try_emplace(owned[i].partition, start).first->second;
      if (position.next_offset < (*begins)[i]) position = {.next_offset = (*begins)[i]};
      assignments.push_back({.partition = owned[i],
                             .from = position,
                             .tag = static_cast<uint32_t>(owned[i].partition)});
    }
    auto reader = kafka::Reader::Create(config_, {.client_id = "ride-matching"});
    if (!reader.ok()) return reader.status();
    if (absl::Status status = (*reader)->Assign(assignments); !status.ok()) return status;
    reader_ = *std::move(reader);
  }
  assigned_ = owned;
  stuck_ = false;
  LOG(INFO) << "Answering " << owned.size() << " partitions of " << topic_;
  return absl::OkStatus();
}

bool Requests::OnRecord(uint32_t partition, const kafka::Record& record) {
  taken_.push_back(ParseRequest(record.value));
  positions_[static_cast<int32_t>(partition)] = {record.offset + 1, record.epoch};
  return taken_.size() < kMaxTaken;
}

void Requests::OnOutOfRange(uint32_t partition) { OnTruncated(partition, 0); }

void Requests::OnTruncated(uint32_t partition, int64_t end_offset) {
  LOG(WARNING) << "Partition " << partition << " of " << topic_ << " has lost records";
  positions_[static_cast<int32_t>(partition)] = {.next_offset = end_offset};
  stuck_ = true;
}

}  // namespace ride_matching
