#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"

namespace tickgate::dispatch {

// A hash table of pointers, by the name that `NameOf` finds in what they point at. Once it is
// large it is many small ones, so that no insertion rehashes it all.
template <typename Pointer, typename NameOf>
class Table {
 public:
  // Null if there is none.
  auto* Find(std::string_view name) const {
    const Part& part = parts_[PartOf(name)];
    const auto found = part.find(name);
    return found == part.end() ? nullptr : std::to_address(*found);
  }
  void Prefetch(std::string_view name) const { parts_[PartOf(name)].prefetch(name); }
  void Insert(Pointer value) {
    if (parts_.size() == 1 && parts_[0].size() == kSplitAt) {
      Part all = std::move(parts_[0]);
      parts_ = std::vector<Part>(kParts);
      for (auto old = all.begin(); old != all.end();) {
        Part& part = parts_[PartOf(Name(*old))];
        part.insert(all.extract(old++));
      }
    }
    Part& part = parts_[PartOf(Name(value))];
    part.insert(std::move(value));
  }
  void Erase(std::string_view name) { parts_[PartOf(name)].erase(name); }

 private:
  static constexpr size_t kSplitAt = 3'500;
  static constexpr size_t kParts = 256;

  static std::string_view Name(std::string_view name) { return name; }
  static std::string_view Name(const Pointer& value) { return NameOf()(*value); }
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& one) const { return absl::HashOf(Name(one)); }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const auto& a, const auto& b) const { return Name(a) == Name(b); }
  };
  using Part = absl::flat_hash_set<Pointer, Hash, Equal>;

  size_t PartOf(std::string_view name) const {
    return parts_.size() == 1 ? 0 : absl::HashOf(name, kParts) % kParts;
  }

  std::vector<Part> parts_ = std::vector<Part>(1);
};

}  // namespace tickgate::dispatch
