// An Admin that makes up for what the embedded broker lacks or would answer wrongly.
#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/mutex.h"
#include "kafka/admin.h"
#include "kafka/reader.h"

namespace tickgate::kafka {
namespace {

// Bisects several logs at once for their first record of a time or later. Their times must not
// step back, which holds for the simulated feed.
class TimeSearch final : private Reader::Sink {
 public:
  TimeSearch(Reader& reader, absl::Time time) : reader_(reader), time_(time) {}

  void Add(const TopicPartition& partition, int64_t begin, int64_t end) {
    const bool known = begin != Admin::kUnknown && end != Admin::kUnknown;
    logs_.push_back({.partition = partition, .low = begin, .high = known ? end : begin});
    logs_.back().answer = known ? Admin::kNone : Admin::kUnknown;
  }

  // Answers as Admin::OffsetsAt does.
  absl::StatusOr<std::vector<int64_t>> Run(absl::Time deadline) {
    for (int round = 0;; ++round) {
      std::vector<Reader::Assignment> probes;
      for (uint32_t tag = 0; tag < logs_.size(); ++tag) {
        Log& log = logs_[tag];
        if (log.low >= log.high) continue;
        // Most times that are asked for lie before a log or after it, so its ends come first.
        log.probe = round == 0 ? log.low : round == 1 ? log.high - 1 : (log.low + log.high) / 2;
        probes.push_back({.partition = log.partition, .from = {*log.probe}, .tag = tag});
      }
      if (probes.empty()) break;
      if (absl::Status status = Read(probes, deadline); !status.ok()) return status;
    }
    std::vector<int64_t> offsets;
    offsets.reserve(logs_.size());
    for (const Log& log : logs_) offsets.push_back(log.answer);
    return offsets;
  }

 private:
  struct Log {
    TopicPartition partition;
    // The offsets that may still hold a better answer.
    int64_t low = 0;
    int64_t high = 0;
    int64_t answer = 0;
    std::optional<int64_t> probe;  // The offset that is being read.
  };

  absl::Status Read(std::span<const Reader::Assignment> probes, absl::Time deadline) {
    absl::Status status = reader_.Assign(probes);
    for (waiting_ = probes.size(); status.ok() && waiting_ > 0;) {
      reader_.Poll(absl::Milliseconds(100), *this);
      reader_.Unassign(std::exchange(answered_, {}));
      if (absl::Now() > deadline) {
        status = absl::UnavailableError("the embedded broker did not answer a look-up by time");
      }
    }
    return status;
  }

  void Narrow(uint32_t tag, bool late_enough) {
    Log& log = logs_[tag];
    const std::optional<int64_t> probe = std::exchange(log.probe, std::nullopt);
    if (!probe) return;
    if (late_enough) {
      log.answer = log.high = *probe;
    } else {
      log.low = *probe + 1;
    }
    answered_.push_back(log.partition);
    --waiting_;
  }

  bool OnRecord(uint32_t tag, const Record& record) override {
    Narrow(tag, absl::FromUnixNanos(record.time_ns) >= time_);
    return false;  // So that the rest of its batch is dropped unread.
  }
  // The record has been dropped for newer ones meanwhile.
  void OnOutOfRange(uint32_t tag) override { Narrow(tag, /*late_enough=*/false); }
  // A probe lies before the end, and has no epoch.
  void OnEnd(uint32_t /*tag*/, int64_t /*next_offset*/) override {}
  void OnTruncated(uint32_t /*tag*/, int64_t /*end_offset*/) override {}

  Reader& reader_;
  const absl::Time time_;
  std::vector<Log> logs_;
  size_t waiting_ = 0;
  std::vector<TopicPartition> answered_;
};

class EmbeddedAdmin final : public Admin {
 public:
  using Offsets = absl::StatusOr<std::vector<int64_t>>;

  EmbeddedAdmin(ClientConfig config, std::unique_ptr<Admin> admin)
      : config_(std::move(config)), admin_(std::move(admin)) {}

  Offsets OffsetsAt(std::span<const TopicPartition> asked, absl::Time time,
                    absl::Duration timeout) override {
    const absl::Time deadline = absl::Now() + timeout;
    Offsets begins = BeginOffsets(asked, timeout);
    if (!begins.ok()) return begins;
    Offsets ends = EndOffsets(asked, deadline - absl::Now());
    if (!ends.ok()) return ends;
    absl::StatusOr<std::unique_ptr<Reader>> reader = TakeReader();
    if (!reader.ok()) return reader.status();

    // A Reader has one position in a partition, so each is searched once.
    std::map<TopicPartition, size_t> places;
    TimeSearch search(**reader, time);
    for (size_t i = 0; i < asked.size(); ++i) {
      if (places.emplace(asked[i], places.size()).second) {
        search.Add(asked[i], (*begins)[i], (*ends)[i]);
      }
    }
    Offsets found = search.Run(deadline);
    if (!found.ok()) return found;
    std::vector<int64_t> offsets;
    offsets.reserve(asked.size());
    for (const TopicPartition& partition : asked) offsets.push_back((*found)[places[partition]]);
    const MutexLock lock(mutex_);
    idle_readers_.push_back(*std::move(reader));
    return offsets;
  }

  absl::StatusOr<std::string> TopicSetting(const std::string& /*topic*/, const std::string& name,
                                           absl::Duration /*timeout*/) override {
    if (name == "cleanup.policy") return "delete";  // It never compacts.
    return absl::UnimplementedError("the embedded broker has no setting " + name);
  }

  absl::StatusOr<GroupInfo> DescribeGroup(const std::string& /*group*/,
                                          absl::Duration /*timeout*/) override {
    return absl::UnimplementedError("the embedded broker describes no groups");
  }

  absl::StatusOr<ClusterInfo> Describe(const TopicQuery& query, absl::Duration timeout) override {
    return admin_->Describe(query, timeout);
  }
  Offsets BeginOffsets(std::span<const TopicPartition> asked, absl::Duration timeout) override {
    return admin_->BeginOffsets(asked, timeout);
  }
  Offsets EndOffsets(std::span<const TopicPartition> asked, absl::Duration timeout) override {
    return admin_->EndOffsets(asked, timeout);
  }
  Offsets HighWatermarks(std::span<const TopicPartition> asked, absl::Duration timeout) override {
    return admin_->HighWatermarks(asked, timeout);
  }
  absl::Status CreateTopic(const NewTopic& topic, absl::Duration timeout) override {
    return admin_->CreateTopic(topic, timeout);
  }
  absl::StatusOr<std::vector<PartitionPosition>> Committed(const std::string& group,
                                                           absl::Duration timeout) override {
    return admin_->Committed(group, timeout);
  }

 private:
  absl::StatusOr<std::unique_ptr<Reader>> TakeReader() {
    MutexLock lock(mutex_);
    if (!idle_readers_.empty()) {
      std::unique_ptr<Reader> reader = std::move(idle_readers_.back());
      idle_readers_.pop_back();
      return reader;
    }
    lock.Unlock();
    // A fetch at the end of a log holds up the next probe for the whole wait.
    return Reader::Create(config_,
                          {.client_id = "tickgate-times", .fetch_wait = absl::Milliseconds(1)});
  }

  const ClientConfig config_;
  const std::unique_ptr<Admin> admin_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Reader>> idle_readers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Admin>> Admin::CreateForEmbeddedBroker(const ClientConfig& config) {
  absl::StatusOr<std::unique_ptr<Admin>> admin = Create(config);
  if (!admin.ok()) return admin;
  return std::make_unique<EmbeddedAdmin>(config, *std::move(admin));
}

}  // namespace tickgate::kafka
