// Runs dispatch on one thread under schedules drawn from a seed: which shard finishes when, who
// stalls, overflows, reconnects or is conflated, and how far a replay gets in its turn.
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "dispatch/replay.h"
#include "dispatch/shards.h"
#include "gtest/gtest.h"
#include "tests/dispatch/model.h"

namespace tickgate::dispatch {
namespace {

constexpr uint32_t kShards = 3;

enum class Sabotage : uint8_t { kNone, kResumeLate, kResumeEarly, kReleaseOutOfOrder, kLoseWakes };

class Simulation {
 public:
  Simulation(uint64_t seed, Sabotage sabotage)
      : random_(seed),
        sabotage_(sabotage),
        lanes_(log_, *resources_, 500 << random_.Below(8)),
        polled_(log_.partitions().size()) {}

  // Returns the first broken promise, or nothing.
  std::string Run() {
    for (int step = 0; step < 400; ++step) Step();
    if (!Settle()) return "it never came to rest";
    for (const auto& client : clients_) {
      if (!client->done && !client->model.caught_up()) return "a client was left behind";
      if (std::string failure = client->model.Check(); !failure.empty()) return failure;
    }
    clients_.clear();
    return "";
  }
  int64_t overflows() const { return resources_->overflows; }
  int64_t scanned() const { return resources_->records_scanned; }

 private:
  struct Client {
    ModelClient model;
    int stalled_for = 0;
    bool woken = true;
    bool wants_plan = true;
    bool done = false;
    int64_t wake_at_ns = 0;
  };
  struct Job {
    std::shared_ptr<Batch> batch;
    Encodings encodings{kShards};
    std::vector<uint32_t> shards_left;
  };
  struct Waiting {
    std::shared_ptr<LocalSource> source;
    std::vector<Hole> holes;
  };

  void Step() {
    now_ns_ += random_.Below(4) * kMillisecond;
    const int lane = random_.Below(ModelLog::kLanes);
    for (int i = random_.Below(random_.OneIn(20) ? 30 : 2); i > 0; --i) log_.AppendRandom(random_);
    if (random_.OneIn(2)) Poll(lane);
    while (!random_.OneIn(4)) Work(random_.Below(ModelLog::kLanes));
    if (random_.OneIn(3)) CatchUp();
    if (random_.OneIn(5)) TakeTurn();
    if (random_.OneIn(50)) lanes_.all[lane]->PublishPositions();
    if (random_.OneIn(300)) Rebalance(*random_.Pick(log_.partitions()));
    if (clients_.size() < 5 && random_.OneIn(40)) {
      clients_.push_back(std::make_unique<Client>(
          ModelClient(log_, ModelRequest::MakeRandom(log_, random_), *resources_)));
    }
    for (const auto& client : clients_) {
      if (random_.OneIn(150)) client->stalled_for = random_.Below(200);
      if (random_.OneIn(120) && !client->done) Reconnect(*client);
      if (client->stalled_for-- <= 0 && random_.OneIn(2)) Serve(*client);
    }
  }

  // No heartbeat falls due meanwhile, so a client that was not woken stays behind.
  bool Settle() {
    for (int round = 0, quiet = 0; round < 5'000; ++round) {
      bool busy = CatchUp();
      busy |= TakeTurn();
      for (int lane = 0; std::cmp_less(lane, ModelLog::kLanes); ++lane) {
        busy |= Poll(lane);
        while (Work(lane)) busy = true;
      }
      for (const auto& client : clients_) {
        busy |= Serve(*client);
        if (client->done || client->model.request().conflate_ns == 0) continue;
        if (!busy && client->wake_at_ns <= now_ns_ + client->model.request().conflate_ns) {
          now_ns_ = std::max(now_ns_, client->wake_at_ns);
          busy = true;
        }
      }
      quiet = busy ? 0 : quiet + 1;
      if (quiet == 3) return true;
    }
    return false;
  }

  bool Poll(uint32_t lane) {
    if (jobs_[lane].size() >= 3) return false;
    for (const Partition* partition : log_.partitions()) {
      if (partition->lane != lane) continue;
      int64_t& next = polled_[partition->index];
      for (int i = 1 + random_.Below(8); i > 0 && next < log_.end(*partition); --i) {
        const ModelRecord* record = log_.From(*partition, next);
        next = record != nullptr ? record->offset + 1 : log_.end(*partition);
        record != nullptr ? builder_.Add(*partition, record->view())
                          : builder_.Pass(*partition, {next});
      }
    }
    if (builder_.empty()) return false;
    Job& job = *jobs_[lane].emplace_back(std::make_unique<Job>(builder_.Finish(now_ns_)));
    job.encodings.Reset(*job.batch);
    job.shards_left = {0, 1, 2};
    return true;
  }

