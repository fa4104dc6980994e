#pragma once

#include <memory>
#include <vector>

#include "dispatch/catalog.h"
#include "dispatch/resources.h"
#include "dispatch/row.h"
#include "dispatch/selection.h"
#include "dispatch/source.h"

namespace tickgate::dispatch {

// Rows as the lanes hand them out, with tombstones and with keys that live on two partitions.
struct SnapshotRows {
  struct Entry {
    const Partition* partition;
    RowRef row;
  };
  std::vector<Entry> rows;
  event::SnapshotEnd end;
  // Other members have the rest, so tombstones are kept for a SnapshotMerger.
  bool is_part = false;
};

// A source of each row's latest record, in offset order and encoded as the client takes them, and
// then of SnapshotEnd. Null if unfinished snapshots already hold all the rows that they may.
std::shared_ptr<Source> MakeSnapshotSource(SnapshotRows rows, Format format, Resources& resources);

}  // namespace tickgate::dispatch
