#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace tickgate::bench {

// Counts values in buckets that are at most 1/128 of their value wide.
class Histogram {
 public:
  // A negative value counts as zero.
  void Add(int64_t value) {
    const auto bits = static_cast<uint64_t>(std::max<int64_t>(value, 0));
    const int shift = std::max(0, static_cast<int>(std::bit_width(bits)) - 8);
    ++counts_[(shift * kSteps) + (bits >> shift)];
    ++total_;
  }

  int64_t total() const { return total_; }

  // The upper bound of the bucket that holds the quantile, or zero if nothing was added.
  int64_t Quantile(double share) const {
    auto left = static_cast<int64_t>(std::ceil(share * static_cast<double>(total_)));
    size_t bucket = 0;
    for (; left > counts_[bucket]; ++bucket) left -= counts_[bucket];
    const size_t shift = std::max<size_t>(bucket / kSteps, 1) - 1;
    return static_cast<int64_t>(((bucket - (shift * kSteps) + 1) << shift) - 1);
  }

 private:
  static constexpr size_t kSteps = 128;

  std::array<int64_t, 57 * kSteps> counts_{};
  int64_t total_ = 0;
};

}  // namespace tickgate::bench
