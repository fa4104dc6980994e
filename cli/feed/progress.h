#pragma once

#include <cstdint>

#include "absl/time/clock.h"

namespace tickgate::cli {

// Shows on standard error how many records are sent: in place on a terminal, and otherwise as a
// line every few seconds.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  // Wipes the terminal's line.
  ~Progress();

  void Show(int64_t records);

 private:
  const bool terminal_;
  absl::Time shown_at_ = absl::Now();
  int64_t shown_records_ = 0;
};

}  // namespace tickgate::cli
