// Runs one or two gateways on one thread under schedules drawn from a seed: which shard finishes
// when, which task runs next, who stalls, overflows, reconnects or is conflated, which rows are
// evicted, who owns a partition, and how far a replay gets in its turn.
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "dispatch/lanes/shards.h"
#include "gtest/gtest.h"
#include "tests/simulation/model_client.h"
#include "tests/simulation/model_gateway.h"
#include "tests/simulation/model_link.h"

namespace tickgate::simulation {
namespace {

constexpr uint32_t kShards = 3;
// The longest that a planner waits before it tries again.
constexpr int64_t kRetryNs = 300 * kMillisecond;
constexpr int64_t kMaxLagNs = 60 * kMillisecond;

enum class Sabotage : uint8_t {
  kNone,
  kResumeLate,
  kResumeEarly,
  kReleaseOutOfOrder,
  kLoseWakes,
  kIgnoreLag
};

// Runs the tasks that are due in any order.
class Tasks final : public Executor {
 public:
  int64_t NowNs() const override { return ++now_ns_; }
  int64_t WallNs() const override { return now_ns_; }
  void PostAt(int64_t due_ns, Task task) override { waiting_.emplace(due_ns, std::move(task)); }

  void Pass(int64_t ns) { now_ns_ += ns; }
  bool RunOne(Random& random) {
    while (!waiting_.empty() && waiting_.begin()->first <= now_ns_) {
      due_.push_back(std::move(waiting_.extract(waiting_.begin()).mapped()));
    }
    if (due_.empty()) return false;
    std::swap(random.Pick(due_), due_.back());
    Task task = std::move(due_.back());
    due_.pop_back();
    task();
    return true;
  }

 private:
  mutable int64_t now_ns_ = kSecond;
  std::multimap<int64_t, Task> waiting_;
  std::vector<Task> due_;
};

// Writers that look at a stream only when its heartbeat would be due.
struct DeafWriters final : Executor {
  explicit DeafWriters(Tasks& tasks) : tasks(tasks) {}
  int64_t NowNs() const override { return tasks.NowNs(); }
  void PostAt(int64_t due_ns, Task task) override {
    tasks.PostAt(due_ns + dispatch::Stream::kHeartbeatNs, std::move(task));
  }
  Tasks& tasks;
};

class Simulation {
 public:
  Simulation(uint64_t seed, Sabotage sabotage) : random_(seed), sabotage_(sabotage) {
    group_.size = 1 + random_.Below(2);
    for (const ModelPartition& partition : group_.log.partitions()) {
      group_.owners[partition.key] = random_.Below(group_.size);
    }
    for (size_t number = 0; number < group_.size; ++number) {
      const gateway::Limits limits = {.outbox_bytes = 1'500 << random_.Below(5),
                                      .ring_bytes = 2'000 << random_.Below(8),
                                      .response_bytes = 300 << random_.Below(8)};
      Executor* writes = &tasks_;
      if (sabotage == Sabotage::kLoseWakes) writes = &deaf_;
      group_.members.emplace_back(
          group_, number,
          ModelGateway::Setup{limits, 2 << random_.Below(4), tasks_, *writes,
                              sabotage == Sabotage::kIgnoreLag ? dispatch::kForeverNs : kMaxLagNs,
                              !random_.OneIn(4)});
    }
  }

  // Returns the first broken promise, or nothing.
  std::string Run() {
    for (int step = 0; step < 400; ++step) {
      if (random_.OneIn(200)) Freeze();
      Step();
    }
    std::string failure = CheckFreshness();
    for (int i = 0; i < 3; ++i) Rest(ModelClient::kConflateNs);
    if (spins_) failure = "the gateway never comes to rest";
    for (const auto& client : clients_) {
      if (failure.empty() && !client->done && !client->model.caught_up()) {
        failure = "a client was left behind";
      }
      if (failure.empty()) failure = client->model.Check(evicted_);
      client->Hang();
    }
    clients_.clear();
    spins_ = false;  // A call that is not run to its end is never freed.
    for (int i = sabotage_ == Sabotage::kLoseWakes ? 12 : 4; i > 0; --i) Rest(kSecond);
    for (ModelGateway& member : group_.members) {
      const dispatch::Resources& resources = member.resources();
      if (failure.empty() &&
          (resources.buffered_bytes.used() != 0 || resources.held_bytes.used() != 0 ||
           resources.stream_bytes.used() != 0)) {
        failure = "a budget is still charged when every client has left";
      }
    }
    return failure;
  }
  int64_t Count(std::atomic<int64_t> dispatch::Resources::* counter) const {
    int64_t sum = 0;
    for (const ModelGateway& member : group_.members) sum += member.resources().*counter;
    return sum;
  }

