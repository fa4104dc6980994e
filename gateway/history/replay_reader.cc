#include "gateway/history/replay_reader.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace tickgate::gateway {
namespace {

constexpr absl::Duration kFlushInterval = absl::Milliseconds(20);

}  // namespace

using dispatch::Partition;

absl::Status ReplayReader::Follow(const dispatch::Replay& replay,
                                  const dispatch::Partitions& skipped) {
  const absl::flat_hash_set<const Partition*> left_out(skipped.begin(), skipped.end());
  if (HistoryClient* client = replay.nibbles() ? &small_fetches_ : &large_fetches_;
      client != client_) {
    Rest();
    client_ = client;
  }
  const auto must_move = [&](const auto& entry) {
    const auto& [partition, range] = entry;
    if (left_out.contains(partition)) return false;
    const auto found = assigned_.find(partition);
    return found == assigned_.end() || found->second.next_offset != range.at.next_offset ||
           found->second.topic_id != range.topic_id;
  };
  if (client_->has_been_slow() && std::ranges::any_of(replay.ranges(), must_move)) Rest();
  UnassignIf([&](const Partition& partition) {
    return !replay.ranges().contains(&partition) || left_out.contains(&partition);
  });
  std::vector<kafka::Reader::Assignment> moves;
  for (const auto& entry : replay.ranges()) {
    if (!must_move(entry)) continue;
    const auto& [partition, range] = entry;
    assigned_[partition] = {range.at.next_offset, range.topic_id};
    if (partition->index >= by_tag_.size()) by_tag_.resize(partition->index + 1);
    by_tag_[partition->index] = partition;
    moves.push_back({.partition = KafkaName(*partition),
                     .from = range.at,
                     .tag = partition->index,
                     .topic_id = range.topic_id});
  }
  return client_->Assign(moves);
}

absl::Status ReplayReader::Read(dispatch::Replay& replay, const dispatch::Partitions& skipped,
                                absl::FunctionRef<bool()> should_yield) {
  denied_.clear();
  if (absl::Status status = Follow(replay, skipped); !status.ok()) {
    Rest();
    return status;
  }
  if (!holds_partitions()) return absl::OkStatus();
  replay_ = &replay;
  int64_t flushed_ns = MonotonicNs();
  do {
    int64_t now_ns = 0;
    do {
      client_->Poll(*this);
      now_ns = MonotonicNs();
    } while (!flush_ && !replay.done() && absl::Nanoseconds(now_ns - flushed_ns) < kFlushInterval);
    flush_ = false;
    flushed_ns = now_ns;
    replay.Flush(now_ns);
    for (const Failure& failure : failures_) replay.OnUnreadable(*failure.partition, failure.ended);
    UnassignIf([&](const Partition& partition) {
      const dispatch::Replay::Range& range = replay.ranges().at(&partition);
      return !failures_.empty() || range.at.next_offset >= range.to ||
             std::ranges::count(denied_, &partition) > 0;
    });
    failures_.clear();
  } while (!replay.done() && holds_partitions() && !should_yield());
  for (auto& [partition, assigned] : assigned_) {
    assigned.next_offset = replay.ranges().at(partition).at.next_offset;
  }
  return absl::OkStatus();
}

void ReplayReader::Rest() {
  if (client_->has_been_slow()) client_->Close();
  UnassignIf([](const Partition&) { return true; });
}

dispatch::Partitions ReplayReader::unfinished() const {
  dispatch::Partitions partitions;
  for (const auto& [partition, assigned] : assigned_) partitions.push_back(partition);
  return partitions;
}

void ReplayReader::UnassignIf(absl::FunctionRef<bool(const Partition&)> finished) {
  std::vector<kafka::TopicPartition> names;
  absl::erase_if(assigned_, [&](const auto& entry) {
    if (!finished(*entry.first)) return false;
    names.push_back(KafkaName(*entry.first));
    return true;
  });
  client_->Unassign(names);
}

bool ReplayReader::OnRecord(uint32_t tag, const kafka::Record& record) {
  client_->Heard();
  flush_ |= !replay_->OnRecord(*by_tag_[tag], record);
  return !flush_;
}

void ReplayReader::OnEnd(uint32_t tag, int64_t next_offset) {
  client_->Heard();
  replay_->OnEnd(*by_tag_[tag], next_offset);
}

void ReplayReader::OnOutOfRange(uint32_t tag) {
  flush_ = true;
  failures_.push_back({by_tag_[tag], {.detail = "the position is not in " + by_tag_[tag]->key}});
}

void ReplayReader::OnTruncated(uint32_t tag, int64_t end_offset) {
  flush_ = true;
  failures_.push_back(
      {by_tag_[tag],
       {.reason = dispatch::event::Ended::kTruncated, .truncated = {by_tag_[tag], {end_offset}}}});
}

void ReplayReader::OnDenied(uint32_t tag) {
  flush_ = true;
  denied_.push_back(by_tag_[tag]);
}

}  // namespace tickgate::gateway
