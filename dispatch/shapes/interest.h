#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "dispatch/batches/batch.h"
#include "dispatch/shapes/selection.h"

namespace tickgate::dispatch {

// Tells shards with which bodies a record is probably wanted, from counters that are read without
// a lock. It is only a hint: a wrong yes wastes an encoding, and after a wrong no the record is
// encoded when it is released. Thread-safe.
class Interest {
 public:
  // `delta` is 1 when a selection arrives and -1 when it leaves.
  void Change(const Selection& selection, std::span<const Topic* const> topics, int32_t delta);

  bool Any(Body body) const { return Of(body).selections.load(std::memory_order_relaxed) > 0; }
  bool Wants(Body body, const Batch::Entry& entry) const {
    const Topic& topic = *entry.partition->topic;
    return Of(body).topics[topic.index % kTopics].load(std::memory_order_relaxed) > 0 ||
           Of(body).symbols[Slot(topic, entry.hash)].load(std::memory_order_relaxed) > 0;
  }

 private:
  static constexpr size_t kTopics = 256;
  static constexpr size_t kSymbols = size_t{1} << 16;

  struct Counters {
    std::atomic<int32_t> selections = 0;
    std::array<std::atomic<int32_t>, kTopics> topics{};
    std::array<std::atomic<int32_t>, kSymbols> symbols{};
  };

  static size_t Slot(const Topic& topic, uint32_t hash) { return (hash + topic.index) % kSymbols; }
  const Counters& Of(Body body) const { return by_body_[static_cast<size_t>(body)]; }

  std::vector<Counters> by_body_ = std::vector<Counters>(kBodies.size());
};

}  // namespace tickgate::dispatch
