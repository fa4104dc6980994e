#include "gateway/history/replay_reader.h"

#include <utility>

namespace tickgate::gateway {
namespace {

constexpr absl::Duration kFlushInterval = absl::Milliseconds(20);

}  // namespace

using dispatch::Partition;

absl::Status ReplayReader::Follow(const dispatch::Replay& replay) {
  if (reader_ == nullptr) {
    // A short long poll, or a turn would begin by waiting out the last one's.
    auto reader = make_reader_({.client_id = "tickgate-replay",
                                .prefetch_bytes = prefetch_bytes_,
                                .fetch_wait = absl::Milliseconds(10)});
    if (!reader.ok()) return reader.status();
    reader_ = std::move(*reader);
  }
  UnassignIf([&](const Partition& partition) { return !replay.ranges().contains(&partition); });
  std::vector<kafka::Reader::Assignment> moves;
  for (const auto& [partition, range] : replay.ranges()) {
    const auto [at, is_new] = assigned_.try_emplace(partition);
    if (!is_new && at->second.next_offset == range.at.next_offset &&
        at->second.topic_id == range.topic_id) {
      continue;
    }
    at->second = {range.at.next_offset, range.topic_id};
    if (partition->index >= by_tag_.size()) by_tag_.resize(partition->index + 1);
    by_tag_[partition->index] = partition;
    moves.push_back({.partition = KafkaName(*partition),
                     .from = range.at,
                     .tag = partition->index,
                     .topic_id = range.topic_id});
  }
  return moves.empty() ? absl::OkStatus() : reader_->Assign(moves);
}

absl::Status ReplayReader::Read(dispatch::Replay& replay, absl::FunctionRef<bool()> should_yield) {
  if (absl::Status status = Follow(replay); !status.ok()) {
    Rest();
    return status;
  }
  replay_ = &replay;
  int64_t flushed_ns = MonotonicNs();
  do {
    int64_t now_ns = 0;
    do {
      reader_->Poll(kFlushInterval, *this);
      now_ns = MonotonicNs();
    } while (!flush_ && !replay.done() && absl::Nanoseconds(now_ns - flushed_ns) < kFlushInterval);
    flush_ = false;
    flushed_ns = now_ns;
    replay.Flush(now_ns);
    for (const Failure& failure : failures_) replay.OnUnreadable(*failure.partition, failure.ended);
    UnassignIf([&](const Partition& partition) {
      const dispatch::Replay::Range& range = replay.ranges().at(&partition);
      return !failures_.empty() || range.at.next_offset >= range.to;
    });
    failures_.clear();
  } while (!replay.done() && !should_yield());
  for (auto& [partition, assigned] : assigned_) {
    assigned.next_offset = replay.ranges().at(partition).at.next_offset;
  }
  return absl::OkStatus();
}

void ReplayReader::Rest() {
  UnassignIf([](const Partition&) { return true; });
}

void ReplayReader::UnassignIf(absl::FunctionRef<bool(const Partition&)> finished) {
  std::vector<kafka::TopicPartition> names;
  absl::erase_if(assigned_, [&](const auto& entry) {
    if (!finished(*entry.first)) return false;
    names.push_back(KafkaName(*entry.first));
    return true;
  });
  if (!names.empty()) reader_->Unassign(names);
}

bool ReplayReader::OnRecord(uint32_t tag, const kafka::Record& record) {
  flush_ |= !replay_->OnRecord(*by_tag_[tag], record);
  return !flush_;
}

void ReplayReader::OnEnd(uint32_t tag, int64_t next_offset) {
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

}  // namespace tickgate::gateway
