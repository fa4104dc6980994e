// A stream's place in Kafka as a string, the same as the Python client's. It stands for four fields
// of a request: resume, start_time, snapshot and depth.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::client {

// Whether a gateway would go on from `cursor`, rather than start afresh.
inline bool HasPlace(const v1::Cursor& cursor) {
  return !cursor.positions().empty() || cursor.as_of_ns() != 0;
}

std::string SaveCursor(const v1::SubscribeRequest& request);

// Leaves `request` as it is if `text` is empty or is refused.
absl::Status LoadCursor(std::string_view text, v1::SubscribeRequest& request);

}  // namespace tickgate::client
