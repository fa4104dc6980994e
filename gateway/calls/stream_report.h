// The open streams, as the status shows them.
#pragma once

#include <cstdint>
#include <vector>

#include "gateway/calls/call.h"
#include "gateway/planning/planner.h"

namespace tickgate::gateway {

struct OpenStream {
  int64_t id = 0;
  int64_t start_time_ns = 0;
  Call* call = nullptr;
  const Planner* planner = nullptr;
};

// Counts them all, and lists the worst.
void ReportStreams(const std::vector<OpenStream>& streams, const Backend& backend,
                   v1::GetStatusResponse& status);

}  // namespace tickgate::gateway
