#include "gateway/config/logging.h"

#include <execinfo.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/debugging/failure_signal_handler.h"
#include "absl/debugging/stacktrace.h"
#include "absl/debugging/symbolize.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "base/text.h"

namespace tickgate::gateway {
namespace {

constexpr absl::Duration kLibraryRepeatInterval = absl::Seconds(10);

bool IsFromLibrary(const absl::LogEntry& entry) {
  const std::string_view file = entry.source_filename();
  return absl::StrContains(file, "src/core/") || absl::StrContains(file, "src/cpp/") ||
         absl::StrContains(file, "google/protobuf/");
}

// Abseil's own unwinder needs frame pointers, which the prebuilt libraries lack.
int Unwind(void** frames, int* sizes, int most, int /*skip*/, const void* /*context*/,
           int* dropped) {
  const int depth = backtrace(frames, most);
  if (sizes != nullptr) std::fill_n(sizes, depth, 0);
  if (dropped != nullptr) *dropped = 0;
  return depth;
}

void TraceFatalSignals() {
  void* frame = nullptr;
  backtrace(&frame, 1);  // The first call loads a library, which a signal handler must not.
  absl::SetStackUnwinder(&Unwind);
  absl::InitializeSymbolizer(program_invocation_name);
  // Abseil takes SIGTERM for a failure too.
  struct sigaction on_term = {};
  sigaction(SIGTERM, nullptr, &on_term);
  absl::InstallFailureSignalHandler({});
  sigaction(SIGTERM, &on_term, nullptr);
}

class Sink : public absl::LogSink {
 public:
  static Sink& Get() {
    static Sink* const sink = [] {
      // gRPC would apply it to the whole of Abseil's log, ours included.
      unsetenv("GRPC_VERBOSITY");  // NOLINT(concurrency-mt-unsafe): there is one thread yet.
      TraceFatalSignals();
      absl::InitializeLog();
      absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
      auto* made = new Sink;
      absl::AddLogSink(made);
      return made;
    }();
    return *sink;
  }

  void Configure(const LogOptions& options) {
    json_ = options.format == "json";
    debug_ = options.level == "debug";
  }

  void PassLibraries() { pass_libraries_ = true; }

  void Send(const absl::LogEntry& entry) override {
    if (!entry.stacktrace().empty()) {
      // A fatal entry comes a second time, with the stack.
      Write(entry.log_severity(), entry.stacktrace());
    } else if (debug_ || entry.log_severity() == absl::LogSeverity::kFatal ||
               !IsFromLibrary(entry)) {
      Write(entry.log_severity(), entry.text_message());
    } else if (pass_libraries_ && entry.log_severity() > absl::LogSeverity::kInfo && IsDue(entry)) {
      Write(entry.log_severity(), absl::StrCat("gRPC: ", entry.text_message()));
    }
  }

  void Write(absl::LogSeverity severity, std::string_view message) const {
    const std::string line = FormatLogLine(json_, absl::Now(), severity, message);
    fwrite(line.data(), 1, line.size(), stderr);
  }

 private:
  bool IsDue(const absl::LogEntry& entry) {
    const MutexLock lock(mutex_);
    absl::Time& due = due_[{std::string(entry.source_basename()), entry.source_line()}];
    if (entry.timestamp() < due) return false;
    due = entry.timestamp() + kLibraryRepeatInterval;
    return true;
  }

  std::atomic<bool> json_ = false;
  std::atomic<bool> debug_ = false;
  std::atomic<bool> pass_libraries_ = false;
  Mutex mutex_;
  // By log statement.
  std::map<std::pair<std::string, int>, absl::Time> due_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void SetUpLogging(const LogOptions& options) {
  Sink::Get().Configure(options);
  absl::LogSeverityAtLeast least = absl::LogSeverityAtLeast::kInfo;
  if (options.level == "warning") least = absl::LogSeverityAtLeast::kWarning;
  if (options.level == "error") least = absl::LogSeverityAtLeast::kError;
  absl::SetMinLogLevel(least);
}

void PassLibraryLogs() { Sink::Get().PassLibraries(); }

void LogAlways(absl::LogSeverity severity, std::string_view message) {
  Sink::Get().Write(severity, message);
}

std::string FormatLogLine(bool json, absl::Time time, absl::LogSeverity severity,
                          std::string_view message) {
  const std::string when = absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
  const std::string_view level = absl::LogSeverityName(severity);
  if (!json) return absl::StrCat(when, " ", level, " ", Printable(message), "\n");
  return absl::StrCat(R"({"time":")", when, R"(","level":")", absl::AsciiStrToLower(level),
                      R"(","message":)", JsonString(message), "}\n");
}

}  // namespace tickgate::gateway
