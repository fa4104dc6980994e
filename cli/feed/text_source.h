// Streams of text, however they were saved.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tickgate::cli {

// Gives the next piece, which lasts until the next call. An empty one is the end.
using Source = std::function<absl::StatusOr<std::string_view>()>;

// A file's bytes, or those of standard input for "-", as soon as they arrive. It calls `go_on`
// before each read and while it waits, and is Cancelled once that returns false.
absl::StatusOr<Source> OpenFile(const std::string& path, std::function<bool()> go_on);

// Undoes gzip and UTF-16, which it knows by the first bytes. Other bytes pass unchanged. All that
// precedes damage is given before the error.
Source AsUtf8(Source bytes);

}  // namespace tickgate::cli
