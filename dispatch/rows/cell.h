// Where a row lives, and the ways in which readers refer to it.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

#include "dispatch/rows/ref.h"
#include "dispatch/rows/row.h"
#include "dispatch/topics/catalog.h"
#include "dispatch/topics/small_string.h"

namespace tickgate::dispatch {

// Counts a lane's batches from 1. Moment N is just before batch N, and restored rows are of batch
// 0.
using Moment = int64_t;

// One row through all its versions. Under its lane's lock. It keeps its last version after it has
// been removed, for the streams that have yet to send that.
struct Cell final : RefCounted {
  Cell(std::string_view symbol, bool stray) : stray(stray), symbol(symbol) {}

  RowRef Share() {
    row->Share();
    return row;
  }

  // It has a record with no key or no contract. Conflation sends it, but it is no row to others.
  bool stray : 1;
  // Its record has passed a view that rows leave.
  bool in_view : 1 = false;
  bool moved : 1 = false;  // Since it was last put in order.
  uint32_t slot : 29 = 0;  // Among its root's contracts.

  const SmallString symbol;  // Of a contract, its root.
  Ref<Row> row;
  Moment written = 0;
  int64_t writes = 0;
  int64_t ts_event = 0;
  int64_t first_offset = 0;  // Of its symbol, unless that is a root.
};
static_assert(sizeof(Cell) == 56, "one byte more would cost 16 in every row");

// What a record did to the rows. Valid until the lane's lock is let go.
struct Write {
  Cell* cell;
  Moment written_before;
  int64_t writes_before;
  RowRef before;  // The row that it replaced, if a view may have that.
};

// A row that has been written since a conflated stream last took its rows.
struct Change {
  static constexpr int64_t kUncounted = -1;

  const Partition* partition;
  Ref<Cell> cell;
  int64_t writes_before;
  bool was_in_view = true;
};

// A row that is to be sent.
struct Pick {
  const Partition* partition;
  RowRef row;
  int64_t skipped = 0;
  bool was_in_view = true;  // For conflation: the client may have the row.
};

// Deques, because they grow and shrink a little at a time.
using Changes = std::deque<Change>;
using Picks = std::deque<Pick>;

}  // namespace tickgate::dispatch
