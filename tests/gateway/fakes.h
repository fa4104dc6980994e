// Stand-ins for time, Kafka, checkpoints and the other members, whose every answer a test sets.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "dispatch/lanes/lanes.h"
#include "gateway/checkpoints/checkpoints.h"
#include "gateway/group/peers.h"
#include "gateway/ingest/cluster_watch.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kafka/admin.h"
#include "kafka/reader.h"

namespace tickgate::gateway {

inline constexpr auto kUnavailable = absl::StatusCode::kUnavailable;

// A status with this code, whose message contains the text.
MATCHER_P2(Fails, code, text, "") {
  return arg.code() == code && arg.message().find(text) != std::string_view::npos;
}

// Its time stands still, and its tasks wait, until the test says otherwise. One thread uses it.
struct FakeTasks final : Executor {
  int64_t NowNs() const override { return now_ns; }
  void PostAt(int64_t due_ns, Task task) override { waiting.emplace(due_ns, std::move(task)); }
  // Returns false if no task is due.
  bool RunOne() {
    if (waiting.empty() || waiting.begin()->first > now_ns) return false;
    waiting.extract(waiting.begin()).mapped()();
    return true;
  }
  void RunDue() {
    while (RunOne()) {
    }
  }

  int64_t now_ns = 1'000 * kSecond;
  std::multimap<int64_t, Task> waiting;
};

// One thread uses it.
class FakeAdmin final : public kafka::Admin {
 public:
  using Asked = std::span<const kafka::TopicPartition>;
  using Offsets = absl::StatusOr<std::vector<int64_t>>;

  struct Log {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t at_time = kNone;  // The answer to OffsetsAt, whatever the time.
    bool has_leader = true;
    int64_t uncommitted = 0;  // Offsets past `end`, from an open transaction on.
  };
  struct Topic {
    std::string id;
    std::vector<Log> logs;
    kafka::TopicAccess access = kafka::TopicAccess::kReadable;
  };

  void Put(const std::string& name, const std::string& id, size_t partitions) {
    topics[name] = {id, std::vector<Log>(partitions)};
  }

  absl::StatusOr<kafka::ClusterInfo> Describe(const kafka::TopicQuery& query,
                                              absl::Duration /*timeout*/) override {
    ++descriptions;
    listings += query.listed ? 1 : 0;
    if (!failure.ok()) return failure;
    kafka::ClusterInfo cluster{.unrelated = unrelated};
    for (const auto& [name, topic] : topics) {
      if (!(query.listed && query.listed(name)) && std::ranges::count(query.named, name) == 0)
        continue;
      cluster.topics.push_back(
          {name, topic.id, static_cast<int32_t>(topic.logs.size()), 1, topic.access});
    }
    return cluster;
  }
  Offsets BeginOffsets(Asked asked, absl::Duration /*timeout*/) override {
    return Answer(asked, &Log::begin);
  }
  Offsets EndOffsets(Asked asked, absl::Duration /*timeout*/) override {
    return Answer(asked, &Log::end);
  }
  Offsets OffsetsAt(Asked asked, absl::Time time, absl::Duration /*timeout*/) override {
    if (!knows_times) return absl::UnimplementedError("no look-up by time");
    times_asked.push_back(time);
    return Answer(asked, &Log::at_time);
  }

  Offsets HighWatermarks(Asked asked, absl::Duration /*timeout*/) override {
    Offsets ends = Answer(asked, &Log::end);
    for (size_t i = 0; ends.ok() && i < asked.size(); ++i) {
      (*ends)[i] += topics.at(asked[i].topic).logs.at(asked[i].partition).uncommitted;
    }
    return ends;
  }

  absl::Status CreateTopic(const kafka::NewTopic&, absl::Duration) override { return Unused(); }
  absl::StatusOr<kafka::GroupInfo> DescribeGroup(const std::string&, absl::Duration) override {
    return Unused();
  }
  absl::StatusOr<std::vector<kafka::PartitionPosition>> Committed(const std::string&,
                                                                  absl::Duration) override {
    return Unused();
  }

  std::map<std::string, Topic> topics;
  absl::Status failure;
  bool knows_times = true;
  int64_t unrelated = 0;
  int descriptions = 0;
  int listings = 0;
  std::vector<absl::Time> times_asked;

 private:
  static absl::Status Unused() { return absl::InternalError("no test expects this request"); }

  Offsets Answer(Asked asked, int64_t Log::* offset) const {
    if (!failure.ok()) return failure;
    std::vector<int64_t> offsets;
    for (const kafka::TopicPartition& name : asked) {
      const Log& log = topics.at(name.topic).logs.at(name.partition);
      offsets.push_back(log.has_leader ? log.*offset : kUnknown);
    }
    return offsets;
  }
};

// Thread-safe.
class FakeReader final : public kafka::Reader {
 public:
  using Event = std::function<void(Sink& sink, uint32_t tag)>;

  // Returns once a Poll has delivered the event for this assigned partition.
  void Deliver(const kafka::TopicPartition& name, Event event) {
    const MutexLock lock(mutex_);
    event_ = std::move(event);
    tag_ = assigned_.at(name).tag;
    changed_.NotifyAll();
    const int64_t deadline_ns = MonotonicNs() + (30 * kSecond);
    while (event_ != nullptr) ASSERT_TRUE(changed_.WaitUntil(mutex_, deadline_ns));
  }
  // The offset that each partition was assigned from, by its number.
  std::map<int32_t, int64_t> starts() {
    const MutexLock lock(mutex_);
    std::map<int32_t, int64_t> starts;
    for (const auto& [name, one] : assigned_) starts[name.partition] = one.from.next_offset;
    return starts;
  }
  void FailNextAssign() {
    const MutexLock lock(mutex_);
    failure_ = absl::UnavailableError("cannot assign");
  }

