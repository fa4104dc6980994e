// Reads what a SegmentBuilder wrote.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "dispatch/shapes/selection.h"
#include "gateway/cache/segment_builder.h"
#include "state/sorted_file.h"

namespace tickgate::gateway {

absl::StatusOr<Manifest> ReadManifest(const state::SortedFile& file);

struct RunIn {
  std::shared_ptr<state::SortedFile> file;
  uint32_t number = 0;
};

struct RunQuery {
  const dispatch::Selection& selection;
  std::span<const std::string_view> named;  // Those of its symbols that the run may have.
  int64_t from = 0;
  int64_t to = 0;
  int64_t bytes = 0;
  // If not negative, a contract's record may be left out if a later one before this offset replaces
  // it, here or in one of the `later` runs, which end before it.
  int64_t latest_before = -1;
  std::span<const RunIn> later;
};

// Appends about `bytes` of the run's records that the query selects, and returns up to which offset
// those are all. After an error `out` is unchanged.
absl::StatusOr<int64_t> ReadRun(const RunIn& run, const RunQuery& query, RecordPacker& out,
                                int64_t& records);

}  // namespace tickgate::gateway
