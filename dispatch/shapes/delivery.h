#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "dispatch/batches/batch.h"
#include "dispatch/shapes/chunk.h"
#include "dispatch/shapes/encodings.h"
#include "dispatch/shapes/rows_in_view.h"

namespace tickgate::dispatch {

// Indexes into a batch's entries, in order.
using Entries = absl::Span<const uint32_t>;

// What a record does to its row in a view.
enum class Move : uint8_t { kEnters, kStays, kLeaves };

// The entries that concern a stream.
struct Sifted {
  Move move(size_t n) const { return moves.empty() ? Move::kStays : moves[n]; }

  Entries entries;
  absl::Span<const Move> moves;  // One for each, or none unless rows leave.
};

// One batch on its way to streams. Those that take the same entries in the same shape share the
// tests and get the same chunks, and a large update is one chunk whatever else they take. One
// thread uses it.
class Delivery {
 public:
  // Appends the typed element of the row that an entry has replaced, if a view may have that.
  using Before = std::function<void(uint32_t entry, std::string& out)>;

  // Only a live batch has `before`.
  Delivery(const Batch& batch, Encodings& encodings, market::Encoder& encoder, Budget& budget,
           Times times, Before before = nullptr);
  ~Delivery();

  const Batch& batch() const { return batch_; }
  const Times& times() const { return times_; }

  // The shapes and entries that these are given must stay as they are until the last call.

  // Leaves the entries that pass, and those with which a row leaves. A row leaves if its client may
  // have it. `rows` tells that, and is updated; a live batch needs none, as its lane can tell.
  Sifted Sift(const Shape& shape, Entries entries, RowsInView* rows = nullptr) {
    return shape.filters() ? Filter(shape, entries, rows) : Sifted{entries};
  }
  // Each entry that has passed a view that rows leave, some more than once.
  void ForEachInView(absl::FunctionRef<void(uint32_t)> visit) const;
  // The result is valid until the next call.
  const Chunks& Pack(const Shape& shape, Sifted sifted);

 private:
  struct Sifting;

  Sifted Filter(const Shape& shape, Entries entries, RowsInView* rows);
  std::string_view UpdateOf(const Shape& shape, uint32_t i, Move move);

  const Batch& batch_;
  Encodings& encodings_;
  market::Encoder& encoder_;
  Budget& budget_;
  const Times times_;
  const Before before_;
  std::unique_ptr<Sifting> sifting_;  // Once a shape has filtered.
  std::string rewritten_;
  // By the shape's id, and the entries or the entry.
  absl::flat_hash_map<std::tuple<uint64_t, Entries, absl::Span<const Move>>, Chunks> packed_;
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, ChunkRef> large_;
};

}  // namespace tickgate::dispatch
