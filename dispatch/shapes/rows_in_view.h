#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "dispatch/resources.h"
#include "dispatch/topics/catalog.h"

namespace tickgate::dispatch {

// Which rows a client has, while its stream reads the past and the lane's rows cannot tell. In
// doubt it says yes, which costs a spare left_view. One thread uses it at a time.
class RowsInView {
 public:
  // A client that is about to get a snapshot has none. Any other may have each.
  RowsInView(bool has_none, Budget& held_bytes) : listed_are_in_(has_none), charge_(held_bytes) {}

  // Notes whether the client has the row from now on, and returns whether it had.
  bool Exchange(const Topic& topic, std::string_view symbol, const market::Contract* contract,
                bool has) {
    if (!topic.IsRow(symbol, contract)) return false;
    if (listed_.size() >= kMaxRows) Forget();
    size_t name = absl::HashOf(topic.index, symbol);
    if (contract != nullptr) {
      const auto cleared = clearings_.find(name);
      name =
          absl::HashOf(name, contract->symbol(), cleared == clearings_.end() ? 0 : cleared->second);
    }
    const bool was_listed =
        has == listed_are_in_ ? !listed_.insert(name).second : listed_.erase(name) > 0;
    charge_.Set(static_cast<int64_t>(listed_.capacity() * (sizeof(size_t) + 1)));
    return was_listed == listed_are_in_;
  }
  // A root's tombstone. Its contracts have other names here from now on.
  void Clear(const Topic& topic, std::string_view root) {
    if (!listed_.empty() && clearings_.size() < kMaxRoots)
      ++clearings_[absl::HashOf(topic.index, root)];
  }
  void Forget() {
    listed_ = {};
    clearings_ = {};
    listed_are_in_ = false;
    charge_.Set(0);
  }
  // Thread-safe.
  int64_t bytes() const { return charge_.amount(); }

 private:
  static constexpr size_t kMaxRows = 1'500'000;
  static constexpr size_t kMaxRoots = 1'000;

  bool listed_are_in_;
  absl::flat_hash_set<size_t> listed_;          // Hashes of names.
  absl::flat_hash_map<size_t, int> clearings_;  // By the hash of the root.
  Charge charge_;
};

}  // namespace tickgate::dispatch
