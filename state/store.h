#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace tickgate::state {

// Every key starts with a prefix of this length, which groups the keys that are read together.
inline constexpr size_t kPrefixBytes = 8;

// Keys and values on disk, in RocksDB. Bloom filters on the prefix make a read cost what it
// returns, however much else is stored. Any thread may read while one writes. Batches and views
// belong to one thread each and must not outlive their store. An error is one line that names the
// folder. After a write has failed, reads go on, and writes succeed again soon after the cause and
// the views from before the failure are gone.
class Store {
 public:
  struct Options {
    std::string path;  // Empty for a temporary folder, which is removed with the store.
    // Whose data this is and in which format. A folder made under another label is refused.
    std::string label;
    // For the cache and the write buffers together. A batch is held whole on top of this.
    int64_t memory_bytes = int64_t{64} << 20;
    // Merges files early, so that a scan costs much the same at any size. Writes cost more.
    bool favour_reads = false;
  };

  class Batch;
  class View;

  // Reads every file's checksums. Fails on a folder that is damaged, foreign, locked or full.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const Options& options);
  ~Store();

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const;
  // The store as it is now, unaffected by later writes. Do not keep it: it pins memory and files.
  // Without `fill_cache`, for a scan that will not soon be repeated, the cache does not grow.
  View Read(bool fill_cache = true) const;
  // What the last batch that had one gave to SetBookmark.
  absl::StatusOr<std::optional<std::string>> GetBookmark() const;

  // Applies all of the batch or none, and empties it. The result survives the process's death.
  absl::Status Write(Batch& batch);
  // Makes what was written survive the machine's death too.
  absl::Status Sync();
  // Removes every key and the bookmark, in one write.
  absl::Status Clear();

 private:
  struct Impl;
  explicit Store(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// Writes that take effect together. A key shorter than its prefix fails the batch's Write.
class Store::Batch {
 public:
  explicit Batch(const Store& store);
  ~Batch();

  void Put(std::string_view key, std::string_view value);
  void Delete(std::string_view key);
  // One value outside the keys, for saying how far the data goes.
  void SetBookmark(std::string_view value);
  // Sees this batch's earlier writes, then the store.
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key);

  void Clear();
  size_t bytes() const;

 private:
  friend class Store;
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

class Store::View {
 public:
  View(View&&) noexcept;
  View& operator=(View&&) noexcept;
  ~View();

  // Visits the keys that start with `start`, which is at least a prefix long, in order. Their bytes
  // live until `visit` returns. After an error, what was visited may be incomplete.
  absl::Status Scan(std::string_view start,
                    absl::FunctionRef<void(std::string_view key, std::string_view value)> visit);

 private:
  friend class Store;
  struct Impl;
  explicit View(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace tickgate::state
