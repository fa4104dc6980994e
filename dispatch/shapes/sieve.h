#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "dispatch/batches/batch.h"
#include "dispatch/shapes/view.h"

namespace tickgate::dispatch {

// Tests a batch's entries against views. It reads a field of an entry once, into a column, so one
// more view of the same fields costs a few nanoseconds a record. One thread uses it.
class Sieve {
 public:
  // An entry's typed element, valid until the next call. An empty one passes nothing.
  using Typed = std::function<std::string_view(uint32_t)>;

  Sieve(const Batch& batch, Typed typed) : batch_(batch), typed_(std::move(typed)) {}

  // Those that pass, in order. The view must outlive the Sieve.
  std::vector<uint32_t> Passing(const View& view, absl::Span<const uint32_t> entries);

 private:
  // Further fields are read anew for each view.
  static constexpr size_t kMaxColumns = 64;

  Operand Read(const Field& field, uint32_t i) const;

  const Batch& batch_;
  const Typed typed_;
  absl::flat_hash_map<std::string_view, std::vector<Operand>> columns_;  // By name, then by entry.
  std::deque<std::string> texts_;                                        // That the columns view.
};

}  // namespace tickgate::dispatch
