// The keys and values of a checkpoint, which are the same in the store and in the state topic.
// docs/state.md gives the layouts. None of this may change without a new version.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dispatch/rows/row.h"
#include "kafka/record.h"

namespace tickgate::gateway::checkpoint {

// Identifies a set of rows, whatever their order.
struct Digest {
  uint64_t rows = 0;
  uint64_t sum = 0;  // Of their fingerprints.

  bool operator==(const Digest&) const = default;
};

// What a partition's rows are an image of, and which rows those are.
struct Header {
  kafka::TopicPartition partition;
  std::string topic_id;
  kafka::Position position;
  int64_t complete_since_ns = 0;
  bool evicted = false;
  Digest digest;
};

// Names a row within its partition. Names sort as their keys do.
struct RowName {
  enum class By : uint8_t { kKey = 1, kContract = 2 };

  static RowName Of(const dispatch::Row& row);  // Views `row`.

  By by = By::kKey;
  std::string_view text;

  auto operator<=>(const RowName&) const = default;
};

// FNV-1a. Unlike Abseil's hashes, it is the same in every process.
uint64_t StableHash(std::string_view bytes);

// Starts every key of the partition, and is itself the key of its header.
std::string Prefix(const kafka::TopicPartition& partition);

std::string EncodeHeader(const Header& header);
// These two replace what `out` held.
void EncodeRowKey(std::string_view prefix, RowName name, std::string& out);
void EncodeRow(const dispatch::Row& row, std::string& out);

// These give nothing for bytes that are malformed or of another version.
std::optional<Header> DecodeHeader(std::string_view value);
dispatch::RowRef DecodeRow(std::string_view key, std::string_view value);

// Differs between two records of a row, and between rows. `key_hash` is StableHash of the key.
uint64_t Fingerprint(uint64_t key_hash, int64_t offset, std::string_view value);

}  // namespace tickgate::gateway::checkpoint
