#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dispatch/lanes/backlog.h"
#include "dispatch/sources/feeders.h"
#include "dispatch/streams/source.h"

namespace tickgate::dispatch {

// Work that needs records of the past. It takes a step on a feeder, lists its holes, and hands
// itself to Feeders::past, which fills some of them and has it take the next step. One thread has
// it at a time.
class Errand : public Matcher, public std::enable_shared_from_this<Errand> {
 public:
  virtual ~Errand() = default;

  // Hands it to a feeder.
  void Continue(int64_t delay_ns = 0);

  // For whoever fills its holes.

  // A hole is closed once its position has reached `to`. Either side may lower that.
  std::span<Hole> holes() { return holes_; }
  const StreamPosition& at(const Hole& hole) const { return positions_[hole.index]; }
  bool IsOpen(const Hole& hole) const { return at(hole).position.next_offset < hole.to; }
  // Forgets the closed holes.
  void Prune();

  // Records that it selects, from its positions on. They may reach past a hole.
  virtual void OnRecords(Delivery& delivery, Entries entries) = 0;
  // It has had all of the hole before `position`. Unless `began_by_ns` is zero, the first records
  // of those offsets, whether selected or not, are no later than that.
  virtual void OnPassed(const Hole& hole, kafka::Position position, int64_t began_by_ns);
  // After some of those calls. Returns false if it wants no more until it has been continued.
  virtual bool OnScanned(int64_t records, int64_t now_ns) = 0;
  // Ends it.
  virtual void Fail(event::Ended ended) = 0;
  // Thread-safe.
  virtual bool ended() const = 0;

  // About how many bytes of records it can use of the hole at once.
  virtual int64_t Appetite(const Hole& hole) const = 0;
  // Whether it takes many partitions a little at a time, so that reading ahead is wasted.
  virtual bool nibbles() const { return false; }
  // Whether it can do without a record whose row has a later one in the hole.
  virtual bool latest_only() const { return false; }

 protected:
  Errand(std::shared_ptr<const Selection> selection, std::vector<StreamPosition> positions,
         const Feeders& feeders, Resources& resources)
      : Matcher(std::move(selection)),
        positions_(std::move(positions)),
        resources_(resources),
        feeders_(feeders) {}

  virtual void Step() = 0;
  // Its steps are no longer small jobs.
  void BeLarge() { steps_ = kStepsWhileSmall; }
  void ReadHoles() { feeders_.past(shared_from_this()); }
  // Says when it is time to tell the client how far it is, which is about once a second.
  std::optional<event::Behind> Progress(int64_t records, int64_t now_ns);

  std::vector<StreamPosition> positions_;
  std::vector<Hole> holes_;
  Resources& resources_;

 private:
  static constexpr int kStepsWhileSmall = 8;

  const Feeders& feeders_;
  int steps_ = 0;
  int64_t scanned_ = 0;
  int64_t reported_ns_ = 0;
};

}  // namespace tickgate::dispatch
