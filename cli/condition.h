// A condition as it is typed after --where.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli {

// "size>=10000", "abs(delta) <= 0.3", "side=buy", "venue not in XNYS,'A, B'" or "ts_event>09:30". A
// value in quotes is text. Whether it suits the field's type is for the gateway to say.
absl::StatusOr<v1::Condition> ParseCondition(std::string_view text, absl::Time now,
                                             absl::TimeZone zone);

}  // namespace tickgate::cli
