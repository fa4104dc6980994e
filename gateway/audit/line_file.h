#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate::gateway {

// Appends lines to a file on a thread of its own, so that nobody waits for the disk. It opens the
// path again when the file there has been moved or removed. Lines that find the queue full, or
// cannot be written, are lost and counted. Thread-safe.
class LineFile {
 public:
  static constexpr int64_t kMaxQueuedBytes = int64_t{32} << 20;
  static constexpr int64_t kMinorBytesPerSecond = int64_t{32} << 10;

  // Makes the line that stands for so many lost ones, once writing works again.
  using Apology = std::string (*)(int64_t lost);

  // "-" is standard output.
  static absl::StatusOr<std::unique_ptr<LineFile>> Open(const std::string& path, Apology apology);
  ~LineFile();

  // `line` has no line end. Minor ones may use only half of the queue, and beyond a burst of that
  // size are held to kMinorBytesPerSecond.
  void Append(std::string_view line, bool minor);
  // Waits until the queue has been written, but no longer than this.
  void Flush(absl::Duration patience);

  int64_t written() const;
  int64_t lost() const;

 private:
  class Writer;

  explicit LineFile(std::shared_ptr<Writer> writer) : writer_(std::move(writer)) {}

  // Shared with the thread, which is never joined: a write to a pipe may block for ever.
  const std::shared_ptr<Writer> writer_;
};

}  // namespace tickgate::gateway
