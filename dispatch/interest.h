#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "dispatch/batch.h"
#include "dispatch/selection.h"

namespace tickgate::dispatch {

// Tells shards, without a lock, which formats a record is probably wanted in. It is only a hint: a
// wrong yes wastes an encoding, and after a wrong no the record is encoded when it is released.
class Interest {
 public:
  // `delta` is 1 when a selection arrives and -1 when it leaves.
  void Change(const Selection& selection, std::span<const Topic* const> topics, int32_t delta) {
    Counts& counts = counts_[static_cast<size_t>(selection.format)];
    for (const Topic* topic : topics) {
      if (!selection.symbols.prefixes().empty()) {
        counts.topics[topic->index % kTopicSlots] += delta;
        continue;
      }
      for (const std::string& symbol : selection.symbols.symbols()) {
        counts.symbols[Slot(*topic, HashSymbol(symbol))] += delta;
      }
    }
    counts.selections += delta;
  }

  bool Wants(const Batch::Entry& entry, Format format) const {
    const Counts& counts = counts_[static_cast<size_t>(format)];
    const Topic& topic = *entry.partition->topic;
    return Positive(counts.selections) && (Positive(counts.topics[topic.index % kTopicSlots]) ||
                                           Positive(counts.symbols[Slot(topic, entry.hash)]));
  }
  bool any_typed() const { return Positive(counts_[0].selections); }

 private:
  static constexpr size_t kTopicSlots = 256;
  static constexpr size_t kSymbolSlots = size_t{1} << 17;

  struct Counts {
    std::atomic<int32_t> selections = 0;
    std::array<std::atomic<int32_t>, kTopicSlots> topics{};
    std::vector<std::atomic<int32_t>> symbols = std::vector<std::atomic<int32_t>>(kSymbolSlots);
  };

  static size_t Slot(const Topic& topic, uint32_t hash) {
    return (hash + topic.index) % kSymbolSlots;
  }
  static bool Positive(const std::atomic<int32_t>& count) {
    return count.load(std::memory_order_relaxed) > 0;
  }

  std::array<Counts, kFormatCount> counts_;
};

}  // namespace tickgate::dispatch
