#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "dispatch/resources.h"
#include "dispatch/rows/cell.h"
#include "dispatch/shapes/selection.h"
#include "dispatch/topics/position.h"

namespace tickgate::dispatch {

// Holds some rows as they were at one moment, so that they can be read in pages while batches go
// on: a row that is overwritten or removed meanwhile is kept here. Under its lane's lock.
struct Pin {
  struct Kept {
    Pick pick;
    int64_t writes;
  };

  bool Wants(const Partition& partition, const Cell& cell) const {
    if (cell.written >= moment || cell.written < since || (cell.stray && !strays)) return false;
    const std::string_view symbol = cell.symbol.view();
    const auto found = from->find(&partition);
    return found != from->end() && cell.row->offset() >= found->second &&
           selection->WantsRow(symbol, cell.row->contract()) && selection->symbols.Contains(symbol);
  }

  std::shared_ptr<const Selection> selection;  // Its window does not count.
  std::shared_ptr<const Offsets> from;
  bool strays = false;
  Moment since = 0;  // Rows last written before it are not wanted.

  Moment moment = 0;
  bool broken = false;  // The lane has lost one of the partitions.
  absl::btree_map<const Cell*, Kept> kept;
  std::atomic<int64_t> kept_bytes = 0;  // Read without the lock.
};

// A lane's present moment, and the pins that are at it or at earlier ones.
struct Pins {
  // The cell's version is about to go, which batch `gone` has decided.
  void Keep(const Partition& partition, Cell& cell, Moment gone) const {
    for (const std::shared_ptr<Pin>& pin : all) {
      if (pin->moment > gone || !pin->Wants(partition, cell)) continue;
      pin->kept.try_emplace(&cell, Pin::Kept{{&partition, cell.Share()}, cell.writes});
      pin->kept_bytes += cell.row->memory_bytes();
    }
  }

  Moment now = 1;
  std::vector<std::shared_ptr<Pin>> all;
};

}  // namespace tickgate::dispatch
