// Finds the history cache, Kafka and a plain model equal through random faults.
#include <array>
#include <fstream>
#include <random>
#include <sstream>

#include "tests/gateway/history/cached_gateway.h"

namespace tickgate::gateway {
namespace {

using dispatch::Partition;
using dispatch::event::Ended;
using namespace std::string_literals;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int kSeeds = 4;
#else
constexpr int kSeeds = 16;
#endif
constexpr int kSteps = 60;

// Each is in the partition of its index's parity. Only the first four are option roots.
const std::array kSymbols = {"A"s,  "SPX"s,  "AA"s,      "SPXW"s, "A\0"s,
                             "SP"s, "A\0B"s, "SPX\0\0"s, "AAPL"s, "RARE"s};
const std::array kPrefixes = {"A"s, "A\0"s, "AA"s, "S"s, "SPX"s, "Z"s};

struct Tally {
  int64_t served = 0;
  int64_t scanned = 0;
  int64_t failures = 0;
  int stale_positions = 0;
  int rests = 0;
};

class Schedule {
 public:
  Schedule(uint64_t seed, Tally& tally) : engine_(seed), tally_(tally) {}

  void Run() {
    Start();
    for (int step = 0; step < kSteps && !testing::Test::HasFailure(); ++step) {
      const auto& [name, fault] = Pick(kFaults);
      absl::StrAppend(&story_, " ", name);
      SCOPED_TRACE(story_);
      (this->*fault)();
      for (int64_t n = Below(3); n > 0; --n) Work();
      ExpectWithinLimit();
      AskRecords();
      OneIn(2) ? AskLatest() : AskRows();
      AskFromStalePosition();
    }
    SCOPED_TRACE(story_ + " and at last");
    if (!testing::Test::HasFailure()) Rest();
    Stop();
  }

 private:
  struct Stale {
    size_t partition;
    std::string topic_id;
    kafka::Position position;
  };

  int64_t Below(size_t bound) { return static_cast<int64_t>(engine_() % bound); }
  int64_t Within(int64_t least, int64_t most) { return least + Below(most - least + 1); }
  bool OneIn(int odds) { return Below(odds) == 0; }
  template <typename List>
  typename List::const_reference Pick(const List& list) {
    return list[Below(list.size())];
  }
  const Partition& AnyPartition() { return *Pick(gateway_->partitions()); }

  void Append(const Partition& partition, int64_t count) {
    ModelLog& log = gateway_->LogOf(partition);
    const bool options = partition.topic->has_contracts();
    for (; count > 0; --count) {
      if (OneIn(150)) ++log.epoch;
      now_ns_ += Below(3) * kMillisecond;
      const int64_t time_ns = now_ns_ - (OneIn(20) ? Below(300) * kMillisecond : 0);
      const int64_t index = options ? Below(2) : std::min(Below(5), Below(5));
      const std::string& symbol = kSymbols[(2 * index) + partition.number];
      const size_t padding = OneIn(100) ? Below(50'000) : Below(options ? 1'500 : 100);
      ModelRecord record = Quote(symbol, static_cast<int>(Within(1, 4)), time_ns, padding);
      if (!options || OneIn(20)) {
        record.contract.clear();
        record.value = OneIn(20) ? "" : absl::StrCat(engine_(), std::string(padding, 'y'));
      }
      if (OneIn(20)) {
        record.tombstone = true;
        record.value.clear();
        if (OneIn(4)) record.contract.clear();
      }
      if (!record.contract.empty() && (record.tombstone || OneIn(3))) record.key = record.contract;
      if (OneIn(25)) record.key = record.symbol = "";
      log.Append(std::move(record));
      if (OneIn(8)) log.end += Within(1, 3);
    }
  }

