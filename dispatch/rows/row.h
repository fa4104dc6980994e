// Rows, and a partition's rows as they are checkpointed.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/resources.h"
#include "dispatch/rows/ref.h"
#include "dispatch/topics/catalog.h"
#include "kafka/record.h"
#include "market/encoder.h"
#include "market/occ.h"

namespace tickgate::dispatch {

// The latest record of a symbol, or of one contract of an option root. It may be a tombstone. Its
// owner writes to it only until it has shared it. One allocation holds this object and, after it,
// the contract if it has one, the key and the value.
class Row final : public RefCounted {
 public:
  static Ref<Row> Make(const kafka::Record& record, const market::Contract* contract) {
    // The allocator would round up as far, and a slightly longer record then fits in place.
    const size_t capacity = ((BytesOf(record, contract) + 7) / kGranule * kGranule) + 8;
    Ref<Row> row(new (Capacity{capacity}) Row);
    row->Fill(record, contract, capacity);
    return row;
  }
  ~Row() {
    if (Budget* budget = retired_to_) budget->Add(-memory_bytes());
  }
  static void operator delete(void* row) { ::operator delete(row); }

  // Returns false, and changes nothing, if the row is shared or the record is too long or far too
  // short for it.
  bool Overwrite(const kafka::Record& record, const market::Contract* contract) {
    const size_t needed = BytesOf(record, contract);
    const size_t room = capacity();
    if (id_ != 0 || needed > room || (needed * 4) + kGranule < room || room - needed > kMaxSpare) {
      return false;
    }
    Fill(record, contract, room);
    return true;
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
    const char* const key = bytes() + key_at();
    return {.offset = offset_,
            .time_ns = time_ns_,
            .epoch = epoch_,
            .tombstone = tombstone(),
            .key = {key, key_bytes_},
            .value = {key + key_bytes_, value_bytes_}};
  }
  const market::Contract* contract() const {
    return has_contract_ != 0 ? reinterpret_cast<const market::Contract*>(bytes()) : nullptr;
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
  // With an estimate of the rest: the allocator's 8 bytes, its cell's 64, and 56 in its partition's
  // tables and its checkpoint's ledger.
  int64_t memory_bytes() const { return static_cast<int64_t>(sizeof(Row) + capacity()) + 128; }

 private:
  enum class Capacity : size_t {};
  static constexpr size_t kGranule = 16;
  static constexpr int kSpareBits = 12;
  static constexpr size_t kMaxSpare = (size_t{1} << kSpareBits) - 1;

  Row() = default;
  static void* operator new(size_t size, Capacity capacity) {
    return ::operator new(size + static_cast<size_t>(capacity));
  }

  static size_t BytesOf(const kafka::Record& record, const market::Contract* contract) {
    return (contract != nullptr ? sizeof(*contract) : 0) + record.key.size() + record.value.size();
  }
  void Fill(const kafka::Record& record, const market::Contract* contract, size_t capacity) {
    offset_ = record.offset;
    time_ns_ = record.time_ns;
    epoch_ = record.epoch;
    tombstone_ = record.tombstone ? 1 : 0;
    has_contract_ = contract != nullptr ? 1 : 0;
    key_bytes_ = static_cast<uint32_t>(record.key.size());
    value_bytes_ = static_cast<uint32_t>(record.value.size());
    spare_bytes_ = capacity - BytesOf(record, contract);
    char* const out = reinterpret_cast<char*>(this + 1);
    if (contract != nullptr) new (out) market::Contract(*contract);
    record.key.copy(out + key_at(), key_bytes_);
    record.value.copy(out + key_at() + key_bytes_, value_bytes_);
  }
  const char* bytes() const { return reinterpret_cast<const char*>(this + 1); }
  size_t key_at() const { return has_contract_ != 0 ? sizeof(market::Contract) : 0; }
  size_t capacity() const { return key_at() + key_bytes_ + value_bytes_ + spare_bytes_; }

  int32_t epoch_ = kafka::kNoEpoch;
  uint64_t id_ : 64 - kSpareBits = 0;  // Enough for ten million a second for 14 years.
  uint64_t spare_bytes_ : kSpareBits = 0;
  std::atomic<Budget*> retired_to_ = nullptr;
  int64_t offset_ = 0;
  int64_t time_ns_ = 0;
  uint32_t key_bytes_ : 30 = 0;
  uint32_t tombstone_ : 1 = 0;
  uint32_t has_contract_ : 1 = 0;
  uint32_t value_bytes_ = 0;
};
static_assert(sizeof(Row) == 48);

using RowRef = Ref<const Row>;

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
