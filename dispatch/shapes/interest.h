#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "dispatch/batches/batch.h"
#include "dispatch/shapes/selection.h"

namespace tickgate::dispatch {

// Tells shards in which shapes a record is probably wanted. It is only a hint: a wrong yes wastes
// an encoding, and after a wrong no the record is encoded when it is released. Thread-safe.
class Interest {
 public:
  // The symbols that are wanted in one shape, as counters that are read without a lock.
  class InShape {
   public:
    explicit InShape(const Shape& shape) : shape_(shape) {}

    const Shape& shape() const { return shape_; }
    bool Wants(const Batch::Entry& entry) const {
      const Topic& topic = *entry.partition->topic;
      return topics_[topic.index % topics_.size()].load(std::memory_order_relaxed) > 0 ||
             symbols_[Slot(topic, entry.hash)].load(std::memory_order_relaxed) > 0;
    }

   private:
    friend class Interest;
    size_t Slot(const Topic& topic, uint32_t hash) const {
      return (hash + topic.index) % symbols_.size();
    }

    const Shape shape_;
    int32_t selections_ = 0;  // Under the Interest's mutex.
    std::array<std::atomic<int32_t>, 256> topics_{};
    std::array<std::atomic<int32_t>, size_t{1} << 16> symbols_{};
  };
  using Shapes = std::vector<std::shared_ptr<InShape>>;

  // `delta` is 1 when a selection arrives and -1 when it leaves.
  void Change(const Selection& selection, std::span<const Topic* const> topics, int32_t delta);
  // Those that someone wants now.
  std::shared_ptr<const Shapes> shapes() const {
    const MutexLock lock(mutex_);
    return shapes_;
  }

 private:
  mutable Mutex mutex_;
  std::shared_ptr<const Shapes> shapes_ ABSL_GUARDED_BY(mutex_) = std::make_shared<Shapes>();
};

}  // namespace tickgate::dispatch
