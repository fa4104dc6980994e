#include "examples/ride_matching/drivers.h"

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <tuple>

#include "absl/log/log.h"
#include "absl/time/clock.h"
#include "h3/h3api.h"
#include "state/bytes.h"

namespace ride_matching {
namespace {

using tickgate::state::AppendInt;
using tickgate::state::FieldReader;
using tickgate::state::kPrefixBytes;
using tickgate::state::Store;

constexpr int kResolution = 9;
constexpr H3Index kNoCell = 0;
// A report from further ahead would outrank all of that driver's true ones.
constexpr absl::Duration kMaxClockLead = absl::Minutes(5);

LatLng Radians(Point point) { return {degsToRads(point.lat), degsToRads(point.lng)}; }

H3Index CellOf(Point point) {
  const LatLng radians = Radians(point);
  H3Index cell = kNoCell;
  latLngToCell(&radians, kResolution, &cell);  // It fails only on numbers that JSON cannot hold.
  return cell;
}

template <typename... Ints>
std::string Pack(Ints... values) {
  std::string bytes;
  (AppendInt(bytes, values), ...);
  return bytes;
}

std::string Key(H3Index cell, std::string_view driver_id) {
  std::string key = Pack(cell).append(driver_id);
  key.resize(kPrefixBytes + kDriverIdBytes);
  return key;
}

}  // namespace

absl::Status ApplyLocation(const tickgate::kafka::Record& record, Store::Batch& batch) {
  absl::StatusOr<Location> location = ParseLocation(record.value);
  if (absl::FromUnixNanos(record.time_ns) > absl::Now() + kMaxClockLead) {
    location = absl::InvalidArgumentError("its time is in the future");
  }
  if (!location.ok()) {
    LOG_EVERY_N_SEC(WARNING, 10) << "Skipping bad locations, such as the one at offset "
                                 << record.offset << ": " << location.status().message();
    return absl::OkStatus();
  }
  const auto& [id, point] = *location;
  const H3Index cell = point ? CellOf(*point) : kNoCell;

  const std::string driver_key = Key(kNoCell, id);
  const absl::StatusOr<std::optional<std::string>> last = batch.Get(driver_key);
  if (!last.ok()) return last.status();
  if (last->has_value()) {
    FieldReader fields(**last);
    if (fields.Int<int64_t>() > record.time_ns) return absl::OkStatus();
    const auto old_cell = fields.Int<H3Index>();
    if (old_cell != kNoCell && old_cell != cell) batch.Delete(Key(old_cell, id));
  }
  batch.Put(driver_key, Pack(record.time_ns, cell));
  if (point) {
    batch.Put(Key(cell, id), Pack(record.time_ns, std::bit_cast<uint64_t>(point->lat),
                                  std::bit_cast<uint64_t>(point->lng)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Match>> FindNearest(Store::View& drivers, Point rider,
                                                 absl::Time heard_since) {
  std::array<H3Index, 7> cells{};  // Around a pentagon, one stays empty.
  if (gridDisk(CellOf(rider), 1, cells.data()) != E_SUCCESS) {
    return absl::InternalError("H3 found no cells around a rider");
  }
  const LatLng from = Radians(rider);
  const int64_t since_ns = absl::ToUnixNanos(heard_since);
  std::optional<Match> best;
  const auto consider = [&](std::string_view key, std::string_view value) {
    FieldReader fields(value);
    if (fields.Int<int64_t>() < since_ns) return;
    const LatLng to = Radians({.lat = std::bit_cast<double>(fields.Int<uint64_t>()),
                               .lng = std::bit_cast<double>(fields.Int<uint64_t>())});
    const double distance_m = greatCircleDistanceM(&from, &to);
    std::string_view id = key.substr(kPrefixBytes);
    id = id.substr(0, id.find('\0'));
    if (!best || std::tie(distance_m, id) < std::tie(best->distance_m, best->driver_id)) {
      best = Match{.driver_id = std::string(id), .distance_m = distance_m};
    }
  };
  for (const H3Index cell : cells) {
    if (cell == kNoCell) continue;
    if (absl::Status status = drivers.Scan(Pack(cell), consider); !status.ok()) return status;
  }
  return best;
}

}  // namespace ride_matching
