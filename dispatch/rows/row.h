// Rows, and a partition's rows as they are checkpointed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/resources.h"
#include "dispatch/topics/catalog.h"
#include "kafka/record.h"
#include "market/encoder.h"
#include "market/occ.h"

namespace tickgate::dispatch {

// The latest record of a symbol, or of one contract of an option root. It may be a tombstone. Its
// owner writes to it only until it has shared it.
class Row {
 public:
  Row(const kafka::Record& record, const market::Contract* contract) { Assign(record, contract); }
  ~Row() {
    if (Budget* budget = retired_to_) budget->Add(-memory_bytes());
  }

  void Assign(const kafka::Record& record, const market::Contract* contract) {
    offset_ = record.offset;
    time_ns_ = record.time_ns;
    epoch_ = record.epoch;
    tombstone_ = record.tombstone ? 1 : 0;
    has_contract_ = contract != nullptr ? 1 : 0;
    key_bytes_ = static_cast<uint32_t>(record.key.size());
    value_bytes_ = static_cast<uint32_t>(record.value.size());
    const size_t needed = key_at() + key_bytes_ + value_bytes_;
    if (bytes_ == nullptr || needed > capacity_ || (needed * 4) + kGranule < capacity_) {
      // The allocator would round up as far, and a slightly longer record then fits in place.
      capacity_ = static_cast<uint32_t>(((needed + 7) / kGranule * kGranule) + 8);
      bytes_ = std::make_unique_for_overwrite<Bytes>(capacity_);
    }
    if (contract != nullptr) new (bytes_.get()) market::Contract(*contract);
    record.key.copy(bytes_.get() + key_at(), key_bytes_);
    record.value.copy(bytes_.get() + key_at() + key_bytes_, value_bytes_);
  }

  void Share() {
    static std::atomic<uint64_t> last_id = 0;
    if (id_ == 0) id_ = last_id.fetch_add(1, std::memory_order_relaxed) + 1;
  }
  // Zero until it is shared, and then that of no other row.
  uint64_t id() const { return id_; }
  // It is no longer a partition's latest, so it is charged to `budget` for as long as it lives on.
  void Retire(Budget& budget) {
    budget.Add(memory_bytes());
    retired_to_.store(&budget, std::memory_order_relaxed);
  }
  bool retired() const { return retired_to_.load(std::memory_order_relaxed) != nullptr; }

  // Views this row. The value has no padding.
  kafka::Record record() const {
    const char* const key = bytes_.get() + key_at();
    return {.offset = offset_,
            .time_ns = time_ns_,
            .epoch = epoch_,
            .tombstone = tombstone(),
            .key = {key, key_bytes_},
            .value = {key + key_bytes_, value_bytes_}};
  }
  const market::Contract* contract() const {
    return has_contract_ != 0 ? reinterpret_cast<const market::Contract*>(bytes_.get()) : nullptr;
  }
  // The record as decoding takes it, with a copy of the payload in `padded`.
  market::Input input(const Partition& partition, std::string& padded) const {
    const kafka::Record view = record();
    padded.assign(view.value).append(market::kPayloadPadding, ' ');
    return {.partition = partition.number,
            .epoch = epoch_,
            .offset = offset_,
            .time_ns = time_ns_,
            .tombstone = view.tombstone,
            .key = view.key,
            .payload = {padded.data(), value_bytes_},
            .route = market::RouteByKey(partition.topic->kind(), view.key),
            .contract = contract()};
  }
  int64_t offset() const { return offset_; }
  int32_t epoch() const { return epoch_; }
  int64_t time_ns() const { return time_ns_; }
  bool tombstone() const { return tombstone_ != 0; }
  // With an estimate of what the allocator and its partition's tables spend on it.
  int64_t memory_bytes() const { return int64_t{sizeof(Row)} + capacity_ + 200; }

 private:
  using Bytes = char[];  // NOLINT(*-c-arrays): a vector would take 12 bytes more in every row.
  static constexpr size_t kGranule = 16;

  size_t key_at() const { return has_contract_ != 0 ? sizeof(market::Contract) : 0; }

  uint64_t id_ = 0;
  std::atomic<Budget*> retired_to_ = nullptr;
  int64_t offset_ = 0;
  int64_t time_ns_ = 0;
  int32_t epoch_ = kafka::kNoEpoch;
  uint32_t key_bytes_ : 30 = 0;
  uint32_t tombstone_ : 1 = 0;
  uint32_t has_contract_ : 1 = 0;
  uint32_t value_bytes_ = 0;
  uint32_t capacity_ = 0;
  std::unique_ptr<Bytes> bytes_;  // The contract if it has one, the key and the value.
};

using RowRef = std::shared_ptr<const Row>;

// A partition's rows as of one position. A row is named by its contract if it has one, and
// otherwise by its key.
struct PartitionImage {
  kafka::TopicPartition partition;
  std::string topic_id;
  kafka::Position position;
  int64_t complete_since_ns = 0;
  bool evicted = false;
  // If set, `rows` is all of them. Otherwise it is those written since the last image, and none has
  // been removed.
  bool whole = true;
  std::vector<RowRef> rows;
};

}  // namespace tickgate::dispatch