 private:
  struct Client;
  struct Connection final : Wiretap {
    explicit Connection(const Clock& clock) : clock(clock) {}
    void OnSent(const std::string& response) override {
      if (client != nullptr)
        client->model.CheckAge(response, clock.WallNs() - kMaxLagNs - kMillisecond);
    }
    bool OnResponse(std::string response) override {
      if (client == nullptr) return true;
      client->model.Read(response);
      return !(client->paused = client->stalled_for > 0);
    }
    void OnEnd(const absl::Status& status) override {
      if (client == nullptr) return;
      client->done = status.ok();
      client->call = nullptr;
    }
    const Clock& clock;
    Client* client = nullptr;  // Null once it has hung up.
  };
  struct Client {
    void Hang() {
      if (connection != nullptr) connection->client = nullptr;
      if (call != nullptr) std::exchange(call, nullptr)->Cancel();
      paused = false;
    }

    ModelClient model;
    std::shared_ptr<Connection> connection;
    std::shared_ptr<gateway::PeerCall> call;
    int stalled_for = 0;
    bool paused = false;
    bool done = false;
  };
  struct Job : dispatch::Job {
    Job() : dispatch::Job(kShards) {}
    std::vector<uint32_t> unfinished = {0, 1, 2};
  };

  size_t lanes() const { return group_.size * ModelGateway::kLanes; }
  ModelGateway& MemberOf(size_t lane) { return group_.members[lane / ModelGateway::kLanes]; }
  dispatch::Lane& LaneOf(size_t lane) {
    return MemberOf(lane).lanes().all()[lane % ModelGateway::kLanes];
  }

  void Step() {
    tasks_.Pass(random_.Below(4) * kMillisecond);
    for (int i = random_.Below(random_.OneIn(20) ? 30 : 2); i > 0; --i) {
      group_.log.AppendRandom(random_, tasks_.WallNs());
    }
    for (size_t i = 0; i < group_.size; ++i) {
      const int lane = random_.Below(lanes());
      if (random_.OneIn(2)) Poll(lane);
      if (random_.OneIn(8)) group_.members[i].NoteEnds();
      while (!random_.OneIn(4)) Work(random_.Below(lanes()));
      while (!random_.OneIn(4)) tasks_.RunOne(random_);
      if (random_.OneIn(50)) LaneOf(lane).PublishPositions();
    }
    ModelGateway& member = random_.Pick(group_.members);
    const dispatch::Partition& partition = *random_.Pick(member.partitions());
    if (random_.OneIn(200)) {
      member.lanes().Of(partition).Evict(partition);
      evicted_.insert(partition.key);
    }
    if (random_.OneIn(300)) Rebalance(partition.index);
    if (clients_.size() < 5 && random_.OneIn(40)) {
      clients_.push_back(std::make_unique<Client>(ModelClient(group_.log, random_)));
    }
    for (const auto& client : clients_) {
      if (random_.OneIn(150)) client->stalled_for = random_.Below(200);
      if (random_.OneIn(200)) client->Hang();
      --client->stalled_for;
      Serve(*client);
    }
  }

  // The gateways stand still while the feed goes on.
  void Freeze() {
    for (int i = 0; i < 10; ++i) {
      group_.log.AppendRandom(random_, tasks_.WallNs());
      tasks_.Pass(kMaxLagNs / 4);
    }
  }