  // What goes on between faults. The follower and the keeper may be late, or not come at all.
  void Work() {
    for (const Partition* partition : gateway_->partitions()) {
      if (!OneIn(3)) Append(*partition, Below(OneIn(10) ? 150 : 15));
      if (OneIn(4)) gateway_->LogOf(*partition).end += Within(1, 3);
    }
    const bool follows = !OneIn(4);
    while (!OneIn(12) && gateway_->Ingest(Within(1, 60))) {
      if (follows) gateway_->Follow();
    }
    if (!OneIn(4)) gateway_->Keep(Within(1, 6'000) * kMillisecond);
    if (follows) gateway_->Follow();
  }

  void Take(const Partition& partition) {
    const ModelLog& log = gateway_->LogOf(partition);
    gateway_->Own(partition, OneIn(2) ? log.end : Within(log.begin, log.end));
  }
  void Stop() {
    if (!gateway_) return;
    tally_.served += gateway_->cache().records_served();
    tally_.failures += gateway_->cache().files().failures();
    tally_.scanned += gateway_->scanned();
    gateway_.reset();
  }
  void Start() {
    Stop();
    if (OneIn(4)) limit_ = OneIn(2) ? kRoomyBytes : Within(32, 256) << 10;
    gateway_.emplace(kafka_, folder_, limit_, Pick(std::array{0, 16 << 10, 256 << 10, 4 << 20}));
    for (const Partition* partition : gateway_->partitions()) Take(*partition);
    gateway_->Keep();
  }

  // The faults.

  void Restart() {
    gateway_->Follow(/*last=*/true);
    Start();
  }
  void CrashWhileSaving() {
    std::map<fs::path, std::string> before;
    for (const fs::path& path : folder_.Files())
      before[path] = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    Work();
    gateway_->Follow(/*last=*/true);
    for (const auto& [path, bytes] : before) {
      if (!fs::exists(path)) std::ofstream(path) << bytes;
    }
    const fs::path draft = folder_.path() / "0000099999.sst.new";
    std::ofstream(draft) << "half a file";
    Start();
    EXPECT_FALSE(fs::exists(draft));
  }
  void Expire() {
    const Partition& partition = AnyPartition();
    ModelLog& log = gateway_->LogOf(partition);
    log.Expire(OneIn(6) ? log.end : Within(log.begin, (log.begin + log.end) / 2));
    const auto state = gateway_->StateOf(partition);
    if (state && state->head.next_offset < log.begin) Take(partition);
  }
  void Truncate() {
    const size_t index = Below(gateway_->partitions().size());
    const Partition& partition = *gateway_->partitions()[index];
    ModelLog& log = gateway_->LogOf(partition);
    const bool stopped = OneIn(2);
    if (OneIn(2)) gateway_->Settle();
    const int64_t to = std::max(log.begin, log.end - Below(OneIn(2) ? 4 : 80));
    for (const ModelRecord& lost : log.Between(to, log.end)) {
      stale_.push_back(
          {index, kafka_.topics.at(partition.topic->name()).id, {lost.offset + 1, lost.epoch}});
    }
    log.Truncate(to);
    Append(partition, Below(100));
    stopped ? Start() : Take(partition);
  }
  void Recreate() {
    const dispatch::Topic* topic = AnyPartition().topic;
    ModelKafka::Topic& model = kafka_.topics.at(topic->name());
    model = {.id = model.id + "'"};
    for (const Partition* partition : gateway_->partitions()) {
      if (partition->topic != topic) continue;
      Append(*partition, Below(100));
      Take(*partition);
    }
    if (OneIn(2)) Start();
  }
  void Move() {
    const Partition& partition = AnyPartition();
    gateway_->StateOf(partition) && OneIn(2) ? gateway_->Disown(partition) : Take(partition);
  }
  void ChangePolicy() {
    bool& compacted = kafka_.topics.at(AnyPartition().topic->name()).compacted;
    compacted = !compacted && OneIn(2);
  }
  void Damage() {
    const std::vector<fs::path> files = folder_.Files();
    if (files.empty()) return;
    const fs::path& path = Pick(files);
    const auto size = static_cast<int64_t>(fs::file_size(path));
    if (size == 0 || OneIn(4)) {
      fs::remove(path);
    } else if (OneIn(3)) {
      fs::resize_file(path, Below(size));
    } else {
      std::fstream file(path);
      for (int64_t flips = Within(1, 3); flips > 0; --flips) {
        const int64_t at = Below(size);
        const int byte = file.seekg(at).get();
        file.seekp(at).put(static_cast<char>(byte ^ Within(1, 255)));
      }
    }
    if (OneIn(3)) Start();
  }

  // With time and room, the cache comes to hold just what Kafka does.
  void Rest() {
    for (const Partition* partition : gateway_->partitions()) {
      if (!gateway_->StateOf(*partition)) Take(*partition);
    }
    const Question everything = gateway_->Everything();
    const Lines expected = Expected(kafka_, everything);
    // Only a read finds damage.
    gateway_->Settle();
    ASSERT_EQ(gateway_->Ask(everything)->lines, expected);
    gateway_->Settle();
    ExpectWithinLimit();
    const int64_t scanned = gateway_->scanned();
    ASSERT_EQ(gateway_->Ask(everything)->lines, expected);
    bool whole = limit_ == kRoomyBytes;
    const v1::GetStatusResponse status = gateway_->Status();
    for (const v1::TopicStatus& topic : status.topics()) {
      const bool compacted = kafka_.topics.at(topic.name()).compacted;
      whole &= !compacted;
      EXPECT_EQ(topic.history_problem(), compacted ? "it is compacted" : "");
      for (const Partition* partition : gateway_->partitions()) {
        if (partition->topic->name() != topic.name()) continue;
        SCOPED_TRACE(partition->key);
        const ModelLog& log = gateway_->LogOf(*partition);
        const auto holdings = gateway_->cache().HoldingsOf(
            *partition, gateway_->StateOf(*partition)->tenure, log.end);
        ASSERT_EQ(holdings.has_value(), !compacted);
        if (compacted) continue;
        EXPECT_GE(holdings->gap_to, log.begin) << "it has kept what Kafka has not";
        if (limit_ != kRoomyBytes) continue;
        EXPECT_EQ(holdings->gap_to, log.begin);
        if (log.records.empty()) continue;
        EXPECT_GT(topic.history_start_ns(), 0);
        EXPECT_LE(topic.history_start_ns(), log.records.front().time_ns);
      }
    }
    if (!whole) return;
    EXPECT_EQ(gateway_->scanned(), scanned);
    ++tally_.rests;
  }

  // The questions.

  void ExpectWithinLimit() {
    int64_t bytes = 0;
    for (const fs::path& path : folder_.Files()) bytes += static_cast<int64_t>(fs::file_size(path));
    EXPECT_LE(bytes, gateway_->cache().files().bytes());
    EXPECT_LE(gateway_->cache().files().bytes(), limit_);
  }
  Question AnyQuestion() {
    Question question{.appetite = int64_t{1} << Within(OneIn(8) ? 0 : 11, 20)};
    std::vector<std::string> symbols;
    std::vector<std::string> prefixes;
    for (int64_t n = Within(1, 3); n > 0; --n)
      OneIn(4) ? prefixes.push_back(Pick(kPrefixes)) : symbols.push_back(Pick(kSymbols));
    if (!OneIn(4)) question.selection.symbols = {symbols, prefixes};
    for (const Partition* partition : gateway_->partitions()) {
      if (OneIn(3)) continue;
      const ModelLog& log = gateway_->LogOf(*partition);
      const int64_t from = OneIn(2) ? log.begin : Within(log.begin, log.end);
      question.ranges.push_back(
          gateway_->Range(*partition, OneIn(2) ? log.PositionAt(from) : kafka::Position{from},
                          OneIn(2) ? log.end : Within(from, log.end)));
    }
    return question;
  }
  void AskRecords() {
    Question question = AnyQuestion();
    dispatch::Selection& selection = question.selection;
    if (OneIn(3)) selection.start_ns = Within(kFirstTimeNs, now_ns_);
    if (OneIn(3)) selection.end_ns = Within(std::max(selection.start_ns, kFirstTimeNs), now_ns_);
    const auto answer = gateway_->Ask(question);
    EXPECT_EQ(answer->outcome, Ended::kComplete);
    EXPECT_EQ(answer->lines, Expected(kafka_, question));
    for (const dispatch::StreamPosition& range : question.ranges) {
      const auto seen = gateway_->archive().FindWindow(range, selection);
      if (!seen) continue;
      const auto beyond = gateway_->LogOf(*range.partition)
                              .Between(std::max(seen->from, seen->reach.any), seen->to);
      EXPECT_TRUE(std::ranges::none_of(beyond, [&](const ModelRecord& one) {
        return selection.InWindow(one.time_ns);
      })) << "a replay would end too soon";
    }
  }
  void AskLatest() {
    Question question = AnyQuestion();
    question.latest_only = true;
    Lines latest;
    for (const auto& [partition, topic_id, from, to] : question.ranges) {
      std::map<std::pair<std::string, std::string>, const ModelRecord*> rows;
      for (const ModelRecord& one : gateway_->LogOf(*partition).Between(from.next_offset, to)) {
        const bool is_row =
            !partition->topic->has_contracts() || one.tombstone || !one.contract.empty();
        if (is_row && !one.symbol.empty() && Selects(question.selection, one))
          rows[{one.symbol, one.contract}] = &one;
      }
      for (const auto& [name, one] : rows) latest.push_back(Line(*partition, one->view()));
    }
    std::ranges::sort(latest);
    const auto answer = gateway_->Ask(question);
    EXPECT_EQ(answer->outcome, Ended::kComplete);
    EXPECT_TRUE(std::ranges::includes(answer->lines, latest)) << "a row's last record is missing";
    EXPECT_TRUE(std::ranges::includes(Expected(kafka_, question), answer->lines));
  }
  void AskRows() {
    const Question question = AnyQuestion();
    const int depth = Pick(std::array{1, 1, 2, 20});
    EXPECT_EQ(gateway_->Recall(question, depth), ExpectedRows(kafka_, question, depth));
  }
  void AskFromStalePosition() {
    if (stale_.empty()) return;
    const auto& [index, topic_id, position] = Pick(stale_);
    const Partition& partition = *gateway_->partitions()[index];
    const ModelLog& log = gateway_->LogOf(partition);
    Question question = AnyQuestion();
    question.ranges = {gateway_->Range(partition, position, log.end)};
    if (question.ranges[0].topic_id != topic_id || position.next_offset >= log.end ||
        !log.Diverges(position)) {
      return;
    }
    const auto answer = gateway_->Ask(question);
    EXPECT_EQ(answer->outcome, Ended::kTruncated) << partition.key << "@" << position.next_offset;
    EXPECT_EQ(answer->lines, Lines());
    ++tally_.stale_positions;
  }

  static constexpr auto kFaults = std::to_array<std::pair<const char*, void (Schedule::*)()>>({
      {"work", &Schedule::Work},
      {"work", &Schedule::Work},
      {"work", &Schedule::Work},
      {"restart", &Schedule::Restart},
      {"crash", &Schedule::Start},
      {"crash-while-saving", &Schedule::CrashWhileSaving},
      {"expire", &Schedule::Expire},
      {"truncate", &Schedule::Truncate},
      {"truncate", &Schedule::Truncate},
      {"recreate", &Schedule::Recreate},
      {"move", &Schedule::Move},
      {"change-policy", &Schedule::ChangePolicy},
      {"damage", &Schedule::Damage},
      {"damage", &Schedule::Damage},
      {"rest", &Schedule::Rest},
  });

  std::mt19937_64 engine_;
  Tally& tally_;
  std::string story_ = "after";
  ModelKafka kafka_;
  int64_t now_ns_ = kFirstTimeNs;
  std::vector<Stale> stale_;
  const CacheFolder folder_;
  int64_t limit_ = kRoomyBytes;
  std::optional<CachedGateway> gateway_;
};

// To try other schedules, pass --gtest_random_seed=N, perhaps with --gtest_repeat and
// --gtest_shuffle.
TEST(HistoryCache, AnswersAsKafkaDoesThroughFaults) {
  const int round =
      GTEST_FLAG_GET(random_seed) == 0 ? 0 : testing::UnitTest::GetInstance()->random_seed();
  Tally tally;
  for (int seed = round * kSeeds; seed < (round + 1) * kSeeds; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Schedule(seed, tally).Run();
    if (HasFailure()) return;
  }
  EXPECT_GT(tally.served, kSeeds * 2'000) << "the schedules no longer read the cache";
  EXPECT_GT(tally.scanned, kSeeds * 2'000) << "the schedules no longer read Kafka";
  EXPECT_GT(tally.failures, kSeeds) << "the schedules no longer damage files";
  EXPECT_GT(tally.stale_positions, kSeeds * 3) << "the schedules no longer truncate";
  EXPECT_GT(tally.rests, kSeeds / 2) << "the schedules no longer rest with room";
}

}  // namespace
}  // namespace tickgate::gateway
