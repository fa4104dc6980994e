// A gateway's lanes, history cache and archive as they are in production, on one thread.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "dispatch/sources/recall.h"
#include "dispatch/sources/replay.h"
#include "gateway/history/archive.h"
#include "gateway/history/cache_keeper.h"
#include "tests/gateway/fakes.h"
#include "tests/gateway/history/model_kafka.h"

namespace tickgate::gateway {

namespace fs = std::filesystem;

inline constexpr int64_t kFirstTimeNs = 1'700'000'000 * kSecond;
inline constexpr int64_t kRoomyBytes = int64_t{8} << 20;

// In memory if it can be, since every file is synced.
class CacheFolder {
 public:
  CacheFolder() { CHECK(mkdtemp(parent_.data()) != nullptr); }
  CacheFolder(const CacheFolder&) = delete;
  ~CacheFolder() { fs::remove_all(parent_); }

  fs::path path() const { return fs::path(parent_) / "history"; }
  // Oldest first.
  std::vector<fs::path> Files() const {
    std::error_code absent;
    std::vector<fs::path> files(fs::directory_iterator(path(), absent), {});
    std::ranges::sort(files);
    return files;
  }

 private:
  std::string parent_ =
      (fs::is_directory("/dev/shm") ? "/dev/shm/" : testing::TempDir()) + "history-test-XXXXXX";
};

using Lines = std::vector<std::string>;

// All of a record, in a form that compares and prints well.
inline std::string Line(const dispatch::Partition& partition, const kafka::Record& record) {
  return absl::StrFormat("%s@%06d e%d t%d %s %s %d:%x", partition.key, record.offset, record.epoch,
                         record.time_ns, absl::CEscape(record.key),
                         record.tombstone ? "null" : "value", record.value.size(),
                         SymbolChecksum(record.value));
}

struct Question {
  dispatch::Selection selection{.symbols = {{}, {""}}};
  std::vector<dispatch::StreamPosition> ranges;
  int64_t appetite = int64_t{1} << 20;
  bool latest_only = false;
};

// Takes whatever it is given, and now and then asks for a pause.
class Collector final : public dispatch::Errand {
 public:
  Collector(const Question& question, const dispatch::Feeders& feeders,
            dispatch::Resources& resources)
      : Errand(std::make_shared<dispatch::Selection>(question.selection), question.ranges, feeders,
               resources),
        appetite_(question.appetite),
        latest_only_(question.latest_only) {}

  void OnRecords(dispatch::Delivery& delivery, dispatch::Entries entries) override {
    for (const uint32_t i : entries) {
      const dispatch::Batch::Entry& entry = delivery.batch().entries()[i];
      auto& at =
          *std::ranges::find(positions_, entry.partition, &dispatch::StreamPosition::partition);
      if (entry.offset >= at.stop) continue;
      EXPECT_GE(entry.offset, at.position.next_offset) << "it is out of order";
      at.position = {entry.offset + 1, entry.epoch};
      lines.push_back(Line(*entry.partition, delivery.batch().record(entry)));
    }
  }
  bool OnScanned(int64_t /*records*/, int64_t /*now_ns*/) override { return ++scans_ % 3 != 0; }
  void Fail(dispatch::event::Ended ended) override { outcome = ended.reason; }
  bool ended() const override { return outcome.has_value(); }
  int64_t Appetite(const dispatch::Hole& /*hole*/) const override { return appetite_; }
  bool latest_only() const override { return latest_only_; }

  Lines lines;
  std::optional<dispatch::event::Ended::Reason> outcome;

 private:
  void Step() override {
    if (ended()) return;
    holes_.clear();
    for (size_t i = 0; i < positions_.size(); ++i) holes_.push_back({i, positions_[i].stop});
    Prune();
    holes_.empty() ? Fail({dispatch::event::Ended::kComplete}) : ReadHoles();
  }

  const int64_t appetite_;
  const bool latest_only_;
  int scans_ = 0;
};

// Destroying it is a crash. It starts with no partition.
class CachedGateway {
 public:
  using Partition = dispatch::Partition;

  CachedGateway(ModelKafka& kafka, const CacheFolder& folder, int64_t cache_bytes = kRoomyBytes,
                int64_t ring_bytes = 0)
      : kafka_(kafka), lanes_(1, ring_bytes, resources_), cache_(folder.path(), cache_bytes) {}

  // Those of the ticks, then those of the options.
  const dispatch::Partitions& partitions() const { return partitions_; }
  dispatch::Lanes& lanes() { return lanes_; }
  HistoryCache& cache() { return cache_; }
  const Archive& archive() const { return archive_; }
  int64_t scanned() const { return resources_.records_scanned; }
  ModelLog& LogOf(const Partition& partition) { return kafka_.LogOf(KafkaName(partition)); }
  std::optional<dispatch::PartitionState> StateOf(const Partition& partition) {
    return lanes_.StateOf(partition);
  }
  dispatch::StreamPosition Range(const Partition& partition, kafka::Position from, int64_t to) {
    return {&partition, kafka_.topics.at(partition.topic->name()).id, from, to};
  }
  Question Everything() {
    Question question;
    for (const Partition* one : partitions_)
      question.ranges.push_back(Range(*one, {LogOf(*one).begin}, LogOf(*one).end));
    return question;
  }
  v1::GetStatusResponse Status() const {
    v1::GetStatusResponse status;
    for (const auto& [name, topic] : kafka_.topics) status.add_topics()->set_name(name);
    keeper_.Report(status);
    return status;
  }

