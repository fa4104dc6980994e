// The simulator's source of chance.
#pragma once

#include <cstdint>
#include <random>

namespace tickgate::market::simulator {

// Not Abseil's generators, which are salted so that a seed does not repeat between processes.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // In [0, 1).
  double Uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double Normal() { return normal_(engine_); }
  // From `low` to `high`, both included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

}  // namespace tickgate::market::simulator
