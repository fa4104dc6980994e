#include "gateway/history/range_reader.h"

#include <algorithm>
#include <utility>

namespace tickgate::gateway {
namespace {

constexpr int64_t kPatienceNs = 5 * kSecond;

}  // namespace

void RangeReader::Read(std::span<const Range> ranges,
                       absl::FunctionRef<bool(const dispatch::Batch&)> take) {
  std::vector<kafka::Reader::Assignment> assignments;
  for (const Range& range : ranges) {
    open_[range.partition->index] = &range;
    assignments.push_back(
        {KafkaName(*range.partition), {range.from}, range.partition->index, range.topic_id});
  }
  bool more = client_.Assign(assignments).ok();
  while (more && !open_.empty() && client_.silent_ns() < kPatienceNs) {
    client_.Poll(*this);
    client_.Unassign(std::exchange(finished_, {}));
    const std::shared_ptr<dispatch::Batch> batch = builder_.Finish(0);
    for (uint32_t i = 0; i < batch->entries().size(); ++i) batch->FindContract(i, encoder_);
    more = take(*batch);
  }
  while (!open_.empty()) Finish(open_.begin()->first);
  client_.Unassign(std::exchange(finished_, {}));
  if (client_.has_been_slow()) client_.Close();
}

bool RangeReader::OnRecord(uint32_t tag, const kafka::Record& record) {
  const auto found = open_.find(tag);
  if (found == open_.end()) return false;
  const Range& range = *found->second;
  client_.Heard();
  if (record.offset < range.to) builder_.Add(*range.partition, record);
  if (record.offset + 1 < range.to) return !builder_.full();
  OnEnd(tag, range.to);
  return false;
}

void RangeReader::OnEnd(uint32_t tag, int64_t next_offset) {
  const auto found = open_.find(tag);
  if (found == open_.end()) return;
  const Range& range = *found->second;
  client_.Heard();
  builder_.Pass(*range.partition, {std::min(next_offset, range.to)});
  Finish(tag);
}

void RangeReader::Finish(uint32_t tag) {
  if (const auto range = open_.extract(tag))
    finished_.push_back(KafkaName(*range.mapped()->partition));
}

}  // namespace tickgate::gateway
