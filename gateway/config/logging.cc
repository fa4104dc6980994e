#include "gateway/config/logging.h"

#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <utility>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/text.h"

namespace tickgate::gateway {
namespace {

constexpr absl::Duration kLibraryRepeatInterval = absl::Seconds(10);

bool IsFromLibrary(const absl::LogEntry& entry) {
  const std::string_view file = entry.source_filename();
  return absl::StrContains(file, "src/core/") || absl::StrContains(file, "src/cpp/") ||
         absl::StrContains(file, "google/protobuf/");
}

class Sink : public absl::LogSink {
 public:
  static Sink& Get() {
    static Sink* const sink = [] {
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
    const std::scoped_lock lock(mutex_);
    absl::Time& due = due_[{std::string(entry.source_basename()), entry.source_line()}];
    if (entry.timestamp() < due) return false;
    due = entry.timestamp() + kLibraryRepeatInterval;
    return true;
  }

  std::atomic<bool> json_ = false;
  std::atomic<bool> debug_ = false;
  std::atomic<bool> pass_libraries_ = false;
  std::mutex mutex_;
  std::map<std::pair<std::string, int>, absl::Time> due_;  // By log statement. Under mutex_.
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
