#pragma once

#include <cstdint>
#include <vector>

namespace tickgate::dispatch {

// How far into a partition the records of each stretch of time reach, among those that a lane has
// read. Kafka finds only the first record of a time, which in a disorderly log says nothing of the
// last. It stays small by making its stretches longer. Not thread-safe.
class TimeIndex {
 public:
  // Offsets past which no record of a window has been seen. They may be too high, never too low.
  struct Reach {
    int64_t any = 0;
    int64_t misplaced = 0;  // Of those that came after a record more than the skew later.
  };

  explicit TimeIndex(int64_t skew_ns) : skew_ns_(skew_ns) {}

  // In offset order. The time is not negative.
  void Observe(int64_t offset, int64_t time_ns) {
    if (last_ >= stretches_.size() || stretches_[last_].first_ns >> shift_ != time_ns >> shift_) {
      Seek(time_ns);
    }
    Stretch& stretch = stretches_[last_];
    if (time_ns < stretch.first_ns) stretch.first_ns = time_ns;
    if (time_ns > latest_ns_) latest_ns_ = time_ns;
    if (offset < stretch.first_offset) stretch.first_offset = offset;
    stretch.reach.any = offset + 1;
    if (latest_ns_ - time_ns > step_back_ns_) step_back_ns_ = latest_ns_ - time_ns;
    if (latest_ns_ - time_ns > skew_ns_) stretch.reach.misplaced = offset + 1;
  }

  Reach Find(int64_t start_ns, int64_t end_ns) const;
  // No record up to this offset is later. Zero if there is none.
  int64_t LatestUpTo(int64_t offset) const;
  // The most that a record's time has been before that of an earlier one.
  int64_t step_back_ns() const { return step_back_ns_; }

 private:
  struct Stretch {
    int64_t first_ns;
    int64_t first_offset = INT64_MAX;
    Reach reach;
  };

  // Makes `last_` the stretch of this time.
  void Seek(int64_t time_ns);
  void Coarsen();

  const int64_t skew_ns_;
  int shift_ = 36;                  // A stretch is 2^shift nanoseconds: at first about a minute.
  std::vector<Stretch> stretches_;  // By time.
  size_t last_ = 0;
  int64_t latest_ns_ = 0;
  int64_t step_back_ns_ = 0;
};

}  // namespace tickgate::dispatch
