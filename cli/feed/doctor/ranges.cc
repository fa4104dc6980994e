#include "cli/feed/doctor/ranges.h"

#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "cli/feed/cluster.h"

namespace tickgate::cli::doctor {
namespace {

// A range's tag is its index.
class RangeSink final : public kafka::Reader::Sink {
 public:
  RangeSink(std::span<Range> ranges, OnRangeRecord on_record)
      : ranges_(ranges), on_record_(on_record) {}

  bool OnRecord(uint32_t tag, const kafka::Record& record) override {
    if (record.offset < ranges_[tag].end) on_record_(tag, record);
    OnEnd(tag, record.offset + 1);
    return finished.empty();
  }
  void OnEnd(uint32_t tag, int64_t next_offset) override {
    Range& range = ranges_[tag];
    if (range.done()) return;
    range.next = next_offset;
    last_progress = absl::Now();
    if (range.done()) finished.push_back(range.partition);
  }
  // Retention has taken the range since it was chosen, so there is nothing to sample.
  void OnOutOfRange(uint32_t tag) override { OnEnd(tag, ranges_[tag].end); }
  void OnTruncated(uint32_t tag, int64_t /*end_offset*/) override { OnOutOfRange(tag); }

  std::vector<kafka::TopicPartition> finished;
  absl::Time last_progress = absl::Now();

 private:
  std::span<Range> ranges_;
  OnRangeRecord on_record_;
};

}  // namespace

absl::Status ReadRanges(kafka::Reader& reader, std::span<Range> ranges, OnRangeRecord on_record) {
  std::vector<kafka::Reader::Assignment> assignments;
  for (uint32_t tag = 0; tag < ranges.size(); ++tag) {
    const Range& range = ranges[tag];
    if (range.next < range.end) assignments.push_back({range.partition, {range.next}, tag});
  }
  absl::Status status = reader.Assign(assignments);
  RangeSink sink(ranges, on_record);
  for (size_t left = assignments.size();
       status.ok() && left > 0 && absl::Now() < sink.last_progress + kRequestTimeout;) {
    reader.Poll(absl::Milliseconds(200), sink);
    if (sink.finished.empty()) continue;
    left -= sink.finished.size();
    reader.Unassign(std::exchange(sink.finished, {}));
  }
  for (const Range& range : ranges) {
    if (!range.done()) reader.Unassign({&range.partition, 1});
  }
  return status;
}

}  // namespace tickgate::cli::doctor