  // Does all that there is to do, and then lets time pass.
  void Rest(int64_t ns) {
    int runs = 0;
    for (bool busy = true; std::exchange(busy, false) && !spins_;) {
      for (size_t lane = 0; lane < lanes(); ++lane) {
        busy |= Poll(lane);
        while (Work(lane)) busy = true;
      }
      for (ModelGateway& member : group_.members) member.NoteEnds();
      for (; !spins_ && tasks_.RunOne(random_); spins_ = ++runs > 100'000) busy = true;
    }
    for (const auto& client : clients_) {
      client->stalled_for = 0;
      Serve(*client);
    }
    tasks_.Pass(ns);
  }

  // While records go on coming, every client becomes current, also after a reconnection, and stays
  // so within its interval. No heartbeat falls due meanwhile, so one that was not woken fails.
  std::string CheckFreshness() {
    constexpr int64_t kStepNs = ModelClient::kConflateNs / 4;
    for (const auto& client : clients_) {
      if (random_.OneIn(4)) client->Hang();
    }
    const auto load = [&](int64_t for_ns, int64_t step_ns) {
      for (; for_ns > 0; for_ns -= step_ns) {
        group_.log.AppendRandom(random_, tasks_.WallNs());
        Rest(step_ns);
      }
    };
    load(2 * kRetryNs, 4 * kStepNs);
    for (int round = 0; round < 2; ++round) {
      std::vector<int64_t> ends;
      for (const ModelPartition& partition : group_.log.partitions()) ends.push_back(partition.end);
      load(ModelClient::kConflateNs + (3 * kStepNs), kStepNs);
      for (const auto& client : clients_) {
        if (client->model.HasSeen(ends)) continue;
        return "not current under load: " + client->model.request().ShortDebugString();
      }
    }
    return "";
  }

  bool Poll(size_t lane) {
    if (jobs_[lane].size() >= 3) return false;
    MemberOf(lane).Poll(
        lane % ModelGateway::kLanes, [&] { return 1 + random_.Below(8); }, builder_);
    if (builder_.empty()) return false;
    jobs_[lane]
        .emplace_back(std::make_unique<Job>())
        ->Start(builder_.Finish(tasks_.NowNs()), LaneOf(lane).interest());
    return true;
  }

  // One shard finishes its part of any batch, or else the oldest is released.
  bool Work(size_t lane) {
    auto& jobs = jobs_[lane];
    if (jobs.empty()) return false;
    const auto at = jobs.begin() + random_.Below(jobs.size());
    Job& job = **at;
    if (!job.unfinished.empty()) {
      std::swap(random_.Pick(job.unfinished), job.unfinished.back());
      job.Work(job.unfinished.back(), encoder_, nullptr);
      job.unfinished.pop_back();
    } else if (at == jobs.begin() || sabotage_ == Sabotage::kReleaseOutOfOrder) {
      LaneOf(lane).Release(job.batch, job.encodings, encoder_);
      jobs.erase(at);
    }
    return true;
  }

  void Rebalance(uint32_t index) {
    for (size_t lane = 0; lane < lanes(); ++lane) {
      while (Work(lane)) {
      }
    }
    const ModelPartition& log = group_.log.partitions()[index];
    size_t& owner = group_.owners[log.key];
    const dispatch::Partition* lost = group_.members[owner].partitions()[index];
    group_.members[owner].lanes().Of(*lost).Disown({&lost, 1});
    owner = random_.Below(group_.size);
    group_.members[owner].Own(*group_.members[owner].partitions()[index], log.end);
    for (ModelGateway& member : group_.members) member.open_calls().PlanAll();
    for (const auto& client : clients_) client->model.Disturb();
  }

  void Serve(Client& client) {
    if (client.done) return;
    if (client.call == nullptr) {
      client.Hang();
      client.connection = std::make_shared<Connection>(tasks_);
      client.connection->client = &client;
      const int shift =
          sabotage_ == Sabotage::kResumeLate ? 1 : -(sabotage_ == Sabotage::kResumeEarly);
      client.call =
          random_.Pick(group_.members)
              .Open(gateway::CallKind::kSubscribe, client.model.Connect(shift), client.connection);
    } else if (client.stalled_for <= 0 && std::exchange(client.paused, false)) {
      client.call->Resume();
    }
  }

  Random random_;
  const Sabotage sabotage_;
  bool spins_ = false;
  std::set<std::string> evicted_;
  ModelGroup group_;
  Tasks tasks_;
  DeafWriters deaf_{tasks_};
  market::Encoder encoder_;
  dispatch::BatchBuilder builder_;
  std::array<std::deque<std::unique_ptr<Job>>, size_t{2} * ModelGateway::kLanes> jobs_;
  std::vector<std::unique_ptr<Client>> clients_;
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr uint64_t kSchedules = 200;
#else
constexpr uint64_t kSchedules = 4'000;
#endif

TEST(Simulation, EveryScheduleAgreesWithTheModel) {
  int64_t overflows = 0;
  int64_t scanned = 0;
  int64_t conflated = 0;
  for (uint64_t seed = 1; seed <= kSchedules; ++seed) {
    Simulation simulation(seed, Sabotage::kNone);
    ASSERT_EQ(simulation.Run(), "") << "seed " << seed;
    overflows += simulation.Count(&dispatch::Resources::overflows);
    scanned += simulation.Count(&dispatch::Resources::records_scanned);
    conflated += simulation.Count(&dispatch::Resources::updates_conflated);
  }
  EXPECT_GT(overflows, kSchedules) << "the schedules no longer make clients overflow";
  EXPECT_GT(scanned, kSchedules * 20) << "the schedules no longer read from Kafka";
  EXPECT_GT(conflated, kSchedules * 20) << "the schedules no longer conflate";
}

TEST(Simulation, NoticesABrokenSeam) {
  for (const Sabotage sabotage :
       {Sabotage::kResumeLate, Sabotage::kResumeEarly, Sabotage::kReleaseOutOfOrder,
        Sabotage::kLoseWakes, Sabotage::kIgnoreLag}) {
    int caught = 0;
    for (uint64_t seed = 1; seed <= 40; ++seed) {
      caught += Simulation(seed, sabotage).Run().empty() ? 0 : 1;
    }
    EXPECT_GE(caught, 5) << "sabotage " << static_cast<int>(sabotage);
  }
}

}  // namespace
}  // namespace tickgate::simulation
