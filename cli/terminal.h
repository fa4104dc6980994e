// Writing for people, and stopping when they ask.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "base/text.h"

namespace tickgate::cli {

bool StdoutIsTerminal();
bool StderrIsTerminal();

// Writes to standard output at once. False if that fails; when it fails for another reason than a
// reader that has gone, the program says so and exits 1 in the end.
bool Print(std::string_view text);
// The errno of such a failure, or zero.
int PrintError();
// Whether standard output is a pipe whose reader has gone.
bool StdoutIsClosed();

// Writes one line to standard error, made printable.
void Note(std::string_view line);

// 1234567 as "1,234,567".
std::string WithCommas(int64_t number);

// Columns as wide as their widest cell. Cells are made printable.
class Table {
 public:
  struct Column {
    std::string title;
    bool right = false;  // Aligned to the right, as numbers are.
    size_t width = 0;    // At least.
  };

  explicit Table(std::vector<Column> columns);

  void AddRow(std::vector<std::string> cells);
  // The titles and the rows, a line each.
  std::string Render() const;
  // For output that flows: renders the rows and forgets them, but keeps the widths.
  std::string TakeRows();

 private:
  void AppendLine(const std::vector<std::string>& cells, std::string& out) const;
  void AppendRows(std::string& out) const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

// From now on SIGINT and SIGTERM request a stop, where they would have ended the process. A second
// Ctrl-C still ends it. The functions below are thread-safe.
void CatchStopSignals();
void RequestStop();
bool StopRequested();
// Returns StopRequested(), as soon as it is true or else after `timeout`.
bool WaitForStop(absl::Duration timeout = absl::InfiniteDuration());
// If the process still runs `grace` after a stop was requested, calls `overdue` and exits 0.
void ExitAfterStop(absl::Duration grace, void (*overdue)() = nullptr);

}  // namespace tickgate::cli
