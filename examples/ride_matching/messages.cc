#include "examples/ride_matching/messages.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "simdjson.h"

namespace ride_matching {
namespace {

constexpr size_t kMaxRecordBytes = size_t{64} << 10;
constexpr size_t kMaxRequestIdBytes = 256;

// The object lives until this thread's next call.
absl::StatusOr<simdjson::dom::object> ParseObject(std::string_view json) {
  if (json.size() > kMaxRecordBytes) return absl::InvalidArgumentError("longer than 64 KiB");
  thread_local simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (json.empty() || parser.parse(json.data(), json.size()).get(object)) {
    return absl::InvalidArgumentError("not a JSON object");
  }
  return object;
}

absl::StatusOr<std::string> ReadId(simdjson::dom::object object, std::string_view name,
                                   size_t max_bytes) {
  std::string_view id;
  if (object[name].get(id) || id.empty() || id.size() > max_bytes || id.find('\0') != id.npos) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " must be text of 1 to ", max_bytes, " bytes"));
  }
  return std::string(id);
}

absl::StatusOr<Point> ReadPoint(simdjson::dom::object object) {
  Point point;
  if (object["lat"].get(point.lat) || std::abs(point.lat) > 90) {
    return absl::InvalidArgumentError("lat must be a number from -90 to 90");
  }
  if (object["lng"].get(point.lng) || std::abs(point.lng) > 180) {
    return absl::InvalidArgumentError("lng must be a number from -180 to 180");
  }
  return point;
}

std::string Quote(std::string_view text) {
  simdjson::builder::string_builder builder(text.size() + 8);
  builder.escape_and_append_with_quotes(text);
  return builder;
}

}  // namespace

absl::StatusOr<Location> ParseLocation(std::string_view json) {
  const absl::StatusOr<simdjson::dom::object> object = ParseObject(json);
  if (!object.ok()) return object.status();
  const absl::StatusOr<std::string> id = ReadId(*object, "driver_id", kDriverIdBytes);
  if (!id.ok()) return id.status();
  bool available = false;
  if ((*object)["available"].get(available)) {
    return absl::InvalidArgumentError("available must be true or false");
  }
  if (!available) return Location{.driver_id = *id};
  const absl::StatusOr<Point> point = ReadPoint(*object);
  if (!point.ok()) return point.status();
  return Location{.driver_id = *id, .point = *point};
}

Request ParseRequest(std::string_view json) {
  const absl::StatusOr<simdjson::dom::object> object = ParseObject(json);
  if (!object.ok()) return {.point = object.status()};
  const absl::StatusOr<std::string> id = ReadId(*object, "request_id", kMaxRequestIdBytes);
  if (!id.ok()) return {.point = id.status()};
  return {.id = *id, .point = ReadPoint(*object)};
}

std::string FormatResult(const Request& request, const std::optional<Match>& match) {
  const std::string id = request.id ? Quote(*request.id) : "null";
  if (!request.point.ok()) {
    return absl::StrFormat(R"({"request_id":%s,"status":"INVALID","reason":%s})", id,
                           Quote(request.point.status().message()));
  }
  if (!match) {
    return absl::StrFormat(
        R"({"request_id":%s,"status":"NO_DRIVER","driver_id":null,"distance_m":null})", id);
  }
  return absl::StrFormat(R"({"request_id":%s,"status":"MATCHED","driver_id":%s,"distance_m":%.2f})",
                         id, Quote(match->driver_id), match->distance_m);
}

}  // namespace ride_matching
