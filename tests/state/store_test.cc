#include "state/store.h"

#include <fstream>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "rocksdb/perf_context.h"
#include "state/bookmark.h"
#include "state/folder.h"
#include "tests/state/support.h"

namespace tickgate::state {
namespace {

namespace fs = std::filesystem;

class StoreTest : public testing::Test {
 protected:
  absl::Status TryOpen(const std::string& label = "tests") {
    return Store::Open({.path = folder_.path(), .label = label}).status();
  }

  static void Put(Store& store, const Entries& entries) {
    Store::Batch batch(store);
    for (const auto& [key, value] : entries) batch.Put(key, value);
    ASSERT_EQ(store.Write(batch), absl::OkStatus());
  }

  // Leaves 20,000 keys, under the even prefixes, in the log. The next Open moves them to a table.
  void Fill() {
    Entries entries;
    for (int i = 0; i < 20'000; ++i) {
      entries.emplace(absl::StrFormat("%08d/%d", i / 10 * 2, i), absl::StrCat(i * 7919));
    }
    Put(*OpenOrDie(folder_.path()), entries);
  }

  fs::path FileEndingIn(std::string_view ending) const {
    for (const auto& entry : fs::recursive_directory_iterator(folder_.path())) {
      if (entry.path().string().ends_with(ending)) return entry.path();
    }
    return {};
  }

  static void Scribble(const fs::path& path) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(static_cast<std::streamoff>(fs::file_size(path) / 3));
    file << "scribble";
  }