  absl::Status Assign(std::span<const Assignment> assignments) override {
    const MutexLock lock(mutex_);
    if (!failure_.ok()) return std::exchange(failure_, absl::OkStatus());
    for (const Assignment& one : assignments) assigned_[one.partition] = one;
    return absl::OkStatus();
  }
  void Unassign(std::span<const kafka::TopicPartition> partitions) override {
    const MutexLock lock(mutex_);
    for (const kafka::TopicPartition& name : partitions) assigned_.erase(name);
  }
  // It has no time-out, so a missing Interrupt hangs the test.
  void Poll(absl::Duration /*timeout*/, Sink& sink) override {
    const MutexLock lock(mutex_);
    while (event_ == nullptr && !std::exchange(interrupted_, false)) changed_.Wait(mutex_);
    if (event_ != nullptr) std::exchange(event_, nullptr)(sink, tag_);
    changed_.NotifyAll();
  }
  void Interrupt() override {
    const MutexLock lock(mutex_);
    interrupted_ = true;
    changed_.NotifyAll();
  }

 private:
  Mutex mutex_;
  CondVar changed_;
  std::map<kafka::TopicPartition, Assignment> assigned_ ABSL_GUARDED_BY(mutex_);
  Event event_ ABSL_GUARDED_BY(mutex_);
  uint32_t tag_ ABSL_GUARDED_BY(mutex_) = 0;
  bool interrupted_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

// One thread uses it.
struct FakeCheckpoints final : Checkpoints {
  absl::Status Sync(absl::Duration /*timeout*/) override { return failure; }
  std::optional<dispatch::PartitionImage> Load(const kafka::TopicPartition& partition,
                                               const std::string& topic_id) override {
    if (!offsets.contains(partition.partition)) return std::nullopt;
    const int64_t offset = offsets.at(partition.partition);
    const kafka::Record record{.offset = offset - 1, .key = "SAVED", .value = "{}"};
    return dispatch::PartitionImage{.partition = partition,
                                    .topic_id = topic_id,
                                    .position = {offset},
                                    .rows = {dispatch::Row::Make(record, nullptr)}};
  }
  absl::Status Save(std::span<const dispatch::PartitionImage> images,
                    const kafka::GroupGeneration& /*generation*/,
                    absl::Duration /*timeout*/) override {
    for (const dispatch::PartitionImage& image : images) {
      saves.push_back(absl::StrCat(image.partition.partition, "@", image.position.next_offset,
                                   image.whole ? " whole " : " changed ", image.rows.size()));
    }
    return failure;
  }

  absl::Status failure;
  std::map<int32_t, int64_t> offsets;  // Of the checkpoints that there are, by partition.
  std::vector<std::string> saves;      // Each ends with the number of rows.
};

// Keeps what it is asked, for the test to answer. One thread uses it.
struct FakePeers final : Peers {
  struct Call final : PeerCall {
    void Resume() override { ++resumes; }
    void Cancel() override { cancelled = true; }

    std::string address;
    internal::v1::SubscribeRequest request;
    std::shared_ptr<Listener> listener;
    int resumes = 0;
    bool cancelled = false;
  };

  std::shared_ptr<PeerCall> Subscribe(const std::string& address,
                                      const internal::v1::SubscribeRequest& request,
                                      std::shared_ptr<PeerCall::Listener> listener) override {
    auto call = subscribed.emplace_back(std::make_shared<Call>());
    call->address = address;
    call->request = request;
    call->listener = std::move(listener);
    return call;
  }
  void FindSymbols(const std::string& /*address*/, internal::v1::FindSymbolsRequest /*request*/,
                   OnSymbols then) override {
    then(absl::InternalError("no test expects this request"));
  }
  void ReadPast(const std::string& /*address*/, internal::v1::ReadPastRequest /*request*/,
                OnPast then) override {
    then(absl::InternalError("no test expects this request"));
  }
  void KeepOnly(const std::vector<std::string>& /*addresses*/) override {}
  int64_t calls() const override { return std::ssize(subscribed); }

  std::vector<std::shared_ptr<Call>> subscribed;
};

// A cluster with one topic of two empty partitions, which the gateway has seen and does not read.
class GatewayTest : public testing::Test {
 protected:
  static constexpr const char* kTopic = "signals.m";
  static constexpr int64_t kPlenty = int64_t{1} << 40;

  GatewayTest() {
    admin_.Put(kTopic, "id", 2);
    partitions_ = Refresh()->AllPartitions();
  }

  TopologyRef Refresh() { return cluster_.FreshTopology(++tasks_.now_ns).value(); }
  FakeAdmin::Log& LogOf(size_t partition) { return admin_.topics.at(kTopic).logs.at(partition); }

  Options options_;
  FakeAdmin admin_;
  dispatch::Resources resources_{dispatch::Budget(kPlenty), dispatch::Budget(kPlenty),
                                 dispatch::Budget(kPlenty), dispatch::Budget(kPlenty),
                                 dispatch::Budget(4 * dispatch::kStreamBytes)};
  FakeTasks tasks_;
  int topology_changes_ = 0;
  ClusterWatch cluster_{
      options_, 1, admin_, {tasks_, tasks_, tasks_}, [this] { ++topology_changes_; }};
  dispatch::Lanes lanes_{1, int64_t{1} << 20, resources_};
  dispatch::Partitions partitions_;
};

}  // namespace tickgate::gateway
