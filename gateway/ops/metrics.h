#pragma once

#include <string>

#include "gateway/ops/process_usage.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// The Prometheus text exposition. No label holds a symbol or anything that a client chose.
std::string RenderMetrics(const v1::GetStatusResponse& status, const ProcessUsage& process);

}  // namespace tickgate::gateway
