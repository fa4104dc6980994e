// The JSON of the three topics.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace ride_matching {

inline constexpr size_t kDriverIdBytes = 32;

struct Point {
  double lat = 0;  // Degrees.
  double lng = 0;
};

struct Location {
  std::string driver_id;       // 1 to kDriverIdBytes bytes, none of them zero.
  std::optional<Point> point;  // Nothing if the driver is unavailable.
};

struct Request {
  std::optional<std::string> id;
  absl::StatusOr<Point> point;  // Or why the request is invalid.
};

struct Match {
  std::string driver_id;
  double distance_m = 0;
};

absl::StatusOr<Location> ParseLocation(std::string_view json);
Request ParseRequest(std::string_view json);
std::string FormatResult(const Request& request, const std::optional<Match>& match);

}  // namespace ride_matching
