#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/inlined_vector.h"
#include "base/mutex.h"
#include "dispatch/topics/small_string.h"
#include "dispatch/topics/symbol_set.h"

namespace tickgate::dispatch {

struct Partition;

// The symbols that a topic has rows of on this gateway, in order, and the partitions that they are
// on. Thread-safe. Lanes call it under their locks, so no call holds its own for long.
class SymbolIndex {
 public:
  using Homes = absl::InlinedVector<const Partition*, 2>;
  struct Entry {
    std::string symbol;
    Homes partitions;
  };

  void Add(std::string_view symbol, const Partition& partition);
  void Remove(std::string_view symbol, const Partition& partition);
  // Whether a symbol has ever been on two partitions at once.
  bool has_split() const { return has_split_; }

  // Appends the set's symbols from `from` on, in at most `steps` steps, which must be two or more.
  // Returns the `from` to go on with, or nothing at the end.
  std::optional<std::string> Find(const SymbolSet& set, const std::string& from, int steps,
                                  std::vector<Entry>& out) const;
  // Appends the symbols that are near `wanted`, some more than once. The cost goes by its length,
  // not by the number of symbols.
  void FindNear(std::string_view wanted, std::vector<Entry>& out) const;

 private:
  struct Less {
    using is_transparent = void;
    static std::string_view View(std::string_view text) { return text; }
    static std::string_view View(const SmallString& text) { return text.view(); }
    bool operator()(const auto& a, const auto& b) const { return View(a) < View(b); }
  };
  using Map = absl::btree_multimap<SmallString, const Partition*, Less>;
  using At = Map::const_iterator;

  // Appends the symbol at `first`, with all its partitions. Returns where the next one is.
  At Append(At first, std::vector<Entry>& out) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AppendIfAny(std::string_view symbol, std::vector<Entry>& out) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The first folded symbol that is not before `from`.
  std::optional<std::string_view> FirstFolded(const std::string& from) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FindFolded(const std::string& folded, std::vector<Entry>& out) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<bool> has_split_ = false;
  mutable Mutex mutex_;
  Map homes_ ABSL_GUARDED_BY(mutex_);
  // The folded form and the symbol, of those symbols where the two differ.
  absl::btree_set<std::pair<std::string, std::string>> folded_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::dispatch
