#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "dispatch/batches/batch.h"
#include "gateway/history/history_client.h"

namespace tickgate::gateway {

// Reads every record of some ranges from Kafka, for the history cache. One thread uses it.
class RangeReader final : private kafka::Reader::Sink {
 public:
  static constexpr int64_t kPrefetchBytes = int64_t{4} << 20;

  struct Range {
    const dispatch::Partition* partition = nullptr;
    std::string topic_id;
    int64_t from = 0;
    int64_t to = 0;
  };

  explicit RangeReader(const ReaderFactory& make_reader)
      : client_(make_reader, kPrefetchBytes, int64_t{64} << 10) {}

  // One range for each partition. It ends when `take` returns false, which is called several times
  // a second, with an empty batch if need be. It gives up on what Kafka refuses or is silent about.
  void Read(std::span<const Range> ranges, absl::FunctionRef<bool(const dispatch::Batch&)> take);

 private:
  bool OnRecord(uint32_t tag, const kafka::Record& record) override;
  void OnEnd(uint32_t tag, int64_t next_offset) override;
  void OnOutOfRange(uint32_t tag) override { Finish(tag); }
  void OnTruncated(uint32_t tag, int64_t /*end_offset*/) override { Finish(tag); }
  void OnDenied(uint32_t tag) override { Finish(tag); }
  void Finish(uint32_t tag);

  HistoryClient client_;
  dispatch::BatchBuilder builder_;
  market::Encoder encoder_;
  absl::flat_hash_map<uint32_t, const Range*> open_;  // By partition index, which is the tag.
  std::vector<kafka::TopicPartition> finished_;
};

}  // namespace tickgate::gateway
