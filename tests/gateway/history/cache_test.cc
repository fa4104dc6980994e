#include <random>

#include "gateway/cache/keys.h"
#include "tests/gateway/history/cached_gateway.h"

namespace tickgate::gateway {
namespace {

using namespace std::string_literals;

Lines Unpacked(std::string_view bytes, bool& sound) {
  // A copy of just this size, so that a sanitizer sees any read past it.
  const std::vector<char> copy(bytes.begin(), bytes.end());
  Lines lines;
  sound = Unpack({copy.data(), copy.size()}, [&](const kafka::Record& record) {
    EXPECT_LE(record.key.size() + record.value.size(), copy.size());
    lines.push_back(Line({}, record));
    return true;
  });
  return lines;
}

TEST(PackedRecords, CutBytesGiveTheRecordsBeforeTheCut) {
  const std::string large(300, 'v');
  RecordPacker packer;
  Lines lines;
  std::vector<size_t> ends;
  for (const kafka::Record& record :
       std::vector<kafka::Record>{{0, 0, kafka::kNoEpoch, false, "", ""},
                                  {1, kFirstTimeNs, 0, false, "A", large},
                                  {2, kFirstTimeNs - 1, 0, true, "A", ""},
                                  {int64_t{1} << 40, INT64_MAX, 7, false, {"A\0", 2}, "v"},
                                  {INT64_MAX, 0, kafka::kNoEpoch, true, "", ""}}) {
    packer.Add(record);
    lines.push_back(Line({}, record));
    ends.push_back(packer.bytes().size());
  }
  for (size_t size = 0; size <= ends.back(); ++size) {
    bool sound = false;
    const auto whole = std::ranges::upper_bound(ends, size) - ends.begin();
    EXPECT_EQ(Unpacked(packer.bytes().substr(0, size), sound),
              Lines(lines.begin(), lines.begin() + whole));
    EXPECT_TRUE(sound || !std::ranges::binary_search(ends, size)) << size;
  }
  bool sound = true;
  Unpacked(packer.bytes().substr(0, ends[1] - 1), sound);
  EXPECT_FALSE(sound);
}

TEST(PackedRecords, RandomBytesAreReadWithinTheirBounds) {
  std::mt19937 random(1);
  int refused = 0;
  size_t records = 0;
  for (int i = 0; i < 20'000; ++i) {
    std::string bytes(random() % 24, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() % (4 << (random() % 7)));
    bool sound = false;
    records += Unpacked(bytes, sound).size();
    refused += sound ? 0 : 1;
  }
  EXPECT_GT(refused, 10'000);
  EXPECT_GT(records, 10);
}

class CacheTest : public testing::Test {
 protected:
  // With a ring that holds all, or nothing.
  void Start(int64_t ring_bytes = 0, int64_t cache_bytes = kRoomyBytes) {
    gateway_.emplace(kafka_, folder_, cache_bytes, ring_bytes);
    gateway_->OwnAllAtEnd();
    gateway_->Keep();
  }
  void Tick(int count, const std::string& symbol = "A") {
    for (; count > 0; --count) {
      ticks_.Append({.time_ns = now_ns_ += kMillisecond,
                     .key = symbol,
                     .value = absl::StrCat(R"({"price":)", ticks_.end, "}"),
                     .symbol = symbol});
    }
  }
  void Chain(int contracts, size_t padding) {
    for (int strike = 1; strike <= contracts; ++strike)
      options_.Append(Quote("SPX", strike, now_ns_ += kMillisecond, padding));
  }
  // What version_1.sst was made of, so it must not change.
  void AppendSample() {
    Tick(5);
    ticks_.end += 2;
    now_ns_ -= kSecond;
    Tick(3, "A\0B"s);
    ++ticks_.epoch;
    Tick(2, "");
    ticks_.Append({.time_ns = now_ns_, .tombstone = true, .key = "A", .symbol = "A"});
    Chain(4, 10);
    Chain(3, 10);
  }
  void ExpectAllFromCache() {
    const int64_t scanned = gateway_->scanned();
    const Question everything = gateway_->Everything();
    EXPECT_EQ(gateway_->Ask(everything)->lines, Expected(kafka_, everything));
    EXPECT_EQ(gateway_->Recall(everything, 1), ExpectedRows(kafka_, everything, 1));
    EXPECT_EQ(gateway_->scanned(), scanned);
  }

  ModelKafka kafka_;
  ModelLog& ticks_ = kafka_.LogOf({ModelKafka::kTicks, 0});
  ModelLog& options_ = kafka_.LogOf({ModelKafka::kOptions, 0});
  int64_t now_ns_ = kFirstTimeNs;
  const CacheFolder folder_;
  std::optional<CachedGateway> gateway_;
};

TEST_F(CacheTest, ReadsASavedFileOfVersion1) {
  AppendSample();
  fs::create_directory(folder_.path());
  fs::copy_file("tests/gateway/history/version_1.sst", folder_.path() / "0000000001.sst");
  Start();
  ExpectAllFromCache();
  EXPECT_EQ(gateway_->Status().history().records_backfilled(), 0);
}

// It leaves the file among the test's outputs, to be checked in when there is a new version.
TEST_F(CacheTest, ReadsItsOwnFileUnlessItHasAnotherVersion) {
  AppendSample();
  Start();
  SegmentBuilder builder;
  dispatch::BatchBuilder records;
  std::map<const dispatch::Partition*, Intake> intakes;
  for (const dispatch::Partition* partition : gateway_->partitions()) {
    intakes[partition].origin = {"id", 1};
    for (const ModelRecord& one : gateway_->LogOf(*partition).records)
      records.Add(*partition, one.view());
  }
  const auto batch = records.Finish(0);
  market::Encoder encoder;
  for (uint32_t i = 0; i < batch->entries().size(); ++i) batch->FindContract(i, encoder);
  builder.Add(*batch, [&](const dispatch::Partition& partition) { return &intakes[&partition]; });
  fs::create_directory(folder_.path());
  const fs::path path = folder_.path() / "0000000001.sst";
  auto written = builder.Write(path, now_ns_, [](const auto&, const auto&) { return true; });
  ASSERT_TRUE(written.ok());
  if (const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR"))
    fs::copy_file(path, fs::path(outputs) / "sample.sst", fs::copy_options::overwrite_existing);
  Start();
  ExpectAllFromCache();

  written->manifest.set_version(kSegmentVersion + 1);
  const std::string manifest = written->manifest.SerializeAsString();
  const std::pair<std::string, std::string_view> entry(keys::kManifest, manifest);
  ASSERT_TRUE(state::SortedFile::Write(path, {&entry, 1}).ok());
  EXPECT_THAT(ReadManifest(**state::SortedFile::Open(path)).status(),
              Fails(absl::StatusCode::kFailedPrecondition, "another version"));
  Start();
  EXPECT_FALSE(fs::exists(path));
  EXPECT_EQ(gateway_->Status().history().failures(), 1);
  gateway_->Settle();
  ExpectAllFromCache();
}

TEST_F(CacheTest, RecallingAChainReadsAboutTwoCycles) {
  constexpr int kContracts = 400;
  for (int cycle = 0; cycle < 30; ++cycle) Chain(kContracts, 200);
  Start();
  gateway_->Settle();
  ASSERT_GT(folder_.Files().size(), 2);
  for (int64_t cut = options_.end; cut > 0; cut -= 317) {
    const Question question{.selection = {.symbols = {{"SPX"}, {}}},
                            .ranges = {gateway_->Range(*gateway_->partitions()[2], {0}, cut)}};
    const int64_t served = gateway_->cache().records_served();
    EXPECT_EQ(gateway_->Recall(question, 1), ExpectedRows(kafka_, question, 1));
    EXPECT_LE(gateway_->cache().records_served() - served, kContracts * 5 / 2) << cut;
  }
  EXPECT_EQ(gateway_->scanned(), 0);
}

TEST_F(CacheTest, OffsetsThatHeldNoRecordMayBeUsedAgain) {
  Tick(5);
  ticks_.end += 3;
  Start();
  gateway_->Settle();
  ticks_.Truncate(5);
  Tick(10);
  // It stores later records, and stops before it has read the ones in between.
  Start(kRoomyBytes);
  Tick(5);
  gateway_->Ingest(100);
  gateway_->Follow(/*last=*/true);
  Start();
  gateway_->Settle();
  ExpectAllFromCache();
}

TEST_F(CacheTest, ChecksAPositionThatFollowsARunWithNoRecord) {
  ticks_.epoch = 1;
  Tick(5);
  Start();
  gateway_->Settle();
  ticks_.end += 3;
  gateway_->Settle();
  Tick(5);
  gateway_->Settle();
  Start();
  Question question{.ranges = {gateway_->Range(*gateway_->partitions()[0], {7, 0}, ticks_.end)}};
  EXPECT_EQ(gateway_->Ask(question)->outcome, dispatch::event::Ended::kTruncated);
  question.ranges[0].position.epoch = 1;
  EXPECT_EQ(gateway_->Ask(question)->lines, Expected(kafka_, question));
  EXPECT_EQ(gateway_->scanned(), 0);
}

TEST_F(CacheTest, APartitionWithNoRecordDoesNotHideWhereHistoryStarts) {
  Tick(5);
  kafka_.LogOf({ModelKafka::kTicks, 1}).end = 2;
  Start();
  gateway_->Settle();
  EXPECT_EQ(gateway_->Status().topics(0).history_start_ns(), ticks_.records[0].time_ns);
}

TEST_F(CacheTest, AFullCacheServesAllFromTheTimeThatItGives) {
  Start(kRoomyBytes, int64_t{64} << 10);
  for (int i = 0; i < 100; ++i) {
    Tick(200);
    gateway_->Settle();
  }
  Start(0, int64_t{64} << 10);
  gateway_->Settle();
  const int64_t start_ns = gateway_->Status().topics(0).history_start_ns();
  ASSERT_GT(start_ns, ticks_.records.front().time_ns);
  ASSERT_LT(start_ns, now_ns_ - kSecond);
  const int64_t from =
      std::ranges::lower_bound(ticks_.records, start_ns, {}, &ModelRecord::time_ns)->offset;
  const Question question{
      .ranges = {gateway_->Range(*gateway_->partitions()[0], {from}, ticks_.end)}};
  EXPECT_EQ(gateway_->Ask(question)->lines, Expected(kafka_, question));
  EXPECT_EQ(gateway_->scanned(), 0);
}

}  // namespace
}  // namespace tickgate::gateway
