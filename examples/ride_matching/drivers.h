// Where the drivers are, as keys of a store. Integers are big-endian, and ids are padded with
// zeros.
//
//   H3 cell (8), driver id (32)  ->  time (8), latitude (8), longitude (8)
//   zero (8), driver id (32)     ->  time (8), H3 cell (8), which is zero while unavailable
//
// The second kind finds the cell that a driver leaves, and tells an old report from a new one.
#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "examples/ride_matching/messages.h"
#include "kafka/record.h"
#include "state/store.h"

namespace ride_matching {

inline constexpr std::string_view kStoreLabel = "drivers of the ride-matching example, version 1";

// Applies one record of driver-locations. A bad one is logged and skipped.
absl::Status ApplyLocation(const tickgate::kafka::Record& record,
                           tickgate::state::Store::Batch& batch);

// The nearest driver in the rider's cell and the cells around it, of those who have reported since
// `heard_since`. Of two equally near, the one with the lower id.
absl::StatusOr<std::optional<Match>> FindNearest(tickgate::state::Store::View& drivers, Point rider,
                                                 absl::Time heard_since);

}  // namespace ride_matching