  void Disown(const Partition& partition) { lanes_.Of(partition).Disown({{&partition}}); }
  // In a new tenure.
  void Own(const Partition& partition, int64_t from) {
    Disown(partition);
    const dispatch::PartitionImage image{.topic_id = kafka_.topics.at(partition.topic->name()).id,
                                         .position = LogOf(partition).PositionAt(from)};
    std::vector<std::unique_ptr<dispatch::OwnedPartition>> gained;
    gained.push_back(std::make_unique<dispatch::OwnedPartition>(partition, image,
                                                                LogOf(partition).end, resources_));
    lanes_.Of(partition).Own(std::move(gained));
  }
  void OwnAllAtEnd() {
    for (const Partition* one : partitions_) Own(*one, LogOf(*one).end);
  }
  // Releases a batch in each lane, of up to `most` offsets a partition. False if there was none.
  bool Ingest(int64_t most) {
    bool any = false;
    for (dispatch::Lane& lane : lanes_.all()) {
      dispatch::BatchBuilder builder;
      for (const dispatch::PartitionState& state : lane.States()) {
        const ModelLog& log = LogOf(*state.partition);
        const int64_t to = std::min(log.end, state.head.next_offset + most);
        for (const ModelRecord& record : log.Between(state.head.next_offset, to))
          builder.Add(*state.partition, record.view());
        if (to > state.head.next_offset) builder.Pass(*state.partition, log.PositionAt(to));
      }
      if (builder.empty()) continue;
      const std::shared_ptr<dispatch::Batch> batch = builder.Finish(0);
      for (uint32_t i = 0; i < batch->entries().size(); ++i) batch->FindContract(i, encoder_);
      encodings_.Reset(*batch);
      lane.Release(batch, encodings_, encoder_);
      any = true;
    }
    return any;
  }
  void Follow(bool last = false) { follower_.Follow(last); }
  void Keep(int64_t after_ns = 11 * kSecond) {
    tasks_.now_ns += after_ns;
    keeper_.Step();
  }
  // Until it has nothing more to do.
  void Settle() {
    Keep();
    while (Ingest(100)) Follow();
    Follow(/*last=*/true);
    for (int steps = 0, idle = 0; idle < 2; ++steps) {
      ASSERT_LT(steps, 2'000) << "the cache never comes to rest";
      const std::string before = Status().history().SerializeAsString();
      Keep();
      const v1::HistoryStatus after = Status().history();
      // It goes on trying a record that is larger than the whole cache.
      const bool stuck = after.problem().starts_with("--history-bytes is too small");
      idle = stuck || after.SerializeAsString() == before ? idle + 1 : 0;
    }
  }

  // Its lines are sorted.
  std::shared_ptr<Collector> Ask(const Question& question) {
    const auto collector = std::make_shared<Collector>(question, feeders_, resources_);
    collector->Continue();
    RunTasks();
    std::ranges::sort(collector->lines);
    return collector;
  }
  // The last records of each row, sorted, as "topic/partition@offset".
  Lines Recall(const Question& question, int depth) {
    const auto source = std::make_shared<dispatch::RowSource>(
        dispatch::RowSource::Setup{.shape = dispatch::Shape(dispatch::Body::kRaw)}, feeders_,
        resources_, [](bool /*alone*/) {});
    std::make_shared<dispatch::Recall>(source,
                                       std::make_shared<dispatch::Selection>(question.selection),
                                       depth, question.ranges, feeders_, resources_)
        ->Continue();
    std::vector<dispatch::ChunkRef> chunks;
    std::optional<dispatch::Event> last;
    for (int64_t room = kPlenty; !last && RunTasks();) last = source->Take(room, chunks);
    EXPECT_TRUE(last && std::holds_alternative<dispatch::event::SnapshotEnd>(*last));
    source->Close();
    Lines rows;
    for (const dispatch::ChunkRef& chunk : chunks) {
      v1::SubscribeResponse response;
      EXPECT_TRUE(response.ParseFromString(chunk->contents().bytes));
      for (const v1::Update& row : response.updates())
        rows.push_back(absl::StrFormat("%s/%d@%06d", row.topic(), row.partition(), row.offset()));
    }
    std::ranges::sort(rows);
    return rows;
  }

 private:
  static constexpr int64_t kPlenty = int64_t{1} << 40;

  // Returns false if there was none.
  bool RunTasks() {
    int tasks = 0;
    while (tasks_.RunOne()) CHECK_LT(++tasks, 100'000) << "an errand never ends";
    return tasks > 0;
  }

  void ReadKafka(std::shared_ptr<dispatch::Errand> errand) {
    dispatch::Replay replay(resources_, sightings_, encoder_);
    replay.Admit(std::move(errand));
    for (const Partition* partition : partitions_) {
      if (!replay.ranges().contains(partition) || replay.done()) continue;
      const ModelLog& log = LogOf(*partition);
      const kafka::Position from = replay.ranges().at(partition).at;
      if (log.Diverges(from)) {
        replay.OnUnreadable(*partition, {dispatch::event::Ended::kTruncated});
        break;
      }
      const auto takes = [&](const ModelRecord& one) {
        return replay.OnRecord(*partition, one.view());
      };
      if (std::ranges::all_of(log.Between(from.next_offset, log.end), takes))
        replay.OnEnd(*partition, log.end);
      replay.Flush(tasks_.NowNs());
    }
    replay.Finish();
  }

  ModelKafka& kafka_;
  const Options options_{};
  FakeTasks tasks_;
  dispatch::Resources resources_{dispatch::Budget(kPlenty), dispatch::Budget(kPlenty),
                                 dispatch::Budget(kPlenty), dispatch::Budget(kPlenty),
                                 dispatch::Budget(kPlenty), /*page_rows=*/16};
  ClusterWatch cluster_{options_, 1, kafka_, {tasks_, tasks_, tasks_}, [] {}};
  const dispatch::Partitions partitions_ = (*cluster_.FreshTopology(0))->AllPartitions();
  dispatch::Lanes lanes_;
  HistoryCache cache_;
  CacheFollower follower_{cache_, lanes_, tasks_};
  const ReaderFactory make_reader_ = [this](const kafka::Reader::Options& /*options*/) {
    return std::make_unique<ModelReader>(kafka_);
  };
  CacheKeeper keeper_{{cache_, follower_, lanes_, cluster_, kafka_, make_reader_, tasks_}};
  dispatch::Sightings sightings_;
  WholeFeed share_;
  FakePeers peers_;
  Archive archive_{{lanes_, resources_, sightings_, share_, peers_, tasks_, &cache_,
                    [this](auto errand) { ReadKafka(std::move(errand)); }}};
  const dispatch::Feeders feeders_{tasks_, tasks_,
                                   [this](auto errand) { archive_.Add(std::move(errand)); }};
  market::Encoder encoder_;
  dispatch::Encodings encodings_;
};

// The model's answers.

inline bool Selects(const dispatch::Selection& selection, const ModelRecord& record) {
  const auto starts = [&](const std::string& prefix) { return record.symbol.starts_with(prefix); };
  return record.time_ns >= selection.start_ns && record.time_ns < selection.end_ns &&
         (std::ranges::count(selection.symbols.symbols(), record.symbol) > 0 ||
          std::ranges::any_of(selection.symbols.prefixes(), starts));
}

inline Lines Expected(ModelKafka& kafka, const Question& question) {
  Lines lines;
  for (const auto& [partition, topic_id, from, to] : question.ranges) {
    for (const ModelRecord& one : kafka.LogOf(KafkaName(*partition)).Between(from.next_offset, to))
      if (Selects(question.selection, one)) lines.push_back(Line(*partition, one.view()));
  }
  std::ranges::sort(lines);
  return lines;
}

// A symbol must keep to one partition.
inline Lines ExpectedRows(ModelKafka& kafka, const Question& question, size_t depth) {
  Lines lines;
  for (const auto& [partition, topic_id, from, to] : question.ranges) {
    std::map<std::string, std::map<std::string, std::vector<int64_t>>> rows;
    for (const ModelRecord& one :
         kafka.LogOf(KafkaName(*partition)).Between(from.next_offset, to)) {
      if (one.symbol.empty() || !Selects(question.selection, one)) continue;
      if (one.tombstone && one.contract.empty()) {
        rows.erase(one.symbol);
      } else if (one.tombstone) {
        rows[one.symbol].erase(one.contract);
      } else if (!one.contract.empty() || !partition->topic->has_contracts()) {
        rows[one.symbol][one.contract].push_back(one.offset);
      }
    }
    for (const auto& [symbol, contracts] : rows) {
      for (const auto& [contract, offsets] : contracts) {
        for (const int64_t offset : std::span(offsets).last(std::min(depth, offsets.size())))
          lines.push_back(absl::StrFormat("%s@%06d", partition->key, offset));
      }
    }
  }
  std::ranges::sort(lines);
  return lines;
}

inline ModelRecord Quote(const std::string& root, int strike, int64_t time_ns, size_t padding) {
  const std::string contract = absl::StrFormat("%-6s251028C%05d000", root, strike);
  return {.time_ns = time_ns,
          .key = root,
          .value = absl::StrFormat(R"({"chain":"%s","ts_event":%d,"note":"%s"})", contract, time_ns,
                                   std::string(padding, 'x')),
          .symbol = root,
          .contract = contract};
}

}  // namespace tickgate::gateway
