// Records as they travel through the gateway: copied out of Kafka's buffers, many at a time.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/topics/catalog.h"
#include "kafka/record.h"
#include "market/encoder.h"

namespace tickgate::dispatch {

// Records in the order in which they were polled. Immutable once its contracts are found.
class Batch {
 public:
  struct Entry {
    const Partition* partition;
    int64_t offset;
    int64_t time_ns;
    int32_t epoch;
    uint32_t start;  // Of the key, which the value follows.
    uint32_t key_bytes;
    uint32_t value_bytes;
    uint32_t hash;  // Of the symbol.
    uint16_t symbol_bytes;
    market::Faults key_faults;
    bool tombstone;
  };

  // What the batch covers of one partition. It may hold no record, only a position.
  struct Span {
    const Partition* partition;
    int64_t first_offset;
    kafka::Position end;
    int64_t records = 0;
    int64_t first_time_ns = 0;
    int64_t last_time_ns = 0;
  };

  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<Span>& spans() const { return spans_; }
  int64_t polled_ns() const { return polled_ns_; }
  int64_t min_time_ns() const { return min_time_ns_; }
  bool has_contracts() const { return !contracts_.empty(); }
  // It was cut at the size limit, so more records are probably waiting.
  bool full() const { return full_; }
  int64_t memory_bytes() const;

  std::string_view symbol(const Entry& entry) const {
    return {bytes_.data() + entry.start, entry.symbol_bytes};
  }
  kafka::Record record(const Entry& entry) const {
    return {.offset = entry.offset,
            .time_ns = entry.time_ns,
            .epoch = entry.epoch,
            .tombstone = entry.tombstone,
            .key = {bytes_.data() + entry.start, entry.key_bytes},
            .value = {bytes_.data() + entry.start + entry.key_bytes, entry.value_bytes}};
  }
  const market::Contract* contract(uint32_t i) const {
    return has_contracts() && contracts_[i] ? &*contracts_[i] : nullptr;
  }
  market::Input input(uint32_t i) const;

  // Does nothing unless entry `i` is of an option topic. Threads may find different entries'.
  void FindContract(uint32_t i, market::Encoder& encoder);
  // For one that is, if its contract has been found before.
  void SetContract(uint32_t i, const market::Contract& contract) { contracts_[i] = contract; }

 private:
  friend class BatchBuilder;

  std::string bytes_;
  std::vector<Entry> entries_;
  std::vector<Span> spans_;
  std::vector<std::optional<market::Contract>> contracts_;  // By entry, or empty.
  bool full_ = false;
  int64_t polled_ns_ = 0;
  int64_t min_time_ns_ = std::numeric_limits<int64_t>::max();
};

using BatchRef = std::shared_ptr<const Batch>;

uint32_t HashSymbol(std::string_view symbol);

// One thread uses it.
class BatchBuilder {
 public:
  static constexpr size_t kDefaultBytes = size_t{256} << 10;

  explicit BatchBuilder(size_t max_bytes = kDefaultBytes) : max_bytes_(max_bytes) {}

  void Add(const Partition& partition, const kafka::Record& record);
  // Moves the partition's position on without a record.
  void Pass(const Partition& partition, kafka::Position position);

  bool empty() const { return open_.spans_.empty(); }
  bool full() const {
    return open_.bytes_.size() + (open_.entries_.size() * sizeof(Batch::Entry)) >= max_bytes_;
  }
  // `polled_ns` is when, on the monotonic clock, its first record was polled.
  std::shared_ptr<Batch> Finish(int64_t polled_ns);

 private:
  Batch::Span& SpanOf(const Partition& partition, int64_t offset);

  const size_t max_bytes_;
  Batch open_;
  bool has_contracts_ = false;
  std::vector<uint32_t> span_of_;  // By partition index; valid if that span agrees.
};

}  // namespace tickgate::dispatch
