#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "gateway/cache/segment_reader.h"

namespace tickgate::gateway {

// The history cache's folder: numbered files within a size, a few of which are kept open. It knows
// nothing of what they hold. Thread-safe.
class SegmentFiles {
 public:
  static constexpr size_t kMaxFiles = 100'000;
  static constexpr size_t kMaxOpen = 400;

  SegmentFiles(std::filesystem::path folder, int64_t limit)
      : folder_(std::move(folder)), limit_(limit) {}

  // Once, first. Gives each file's manifest, newest first, and removes those that are unreadable.
  void Load(const std::function<void(int64_t number, const Manifest&)>& visit);
  // Returns the new file's number and manifest. There must be room.
  absl::StatusOr<std::pair<int64_t, Manifest>> Write(const SegmentBuilder& builder, int64_t wall_ns,
                                                     SegmentBuilder::IsCurrent is_current);
  // NotFound if it has been removed.
  absl::StatusOr<std::shared_ptr<state::SortedFile>> Open(int64_t number);
  void Remove(int64_t number);

  // Whether so many more bytes fit within the limit, and leave some of the disk to others.
  bool HasRoom(int64_t bytes) const;
  // The file whose latest record is the earliest, and that record's time.
  std::optional<std::pair<int64_t, int64_t>> Oldest() const;
  int64_t bytes() const;
  int64_t limit() const { return limit_; }

  // Logs and counts it.
  void OnFailure(int64_t number, const absl::Status& status);
  int64_t failures() const { return failures_; }

 private:
  struct File {
    int64_t bytes = 0;
    int64_t latest_ns = 0;
    std::shared_ptr<state::SortedFile> open;
  };

  std::filesystem::path PathOf(int64_t number) const;
  void Add(int64_t number, int64_t bytes, const Manifest& manifest);

  const std::filesystem::path folder_;
  const int64_t limit_;
  std::atomic<int64_t> next_number_ = 1;
  std::atomic<int64_t> failures_ = 0;

  mutable Mutex mutex_;
  std::map<int64_t, File> files_ ABSL_GUARDED_BY(mutex_);
  std::deque<int64_t> opened_ ABSL_GUARDED_BY(mutex_);
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tickgate::gateway
