// Rows, and a partition's rows as they are checkpointed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/resources.h"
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
    tombstone_ = record.tombstone;
    key_bytes_ = static_cast<uint32_t>(record.key.size());
    value_bytes_ = static_cast<uint32_t>(record.value.size());
    contract_ = contract != nullptr ? std::optional(*contract) : std::nullopt;
    const size_t needed = size_t{key_bytes_} + value_bytes_ + market::kPayloadPadding;
    if (needed > bytes_.size() || needed * 4 < bytes_.size()) {
      bytes_ = std::vector<char>(needed + kSlack);
    }
    record.key.copy(bytes_.data(), key_bytes_);
    record.value.copy(bytes_.data() + key_bytes_, value_bytes_);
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

  // Views this row, with the padding that decoding needs.
  kafka::Record record() const {
    return {.offset = offset_,
            .time_ns = time_ns_,
            .epoch = epoch_,
            .tombstone = tombstone_,
            .key = {bytes_.data(), key_bytes_},
            .value = {bytes_.data() + key_bytes_, value_bytes_}};
  }
  const market::Contract* contract() const { return contract_ ? &*contract_ : nullptr; }
  int64_t offset() const { return offset_; }
  int32_t epoch() const { return epoch_; }
  int64_t time_ns() const { return time_ns_; }
  bool tombstone() const { return tombstone_; }
  // With an estimate of what its partition's tables spend on it.
  int64_t memory_bytes() const { return static_cast<int64_t>(sizeof(Row) + bytes_.size()) + 160; }

 private:
  static constexpr size_t kSlack = 16;  // So that a slightly longer record fits in place.

  uint64_t id_ = 0;
  std::atomic<Budget*> retired_to_ = nullptr;
  int64_t offset_ = 0;
  int64_t time_ns_ = 0;
  int32_t epoch_ = kafka::kNoEpoch;
  uint32_t key_bytes_ = 0;
  uint32_t value_bytes_ = 0;
  bool tombstone_ = false;
  std::optional<market::Contract> contract_;
  std::vector<char> bytes_;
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
