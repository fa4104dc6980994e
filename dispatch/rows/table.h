#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"

namespace tickgate::dispatch {

// A hash map that, once it is large, is many small ones, so that no insertion rehashes it all.
// `Value` is a pointer, and keys usually view what it points at.
template <typename Key, typename Value>
class Table {
 public:
  // Null if there is none.
  auto* Find(const Key& key) const {
    const Part& part = parts_[PartOf(key)];
    const auto found = part.find(key);
    return found == part.end() ? nullptr : std::to_address(found->second);
  }
  void Prefetch(const Key& key) const { parts_[PartOf(key)].prefetch(key); }
  void Insert(const Key& key, Value value) {
    if (parts_.size() == 1 && parts_[0].size() == kSplitAt) {
      Part all = std::move(parts_[0]);
      parts_ = std::vector<Part>(kParts);
      for (auto& [old_key, old] : all) parts_[PartOf(old_key)].emplace(old_key, std::move(old));
    }
    parts_[PartOf(key)].emplace(key, std::move(value));
  }
  void Erase(const Key& key) { parts_[PartOf(key)].erase(key); }

 private:
  using Part = absl::flat_hash_map<Key, Value>;
  static constexpr size_t kSplitAt = 7'000;
  static constexpr size_t kParts = 512;

  size_t PartOf(const Key& key) const {
    return parts_.size() == 1 ? 0 : absl::HashOf(key, kParts) % kParts;
  }

  std::vector<Part> parts_ = std::vector<Part>(1);
};

}  // namespace tickgate::dispatch
