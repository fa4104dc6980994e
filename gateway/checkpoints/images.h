// From a partition's image to keys and values, and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "dispatch/rows/row.h"
#include "gateway/checkpoints/format.h"
#include "state/store.h"

namespace tickgate::gateway::checkpoint {

// A longer record is left out, and its image counts as having evicted it.
inline constexpr size_t kMaxRowBytes = size_t{5} << 20;

// Which rows a partition's checkpoint has, in about 26 bytes a row. With it, saving changed rows
// gives the new digest without reading the old ones.
class Ledger {
 public:
  void Put(std::string_view key, int64_t offset, std::string_view value);
  void Remove(std::string_view key);
  void Reserve(size_t rows) { fingerprints_.reserve(rows); }

  Digest digest() const { return {.rows = fingerprints_.size(), .sum = sum_}; }

 private:
  absl::flat_hash_map<uint64_t, uint64_t> fingerprints_;  // By the hash of the key.
  uint64_t sum_ = 0;
};

// Nothing if none is stored that this version can read.
absl::StatusOr<std::optional<Header>> ReadHeader(const state::Store& store,
                                                 const kafka::TopicPartition& partition);

// The partition's whole image, with `ledger` filled to match. NotFound if none is stored for this
// topic id, and DataLoss unless the stored rows are exactly those that the header was written with.
absl::StatusOr<dispatch::PartitionImage> ReadImage(const state::Store& store,
                                                   const kafka::TopicPartition& partition,
                                                   const std::string& topic_id, Ledger& ledger);

// Takes one write. No value means a deletion.
using Emit = absl::FunctionRef<void(std::string_view key, std::optional<std::string_view> value)>;

// Emits what turns the partition's checkpoint in `store` into `image`, the header last, and
// updates `ledger`. After a failure the ledger and whatever was emitted must be dropped. An image
// that is not whole fails with Aborted, emitting nothing, unless the stored rows are the ledger's.
absl::Status WriteImage(const state::Store& store, const dispatch::PartitionImage& image,
                        Ledger& ledger, Emit emit);

}  // namespace tickgate::gateway::checkpoint
