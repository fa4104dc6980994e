// Matching records to those who want them. Live batches, the ring and replays all go through it.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "dispatch/batch.h"
#include "dispatch/chunk.h"
#include "dispatch/encodings.h"
#include "dispatch/selection.h"

namespace tickgate::dispatch {

class LocalSource;

// A selection on some partitions, each from an offset on. It belongs to one Fanout at a time.
class Subscriber {
 public:
  Subscriber(const Selection& selection, LocalSource& source)
      : selection_(selection), source_(source) {}

  // A partition is added before the subscriber joins a Fanout; its offset may be raised later.
  void SetFrom(const Partition& partition, int64_t offset);
  bool Has(const Partition& partition) const { return From(partition) != kNever; }

  const Selection& selection() const { return selection_; }
  LocalSource& source() const { return source_; }
  std::span<const Topic* const> topics() const { return topics_; }

 private:
  friend class Fanout;
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  int64_t From(const Partition& partition) const {
    return partition.index < from_.size() ? from_[partition.index] : kNever;
  }

  const Selection& selection_;
  LocalSource& source_;
  std::vector<int64_t> from_;  // By partition index.
  std::vector<const Topic*> topics_;
  std::vector<uint32_t> matched_;  // Of the batch being delivered.
};

// The entries of a batch that one or more subscribers get, in one format.
class Delivery {
 public:
  Delivery(const Batch& batch, Encodings& encodings, market::Encoder& encoder,
           std::span<const uint32_t> entries, Format format)
      : batch_(batch),
        encodings_(encodings),
        encoder_(encoder),
        entries_(entries),
        format_(format) {}

  const Batch& batch() const { return batch_; }
  std::span<const uint32_t> entries() const { return entries_; }
  // Valid until the next call.
  std::string_view Update(uint32_t i) { return encodings_.Get(i, format_, encoder_); }
  // Packed by the first caller, and shared by the rest.
  const Chunks& Packed(Budget& budget, int64_t polled_ns);

 private:
  const Batch& batch_;
  Encodings& encodings_;
  market::Encoder& encoder_;
  const std::span<const uint32_t> entries_;
  const Format format_;
  Chunks packed_;
};

// An index of subscribers. Not thread-safe.
class Fanout {
 public:
  using Receiver = absl::FunctionRef<void(Subscriber&, Delivery&)>;

  void Add(Subscriber& subscriber);
  void Remove(Subscriber& subscriber);

  // False only if no subscriber wants the symbol.
  bool MayWant(std::string_view symbol) const {
    return all_count_ > 0 || !by_prefix_.empty() || by_symbol_.contains(symbol);
  }
  // Calls `receiver`, which must not change the index, for each subscriber that has a match.
  void Deliver(const Batch& batch, Encodings& encodings, market::Encoder& encoder,
               Receiver receiver);

 private:
  using List = std::vector<Subscriber*>;

  void DeliverTopic(const Topic& topic, const Batch& batch, Encodings& encodings,
                    market::Encoder& encoder, Receiver receiver);
  void MatchSymbols(const Batch& batch);
  void Match(const List& subscribers, const Batch& batch, uint32_t i);

  absl::flat_hash_map<std::string, List> by_symbol_;
  absl::flat_hash_map<std::string, List> by_prefix_;
  std::map<size_t, int> prefix_lengths_;  // To how many subscriptions have it.
  std::vector<List> all_by_topic_;        // By topic index.
  int all_count_ = 0;

  // Scratch.
  List touched_;
  List choosy_;
  std::vector<const Topic*> batch_topics_;
  std::vector<uint32_t> topic_entries_;
};

}  // namespace tickgate::dispatch
