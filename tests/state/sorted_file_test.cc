#include "state/sorted_file.h"

#include <fstream>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/state/support.h"

namespace tickgate::state {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string_view>>;

class SortedFileTest : public testing::Test {
 protected:
  absl::StatusOr<Entries> ReadFrom(std::string_view key) const {
    const auto file = SortedFile::Open(path_);
    if (!file.ok()) return file.status();
    Entries entries;
    SortedFile::Cursor cursor = (*file)->Read();
    for (bool more = cursor.Seek(key); more; more = cursor.Next())
      entries.emplace(cursor.key(), cursor.value());
    if (!cursor.status().ok()) return cursor.status();
    return entries;
  }

  const ScratchFolder folder_;
  const std::string path_ = folder_.path() + "/1.sst";
  const std::string large_ = std::string(100'000, 'v');
  const Pairs pairs_ = {{"a", ""}, {{"a\0", 2}, large_}, {"b", "2"}, {"\xff", "3"}};
  const Entries entries_{pairs_.begin(), pairs_.end()};
};

TEST_F(SortedFileTest, ReadsFromAnyKey) {
  const absl::StatusOr<int64_t> bytes = SortedFile::Write(path_, pairs_);
  ASSERT_TRUE(bytes.ok());
  EXPECT_EQ(*bytes, std::filesystem::file_size(path_));
  EXPECT_LT(*bytes, large_.size() / 10);
  for (const char* key : {"", "a", "aa", "b", "\xff\xff"})
    EXPECT_EQ(ReadFrom(key).value(), Entries(entries_.lower_bound(key), entries_.end()));
}

TEST_F(SortedFileTest, AFailedWriteLeavesNothing) {
  EXPECT_FALSE(SortedFile::Write(path_, Pairs{{"b", ""}, {"a", ""}}).ok());
  {
    const FileSizeLimit limit(100);
    EXPECT_FALSE(SortedFile::Write(path_, pairs_).ok());
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
  EXPECT_TRUE(Says(ReadFrom("").status(), "1.sst"));
}

TEST_F(SortedFileTest, NoDamagedByteGivesOtherEntries) {
  const int64_t bytes = SortedFile::Write(path_, pairs_).value();
  int64_t refused = 0;
  for (int64_t at = 0; at < bytes; ++at) {
    const auto flip = [&] {
      std::fstream file(path_);
      const int byte = file.seekg(at).get();
      file.seekp(at).put(static_cast<char>(byte ^ (1 << (at % 8))));
    };
    flip();
    const absl::StatusOr<Entries> read = ReadFrom("");
    EXPECT_TRUE(!read.ok() || *read == entries_) << at;
    refused += read.ok() ? 0 : 1;
    flip();
  }
  EXPECT_GT(refused, bytes / 2);
  std::filesystem::resize_file(path_, bytes - 1);
  EXPECT_FALSE(ReadFrom("").ok());
}

}  // namespace
}  // namespace tickgate::state
