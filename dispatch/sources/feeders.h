#pragma once

#include <functional>
#include <memory>

#include "base/threads.h"

namespace tickgate::dispatch {

class Errand;

// Who does the work that goes at a client's pace, one short step at a time. A job starts as a
// small one, and counts as large once it has shown itself to be, so that large jobs take turns and
// small ones never queue behind them.
struct Feeders {
  Executor& small;
  Executor& large;
  // Fills some of an errand's holes, by the cheapest means, and continues it or has it fail.
  std::function<void(std::shared_ptr<Errand>)> past;
};

}  // namespace tickgate::dispatch