  ScratchFolder folder_;
};

TEST_F(StoreTest, AgreesWithAMapThroughWritesClearsAndRestarts) {
  std::mt19937 random(1);
  const auto prefix = [&] { return std::string(kPrefixBytes, "\x00\x01z\xff"[random() % 4]); };
  const auto key = [&] { return prefix() + std::string(random() % 4, "\x00\xff"[random() % 2]); };
  Entries model;
  std::unique_ptr<Store> store = OpenOrDie(folder_.path());
  for (int round = 1; round <= 200; ++round) {
    {
      Store::Batch batch(*store);
      for (int i = 0; i < 10; ++i) {
        const std::string chosen = key();
        if (const auto action = random() % 3; action == 0) {
          batch.Put(chosen, model[chosen] = absl::StrCat(round, ".", i));
        } else if (action == 1) {
          batch.Delete(chosen);
          model.erase(chosen);
        } else {
          ASSERT_EQ(batch.Get(chosen).value(),
                    model.contains(chosen) ? std::optional(model[chosen]) : std::nullopt);
        }
      }
      batch.SetBookmark(absl::StrCat(round));
      ASSERT_EQ(store->Write(batch), absl::OkStatus());
    }
    ASSERT_EQ(store->GetBookmark().value(), absl::StrCat(round));
    if (round % 37 == 0) {
      ASSERT_EQ(store->Clear(), absl::OkStatus());
      ASSERT_EQ(store->GetBookmark().value(), std::nullopt);
      model.clear();
    }
    if (round % 38 == 0) {
      store.reset();
      store = OpenOrDie(folder_.path());
    }
    const std::string start = key();
    Entries expected = model;
    std::erase_if(expected, [&](const auto& entry) { return !entry.first.starts_with(start); });
    ASSERT_EQ(ScanAll(store->Read(), start), expected);
  }
}

TEST_F(StoreTest, AViewIgnoresLaterWrites) {
  const auto store = OpenOrDie(folder_.path());
  Put(*store, {{"prefix-1a", "old"}});
  Store::View view = store->Read();
  Put(*store, {{"prefix-1a", "new"}, {"prefix-1b", "new"}});
  EXPECT_EQ(ScanAll(std::move(view), "prefix-1"), (Entries{{"prefix-1a", "old"}}));
}

TEST_F(StoreTest, AShortKeyFailsItsWholeBatch) {
  const auto store = OpenOrDie(folder_.path());
  Store::Batch batch(*store);
  batch.Put("prefix-1a", "value");
  batch.Put("mark", "value");
  EXPECT_TRUE(Says(store->Write(batch), "shorter than its prefix"));
  EXPECT_EQ(store->Get("prefix-1a").value(), std::nullopt);
  EXPECT_TRUE(Says(store->Read().Scan("short", [](auto, auto) {}), "shorter than its prefix"));
}

TEST_F(StoreTest, TheBloomFilterAnswersForAbsentPrefixes) {
  Fill();
  const auto store = OpenOrDie(folder_.path());
  rocksdb::SetPerfLevel(rocksdb::PerfLevel::kEnableCount);
  rocksdb::get_perf_context()->Reset();
  for (int odd = 1; odd < 2000; odd += 2) {
    ASSERT_EQ(ScanAll(store->Read(), absl::StrFormat("%08d", odd)).size(), 0U);
  }
  EXPECT_GT(rocksdb::get_perf_context()->bloom_sst_miss_count, 950U);
  EXPECT_EQ(ScanAll(store->Read(), "00000124").size(), 10U);
}

TEST_F(StoreTest, RefusesALockedFolder) {
  const auto store = OpenOrDie(folder_.path());
  EXPECT_TRUE(Says(TryOpen(), folder_.path() + " is locked"));
}

TEST_F(StoreTest, RefusesAnotherLabelOrFormat) {
  ASSERT_EQ(TryOpen("apples"), absl::OkStatus());
  EXPECT_TRUE(Says(TryOpen("pears\n"), R"(holds "apples", not "pears\n")"));
  std::stringstream label;
  label << std::ifstream(folder_.path() + "/LABEL").rdbuf();
  EXPECT_EQ(label.str(), "tickgate store 1\napples\n");

  std::ofstream(folder_.path() + "/LABEL") << "tickgate store 2\napples\n";
  EXPECT_TRUE(Says(TryOpen("apples"), R"(has the format "tickgate store 2")"));
  std::ofstream(folder_.path() + "/LABEL") << "";
  EXPECT_TRUE(Says(TryOpen("apples"), "is damaged"));
}

TEST_F(StoreTest, LeavesAForeignFolderUntouched) {
  std::ofstream(folder_.path() + "/thesis.tex") << "precious";
  EXPECT_TRUE(Says(TryOpen(), R"(holds other files, such as "thesis.tex")"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
  EXPECT_TRUE(
      Says(Store::Open({.path = folder_.path() + "/thesis.tex"}).status(), "cannot be created"));
}

TEST_F(StoreTest, TakesAFreshVolume) {
  fs::create_directory(folder_.path() + "/lost+found");
  EXPECT_EQ(TryOpen(), absl::OkStatus());
}

TEST_F(StoreTest, ReportsADamagedLog) {
  Fill();
  Scribble(FileEndingIn(".log"));
  EXPECT_TRUE(Says(TryOpen(), "is damaged"));
}

TEST_F(StoreTest, DropsAWriteThatACrashCutShort) {
  Fill();
  fs::resize_file(FileEndingIn(".log"), fs::file_size(FileEndingIn(".log")) - 100);
  EXPECT_EQ(ScanAll(OpenOrDie(folder_.path())->Read(), "00000000").size(), 0U);
}

TEST_F(StoreTest, ReportsADamagedOrMissingFile) {
  Fill();
  ASSERT_EQ(TryOpen(), absl::OkStatus());
  Scribble(FileEndingIn(".sst"));
  EXPECT_TRUE(Says(TryOpen(), "is damaged"));
  fs::remove(FileEndingIn(".sst"));
  EXPECT_TRUE(Says(TryOpen(), "is damaged"));
  fs::remove(FileEndingIn("CURRENT"));
  EXPECT_TRUE(Says(TryOpen(), "is damaged"));
}

TEST_F(StoreTest, AWriteThatDoesNotFitChangesNothing) {
  std::unique_ptr<Store> store = OpenOrDie(folder_.path());
  Put(*store, {{"prefix-1a", "kept"}});
  {
    const FileSizeLimit limit(1 << 20);
    Store::Batch batch(*store);
    batch.Put("prefix-1a", "lost");
    batch.Put("prefix-1b", std::string(2 << 20, 'x'));
    EXPECT_TRUE(Says(store->Write(batch), folder_.path() + " cannot be read or written"));
  }
  EXPECT_EQ(ScanAll(store->Read(), "prefix-1"), (Entries{{"prefix-1a", "kept"}}));
  store.reset();
  EXPECT_EQ(ScanAll(OpenOrDie(folder_.path())->Read(), "prefix-1"),
            (Entries{{"prefix-1a", "kept"}}));
}

TEST_F(StoreTest, WritesResumeAfterAFailureAndReadsNeverStop) {
  std::unique_ptr<Store> store = OpenOrDie(folder_.path());
  Put(*store, {{"prefix-1a", "kept"}});
  std::optional<Store::View> earlier = store->Read();
  const auto write = [&](size_t bytes) {
    Store::Batch batch(*store);
    batch.Put("prefix-1b", std::string(bytes, 'x'));
    return store->Write(batch);
  };
  const Entries kept = {{"prefix-1a", "kept"}};
  std::optional<FileSizeLimit> limit(1);
  EXPECT_FALSE(write(100).ok());
  EXPECT_FALSE(write(100).ok());
  EXPECT_EQ(ScanAll(*std::exchange(earlier, std::nullopt), "prefix-1"), kept);
  EXPECT_FALSE(write(100).ok());
  EXPECT_FALSE(store->Sync().ok());
  EXPECT_EQ(store->Get("prefix-1a").value(), "kept");
  Store::View meanwhile = store->Read();

  limit.reset();
  for (const absl::Time deadline = absl::Now() + absl::Seconds(30); !write(1).ok();) {
    ASSERT_LT(absl::Now(), deadline);
    absl::SleepFor(absl::Milliseconds(5));
  }
  EXPECT_EQ(store->Sync(), absl::OkStatus());
  EXPECT_EQ(ScanAll(std::move(meanwhile), "prefix-1"), kept);
  EXPECT_EQ(store->Get("prefix-1b").value(), "x");
}

TEST(FolderTest, TemporaryFoldersGoWithTheirOwnerOrAfterItsCrash) {
  std::unique_ptr<Folder> living = Folder::Claim("", "tests").value();
  const fs::path path = living->path();
  const fs::path crashed = path.string() + "-crashed";
  const fs::path named = path.string() + "-named";
  fs::copy(path, crashed);
  ASSERT_TRUE(Folder::Claim(named, "tests").ok());

  ASSERT_TRUE(Folder::Claim("", "tests").ok());
  EXPECT_FALSE(fs::exists(crashed));
  EXPECT_GT(fs::remove_all(named), 0U);
  EXPECT_TRUE(fs::exists(path));
  living.reset();
  EXPECT_FALSE(fs::exists(path));
}

TEST(BookmarkTest, KeepsItsBytes) {
  const Bookmark bookmark{.topic = "t",
                          .topic_id = "id",
                          .current_at = absl::FromUnixNanos(0x0102),
                          .positions = {{.next_offset = 5, .epoch = 7}, {}}};
  const std::string bytes = EncodeBookmark(bookmark);
  EXPECT_EQ(absl::BytesToHexString(bytes),
            "01"
            "0000000174"
            "000000026964"
            "0000000000000102"
            "000000000000000500000007"
            "0000000000000000ffffffff");
  EXPECT_EQ(DecodeBookmark(bytes), bookmark);
  EXPECT_EQ(DecodeBookmark(bytes.substr(0, bytes.size() - 1)), std::nullopt);
  EXPECT_EQ(DecodeBookmark("\x02" + bytes.substr(1)), std::nullopt);
}

}  // namespace
}  // namespace tickgate::state