  // One shard finishes its part of any batch, or else the oldest is released.
  bool Work(uint32_t lane) {
    auto& jobs = jobs_[lane];
    if (jobs.empty()) return false;
    const auto at = jobs.begin() + random_.Below(jobs.size());
    Job& job = **at;
    if (!job.shards_left.empty()) {
      std::swap(random_.Pick(job.shards_left), job.shards_left.back());
      WorkOnShard(job.shards_left.back(), *job.batch, job.encodings, lanes_.all[lane]->interest(),
                  encoder_, nullptr);
      job.shards_left.pop_back();
    } else if (at == jobs.begin() || sabotage_ == Sabotage::kReleaseOutOfOrder) {
      lanes_.all[lane]->Release(job.batch, job.encodings, encoder_);
      jobs.erase(at);
    }
    return true;
  }

  void Rebalance(const Partition& partition) {
    while (Work(partition.lane)) {
    }
    lanes_.all[partition.lane]->Disown(Partitions{&partition});
    lanes_.Own(partition, log_.end(partition));
    polled_[partition.index] = 0;
  }

  bool CatchUp() {
    if (hungry_.empty()) return false;
    std::swap(random_.Pick(hungry_), hungry_.back());
    std::shared_ptr<LocalSource> source = std::move(hungry_.back());
    hungry_.pop_back();
    std::vector<Hole> holes = source->lane().CatchUp(source, encoder_);
    if (!holes.empty()) waiting_.push_back({std::move(source), std::move(holes)});
    return true;
  }

  bool TakeTurn() {
    if (waiting_.empty()) return false;
    Replay replay(*resources_, encoder_);
    std::erase_if(waiting_, [&](const Waiting& one) {
      if (!replay.ranges().empty() && !replay.Overlaps(*one.source, one.holes)) return false;
      replay.Admit(one.source, one.holes);
      return true;
    });
    Partitions partitions = log_.partitions();
    std::erase_if(partitions, [&](const Partition* one) { return !replay.ranges().contains(one); });
    for (int reads = 1 + random_.Below(80); reads > 0 && !replay.done(); --reads) {
      const Partition& partition = *random_.Pick(partitions);
      const ModelRecord* record =
          log_.From(partition, replay.ranges().at(&partition).at.next_offset);
      if (record == nullptr) {
        replay.OnEnd(partition, log_.end(partition));
      } else if (!replay.OnRecord(partition, record->view())) {
        replay.Flush(now_ns_);
      }
    }
    replay.Flush(now_ns_);
    for (auto& source : replay.Finish()) hungry_.push_back(std::move(source));
    return true;
  }

  static void Reconnect(Client& client) {
    client.model.Connect();
    client.wants_plan = client.woken = true;
  }

  bool Serve(Client& client) {
    if (client.done) return false;
    if (client.wants_plan) {
      const auto wake = [&client, this](bool /*alone*/) {
        client.woken |= sabotage_ != Sabotage::kLoseWakes;
      };
      const auto hungry = [this](auto source) { hungry_.push_back(std::move(source)); };
      const int shift =
          sabotage_ == Sabotage::kResumeLate ? 1 : -(sabotage_ == Sabotage::kResumeEarly);
      for (auto& source :
           client.model.Plan(lanes_.all, {.wake = wake, .on_hungry = hungry}, shift)) {
        hungry_.push_back(std::move(source));
      }
      client.wants_plan = !client.model.covered();
      client.woken = true;
    }
    if (!std::exchange(client.woken, false) && now_ns_ < client.wake_at_ns) return false;
    const Stream::Step step = client.model.stream().Next(now_ns_, now_ns_);
    client.wants_plan |= step.wants_plan;
    client.wake_at_ns = step.wake_at_ns;
    if (step.response) client.model.Read(*step.response);
    if (step.finish) {
      client.done = step.finish->ok();
      if (!client.done) Reconnect(client);
    }
    return true;
  }

  Random random_;
  const Sabotage sabotage_;
  int64_t now_ns_ = kSecond;
  ModelLog log_;
  std::unique_ptr<Resources> resources_ = MakeResources(int64_t{1} << 30);
  ModelLanes lanes_;
  market::Encoder encoder_;
  BatchBuilder builder_;
  std::vector<int64_t> polled_;
  std::array<std::deque<std::unique_ptr<Job>>, ModelLog::kLanes> jobs_;
  std::vector<std::shared_ptr<LocalSource>> hungry_;
  std::vector<Waiting> waiting_;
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
  for (uint64_t seed = 1; seed <= kSchedules; ++seed) {
    Simulation simulation(seed, Sabotage::kNone);
    ASSERT_EQ(simulation.Run(), "") << "seed " << seed;
    overflows += simulation.overflows();
    scanned += simulation.scanned();
  }
  EXPECT_GT(overflows, kSchedules) << "the schedules no longer make clients overflow";
  EXPECT_GT(scanned, kSchedules * 20) << "the schedules no longer read from Kafka";
}

TEST(Simulation, NoticesABrokenSeam) {
  for (const Sabotage sabotage : {Sabotage::kResumeLate, Sabotage::kResumeEarly,
                                  Sabotage::kReleaseOutOfOrder, Sabotage::kLoseWakes}) {
    int caught = 0;
    for (uint64_t seed = 1; seed <= 40; ++seed) {
      caught += Simulation(seed, sabotage).Run().empty() ? 0 : 1;
    }
    EXPECT_GE(caught, 5) << "sabotage " << static_cast<int>(sabotage);
  }
}

}  // namespace
}  // namespace tickgate::dispatch
