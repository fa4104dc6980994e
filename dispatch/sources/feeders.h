#pragma once

#include <functional>
#include <memory>

#include "base/threads.h"

namespace tickgate::dispatch {

class CatchUp;

// Who does the work that goes at a client's pace, one short step at a time. A job starts as a
// small one, and counts as large once it has shown itself to be, so that large jobs take turns and
// small ones never queue behind them.
struct Feeders {
  Executor& small;
  Executor& large;
  // Takes over one whose holes are only in Kafka, for a Replay.
  std::function<void(std::shared_ptr<CatchUp>)> kafka;
};

}  // namespace tickgate::dispatch
