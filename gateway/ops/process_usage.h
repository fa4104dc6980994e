#pragma once

#include <cstdint>

namespace tickgate::gateway {

// What this process takes of its machine. A figure that cannot be read is zero.
struct ProcessUsage {
  double cpu_seconds = 0;
  int64_t resident_bytes = 0;
  int64_t open_files = 0;
  int64_t max_open_files = 0;
};

ProcessUsage ReadProcessUsage();

}  // namespace tickgate::gateway
