#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace rocksdb {
class Iterator;
class SstFileReader;
}  // namespace rocksdb

namespace tickgate::state {

// Keys and values that are written once and then only read: one of RocksDB's table files, in
// compressed blocks with checksums. Thread-safe.
class SortedFile {
 public:
  // For decompressed blocks, among all such files.
  static constexpr int64_t kCacheBytes = int64_t{32} << 20;

  // One thread uses it, and it must not outlive its file.
  class Cursor {
   public:
    ~Cursor();
    // Both return false past the last key, and after an error.
    bool Seek(std::string_view key);
    bool Next();
    // Valid until it moves.
    std::string_view key() const;
    std::string_view value() const;
    // Of all its moves.
    const absl::Status& status() const { return status_; }

   private:
    friend class SortedFile;
    explicit Cursor(rocksdb::Iterator* iterator);
    bool Check();

    std::unique_ptr<rocksdb::Iterator> iterator_;
    absl::Status status_;
  };

  // The keys must be in order. The file appears whole or not at all, though a crash may leave one
  // whose name ends in ".new". Returns its size.
  static absl::StatusOr<int64_t> Write(
      const std::filesystem::path& path,
      std::span<const std::pair<std::string, std::string_view>> entries);
  static absl::StatusOr<std::shared_ptr<SortedFile>> Open(const std::filesystem::path& path);
  explicit SortedFile(std::unique_ptr<rocksdb::SstFileReader> reader);
  ~SortedFile();

  Cursor Read() const;

 private:
  const std::unique_ptr<rocksdb::SstFileReader> reader_;
};

}  // namespace tickgate::state
