#include "cli/terminal.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace tickgate::cli {
namespace {

std::atomic<int> print_error = 0;
std::atomic<bool> stop_requested = false;
std::atomic<int> stop_event = -1;  // Readable for ever once a stop is requested.
std::atomic<time_t> first_interrupt = 0;

// Returns zero or an errno.
int WriteAll(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

// Counts code points, which is right for all but wide and combining characters.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

void OnSignal(int number) {
  const int saved_errno = errno;
  if (number == SIGINT) {
    // Wrappers such as timeout(1) deliver one interrupt twice, so an echo does not count.
    time_t first = 0;
    const time_t now = time(nullptr);
    if (!first_interrupt.compare_exchange_strong(first, now) && now - first > 1) {
      _exit(128 + SIGINT);
    }
  }
  RequestStop();
  errno = saved_errno;
}

}  // namespace

bool StdoutIsTerminal() { return isatty(STDOUT_FILENO) == 1; }
bool StderrIsTerminal() { return isatty(STDERR_FILENO) == 1; }

bool Print(std::string_view text) {
  const int error = WriteAll(STDOUT_FILENO, text);
  if (error != 0 && error != EPIPE) print_error = error;
  return error == 0;
}

bool StdoutIsClosed() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) > 0;
}

int PrintError() { return print_error; }

void Note(std::string_view line) { WriteAll(STDERR_FILENO, Printable(line) + "\n"); }

std::string WithCommas(int64_t number) {
  std::string text = absl::StrCat(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (Column& column : columns_) {
    column.title = Printable(column.title);
    column.width = std::max(column.width, Width(column.title));
  }
}

void Table::AddRow(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = Printable(cells[i]);
    columns_[i].width = std::max(columns_[i].width, Width(cells[i]));
  }
  rows_.push_back(std::move(cells));
}

std::string Table::Render() const {
  std::vector<std::string> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_) titles.push_back(column.title);
  std::string out;
  AppendLine(titles, out);
  AppendRows(out);
  return out;
}

std::string Table::TakeRows() {
  std::string out;
  AppendRows(out);
  rows_.clear();
  return out;
}

void Table::AppendRows(std::string& out) const {
  for (const auto& row : rows_) AppendLine(row, out);
}

void Table::AppendLine(const std::vector<std::string>& cells, std::string& out) const {
  for (size_t i = 0; i < cells.size(); ++i) {
    const size_t padding = columns_[i].width - Width(cells[i]);
    out.append(columns_[i].right ? padding : 0, ' ');
    out += cells[i];
    out.append(columns_[i].right ? 2 : padding + 2, ' ');
  }
  while (!out.empty() && out.back() == ' ') out.pop_back();
  out += '\n';
}

void CatchStopSignals() {
  if (stop_event < 0) stop_event = eventfd(0, EFD_CLOEXEC);
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

void RequestStop() {
  stop_requested = true;
  if (stop_event >= 0) eventfd_write(stop_event, 1);
}

bool StopRequested() { return stop_requested; }

bool WaitForStop(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  for (absl::Duration left = timeout; !stop_requested && left > absl::ZeroDuration();
       left = deadline - absl::Now()) {
    pollfd event{.fd = stop_event, .events = POLLIN};
    const timespec wait = absl::ToTimespec(std::min(left, absl::Seconds(1)));
    ppoll(&event, 1, &wait, nullptr);
  }
  return stop_requested;
}

void ExitAfterStop(absl::Duration grace, void (*overdue)()) {
  std::thread([grace, overdue] {
    WaitForStop();
    absl::SleepFor(grace);
    if (overdue != nullptr) overdue();
    _exit(0);
  }).detach();
}

}  // namespace tickgate::cli
