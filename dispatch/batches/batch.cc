#include "dispatch/batches/batch.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace tickgate::dispatch {

uint32_t HashSymbol(std::string_view symbol) { return static_cast<uint32_t>(absl::HashOf(symbol)); }

int64_t Batch::memory_bytes() const {
  return static_cast<int64_t>(
      sizeof(Batch) + bytes_.capacity() + (entries_.capacity() * sizeof(Entry)) +
      (spans_.capacity() * sizeof(Span)) + (contracts_.capacity() * sizeof(contracts_[0])));
}

market::Input Batch::input(uint32_t i) const {
  const Entry& entry = entries_[i];
  const kafka::Record view = record(entry);
  return {.partition = entry.partition->number,
          .epoch = entry.epoch,
          .offset = entry.offset,
          .time_ns = entry.time_ns,
          .tombstone = entry.tombstone,
          .key = view.key,
          .payload = view.value,
          .route = {symbol(entry), entry.key_faults},
          .contract = contract(i)};
}

void Batch::FindContract(uint32_t i, market::Encoder& encoder) {
  const Topic& topic = *entries_[i].partition->topic;
  if (!topic.has_contracts()) return;
  const kafka::Record view = record(entries_[i]);
  contracts_[i] = encoder.FindContract(topic.schema, view.key, view.value);
}

Batch::Span& BatchBuilder::SpanOf(const Partition& partition, int64_t offset) {
  if (partition.index >= span_of_.size()) span_of_.resize(partition.index + 1);
  uint32_t& at = span_of_[partition.index];
  if (at >= open_.spans_.size() || open_.spans_[at].partition != &partition) {
    at = static_cast<uint32_t>(open_.spans_.size());
    open_.spans_.push_back({.partition = &partition, .first_offset = offset});
  }
  return open_.spans_[at];
}

void BatchBuilder::Add(const Partition& partition, const kafka::Record& record) {
  const market::Route route = market::RouteByKey(partition.topic->kind(), record.key);
  open_.entries_.push_back({.partition = &partition,
                            .offset = record.offset,
                            .time_ns = record.time_ns,
                            .epoch = record.epoch,
                            .start = static_cast<uint32_t>(open_.bytes_.size()),
                            .key_bytes = static_cast<uint32_t>(record.key.size()),
                            .value_bytes = static_cast<uint32_t>(record.value.size()),
                            .hash = HashSymbol(route.symbol),
                            .symbol_bytes = static_cast<uint16_t>(route.symbol.size()),
                            .key_faults = route.faults,
                            .tombstone = record.tombstone});
  open_.bytes_.append(record.key).append(record.value);
  open_.min_time_ns_ = std::min(open_.min_time_ns_, record.time_ns);
  has_contracts_ |= partition.topic->has_contracts();

  Batch::Span& span = SpanOf(partition, record.offset);
  span.end = {record.offset + 1, record.epoch};
  if (span.records == 0) span.first_time_ns = record.time_ns;
  span.last_time_ns = record.time_ns;
  ++span.records;
}

void BatchBuilder::Pass(const Partition& partition, kafka::Position position) {
  SpanOf(partition, position.next_offset).end = position;
}

std::shared_ptr<Batch> BatchBuilder::Finish(int64_t polled_ns) {
  // A copy, because the ring keeps the batch and should hold no spare capacity.
  open_.full_ = full();
  open_.bytes_.append(market::kPayloadPadding, ' ');
  auto batch = std::make_shared<Batch>(open_);
  batch->polled_ns_ = polled_ns;
  if (has_contracts_) batch->contracts_.resize(batch->entries_.size());

  open_.bytes_.clear();
  if (open_.bytes_.capacity() > 4 * max_bytes_) open_.bytes_.shrink_to_fit();
  open_.entries_.clear();
  open_.spans_.clear();
  open_.min_time_ns_ = std::numeric_limits<int64_t>::max();
  has_contracts_ = false;
  return batch;
}

}  // namespace tickgate::dispatch
