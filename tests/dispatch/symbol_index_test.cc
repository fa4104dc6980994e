#include <algorithm>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "dispatch/topics/catalog.h"
#include "dispatch/topics/near_matches.h"
#include "gtest/gtest.h"

namespace tickgate::dispatch {
namespace {

using Names = std::set<std::string>;

// An index of short symbols from few characters, so that many are near each other.
class RandomIndex : public testing::TestWithParam<int> {
 protected:
  RandomIndex() {
    for (int i = 0; i < 600; ++i) {
      const std::string symbol = Word(7);
      if (names_.insert(symbol).second) {
        index_.Add(symbol, partition_);
      } else {
        names_.erase(symbol);
        index_.Remove(symbol, partition_);
      }
    }
  }
  std::string Word(size_t longest) {
    std::string word(1 + (random_() % longest), ' ');
    for (char& c : word) c = "AABBCCa.\xff"[random_() % 9];
    return word;
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  const Partition partition_;
  SymbolIndex index_;
  Names names_;
};

TEST_P(RandomIndex, PagesAddUpToTheSetInOrder) {
  const SymbolSet set({Word(3), Word(3), Word(2), Word(1)}, {Word(2), Word(2)});
  std::vector<SymbolIndex::Entry> found;
  for (std::optional<std::string> from = ""; from;) {
    from = index_.Find(set, *from, 2 + GetParam(), found);
  }
  std::vector<std::string> expected;
  std::ranges::copy_if(names_, std::back_inserter(expected),
                       [&](const std::string& name) { return set.Contains(name); });
  EXPECT_TRUE(std::ranges::equal(found, expected, {}, &SymbolIndex::Entry::symbol));
}

TEST_P(RandomIndex, FindsEveryNearMatchThatAScanWould) {
  size_t matches = 0;
  for (int i = 0; i < 30; ++i) {
    const std::string wanted = Word(7);
    std::vector<SymbolIndex::Entry> entries;
    index_.FindNear(wanted, entries);
    const std::vector<std::string> stems = Stems(FoldWanted(wanted));
    for (const std::string& name : names_) {
      const std::vector<std::string> own = Stems(Fold(name));
      // Only the first spellings of one symbol are listed, and the shortest have many.
      if (own[0].size() < 3 || std::ranges::find_first_of(own, stems) == own.end()) continue;
      ++matches;
      EXPECT_GT(std::ranges::count(entries, name, &SymbolIndex::Entry::symbol), 0)
          << name << " is near " << wanted;
    }
  }
  EXPECT_GT(matches, 30U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomIndex, testing::Range(0, 20));

}  // namespace
}  // namespace tickgate::dispatch
