#pragma once

#include <string>

#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli {

// The status as tables for a terminal. Rates are over the time since `before`.
std::string StatusReport(const v1::GetStatusResponse& before, const v1::GetStatusResponse& now);

}  // namespace tickgate::cli
