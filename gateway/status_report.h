// The parts of a gateway's status that come from its ingest.
#pragma once

#include <span>

#include "dispatch/lanes/shards.h"
#include "gateway/ingest/lag.h"
#include "gateway/planning/backend.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

void ReportTopics(const Backend& backend, const LagMeter& lag, v1::GetStatusResponse& status);
void ReportProblems(const Backend& backend, v1::GetStatusResponse& status);
// `stats` is by lane.
void ReportLanes(dispatch::Lanes& lanes, std::span<const dispatch::Shards::Stats> stats,
                 v1::GetStatusResponse& status);
void ReportResources(const dispatch::Resources& resources, v1::Totals& totals);

}  // namespace tickgate::gateway
