// The clients of kafka/, driven by lines on standard input, for tests on a real broker.
// Each command is answered by a line that starts with "ok" or "error". Usage: probe BROKERS
#include <iostream>
#include <map>
#include <mutex>
#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "kafka/admin.h"
#include "kafka/group_member.h"
#include "kafka/producer.h"
#include "kafka/reader.h"

namespace tickgate::kafka {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(20);

template <typename T>
T Next(std::istream& words) {
  T value{};
  words >> value;
  return value;
}

// Writes down what a Reader delivers, up to the first event that is not a record.
struct Transcript final : Reader::Sink {
  bool OnRecord(uint32_t /*tag*/, const Record& record) override {
    absl::StrAppend(&text, " ", record.offset, ":", record.epoch, ":", record.value.size());
    return true;
  }
  void OnEnd(uint32_t /*tag*/, int64_t next) override { Finish(absl::StrCat(" end=", next)); }
  void OnOutOfRange(uint32_t /*tag*/) override { Finish(" out_of_range"); }
  void OnTruncated(uint32_t /*tag*/, int64_t end) override {
    Finish(absl::StrCat(" truncated=", end));
  }
  void Finish(const std::string& event) {
    text += event;
    finished = true;
  }

  std::string text;
  bool finished = false;
};

class Probe {
 public:
  explicit Probe(const std::string& brokers) : config_{brokers} {}

  absl::StatusOr<std::string> Run(std::istream& words) {
    const auto command = Next<std::string>(words);
    if (command == "join") return Join(words);
    if (command == "owned") {
      const std::scoped_lock lock(mutex_);
      return owned_;
    }
    if (command == "remember") {
      generation_ = member_->generation();
      return "";
    }
    const TopicPartition partition{Next<std::string>(words), Next<int32_t>(words)};
    const PartitionPosition at{partition, {Next<int64_t>(words), Next<int32_t>(words)}};
    if (command == "read") return Read(at);
    if (command == "offsets") return Offsets(partition, at.position.next_offset);
    if (command == "transact") return Transact(at);
    if (command != "commit") return absl::InvalidArgumentError(command);
    member_->Commit({&at, 1});
    return "";
  }

 private:
  absl::StatusOr<std::string> Join(std::istream& words) {
    auto member = GroupMember::Join(
        config_, {.group = Next<std::string>(words),
                  .topics = {Next<std::string>(words)},
                  .session_timeout = absl::Milliseconds(Next<int>(words)),
                  .on_assignment = [this](const std::vector<TopicPartition>& owned) {
                    const std::scoped_lock lock(mutex_);
                    owned_.clear();
                    for (const auto& [topic, number] : owned) {
                      absl::StrAppend(&owned_, " ", topic, "/", number);
                    }
                  }});
    if (!member.ok()) return member.status();
    member_ = *std::move(member);
    return "";
  }

  absl::StatusOr<std::string> Read(const PartitionPosition& from) {
    const auto cluster = admin_->DescribeCluster(kTimeout);
    if (!cluster.ok()) return cluster.status();
    Reader::Assignment assignment{from.partition, from.position};
    for (const TopicInfo& topic : cluster->topics) {
      if (topic.name == from.partition.topic) assignment.topic_id = topic.id;
    }
    if (absl::Status status = reader_->Assign({&assignment, 1}); !status.ok()) return status;
    Transcript transcript;
    const absl::Time deadline = absl::Now() + kTimeout;
    while (!transcript.finished && absl::Now() < deadline) reader_->Poll(kTimeout, transcript);
    reader_->Unassign({&from.partition, 1});
    return transcript.text;
  }

  // Begin, end, high watermark, and the offset at `millis`.
  absl::StatusOr<std::string> Offsets(const TopicPartition& partition, int64_t millis) {
    std::string text;
    for (const auto& offsets :
         {admin_->BeginOffsets({&partition, 1}, kTimeout),
          admin_->EndOffsets({&partition, 1}, kTimeout),
          admin_->HighWatermarks({&partition, 1}, kTimeout),
          admin_->OffsetsAt({&partition, 1}, absl::FromUnixMillis(millis), kTimeout)}) {
      if (!offsets.ok()) return offsets.status();
      absl::StrAppend(&text, " ", offsets->front());
    }
    return text;
  }

  // Writes one record and commits `at`, as the remembered generation.
  absl::StatusOr<std::string> Transact(const PartitionPosition& at) {
    const auto producer =
        Producer::Create(config_, {.transactional_id = generation_.group}).value();
    absl::Status status = producer->BeginTransaction(kTimeout);
    if (status.ok()) status = producer->Send(at.partition.topic, "key", "value", 0);
    if (status.ok()) status = producer->CommitTransaction(generation_, {&at, 1}, kTimeout);
    if (!status.ok()) return status;
    return "";
  }

  const ClientConfig config_;
  std::mutex mutex_;  // Guards owned_.
  std::string owned_;
  GroupGeneration generation_;
  const std::unique_ptr<Admin> admin_ = Admin::Create(config_).value();
  const std::unique_ptr<Reader> reader_ =
      Reader::Create(config_, {.prefetch_bytes = 1 << 20, .fetch_wait = absl::Milliseconds(10)})
          .value();
  std::unique_ptr<GroupMember> member_;
};

}  // namespace
}  // namespace tickgate::kafka

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  tickgate::kafka::Probe probe(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    const absl::StatusOr<std::string> answer = probe.Run(words);
    std::cout << (answer.ok() ? "ok" + *answer : "error " + answer.status().ToString()) << '\n'
              << std::flush;
  }
}
