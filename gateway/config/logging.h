// Sends Abseil's log, which gRPC shares, to standard error as one line per entry.
#pragma once

#include <string>
#include <string_view>

#include "absl/base/log_severity.h"
#include "absl/time/time.h"
#include "gateway/config/options.h"

namespace tickgate::gateway {

// Call it before starting a thread, and again to change the options. From then on a fatal signal
// writes a stack trace, as plain text in either format. What libraries log is dropped at first,
// because a failure to start or connect comes back to us as a status, and is reported from there.
void SetUpLogging(const LogOptions& options);

// From now on libraries' warnings and errors pass, each at most once in ten seconds.
void PassLibraryLogs();

// Writes a line whatever the level.
void LogAlways(absl::LogSeverity severity, std::string_view message);

// With its line end.
std::string FormatLogLine(bool json, absl::Time time, absl::LogSeverity severity,
                          std::string_view message);

}  // namespace tickgate::gateway
