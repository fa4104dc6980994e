#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kafka/producer.h"
#include "market/simulator/simulator.h"

namespace tickgate::cli {

// Produces the simulator's records to the standard topics as they fall due, after its history if
// `backfill`. Calls `go_on` between steps, which are a few milliseconds apart, and returns once
// that is false or a record has failed. The caller flushes.
// The feed begins `head_start` ago, and sends that much before it first calls `go_on`.
absl::Status RunSimulatedFeed(const market::SimulatorOptions& options, bool backfill,
                              absl::Duration head_start, kafka::Producer& producer,
                              absl::FunctionRef<bool()> go_on);

}  // namespace tickgate::cli
