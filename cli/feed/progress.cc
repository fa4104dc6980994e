#include "cli/feed/progress.h"

#include <cmath>
#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "cli/feed/cluster.h"
#include "cli/terminal.h"

namespace tickgate::cli {
namespace {

constexpr const char* kWipeLine = "\r\x1b[K";

}  // namespace

Progress::Progress() : terminal_(StderrIsTerminal()) {}

Progress::~Progress() {
  if (terminal_) std::fputs(kWipeLine, stderr);
}

void Progress::Show(int64_t records) {
  const absl::Time now = absl::Now();
  const double seconds = absl::ToDoubleSeconds(now - shown_at_);
  if (seconds < (terminal_ ? 1 : 5)) return;
  const int64_t rate = std::llround(static_cast<double>(records - shown_records_) / seconds);
  const std::string line =
      absl::StrCat(Counted(records, "record"), " so far, ", WithCommas(rate), " a second");
  if (terminal_) {
    std::fputs((kWipeLine + line).c_str(), stderr);
  } else if (records != shown_records_) {
    Note(line);
  }
  shown_at_ = now;
  shown_records_ = records;
}

}  // namespace tickgate::cli
