// The same model against real threads, which is what TSan has to look at.
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "dispatch/replay.h"
#include "dispatch/shards.h"
#include "gtest/gtest.h"
#include "tests/dispatch/model.h"

namespace tickgate::dispatch {
namespace {

void Pause() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

class Threads : public testing::Test {
 protected:
  void ReadLane(uint32_t lane) {
    Random random(lane);
    Shards shards(*lanes_.all[lane], {.count = 3});
    BatchBuilder builder;
    std::vector<int64_t> next(log_.partitions().size());
    while (true) {
      const int most = random.OneIn(8) ? 400 : 10;  // Only a large batch goes to the threads.
      for (const Partition* partition : log_.partitions()) {
        int64_t& at = next[partition->index];
        for (int i = 0; partition->lane == lane && i < most && at < log_.end(*partition); ++i) {
          const ModelRecord* record = log_.From(*partition, at);
          at = record != nullptr ? record->offset + 1 : log_.end(*partition);
          record != nullptr ? builder.Add(*partition, record->view())
                            : builder.Pass(*partition, {at});
        }
      }
      if (builder.empty()) return;
      shards.Submit(builder.Finish(MonotonicNs()));
      if (random.OneIn(2)) Pause();
    }
  }

  void Feed(std::shared_ptr<LocalSource> source) {
    const std::scoped_lock lock(mutex_);
    hungry_.push_back(std::move(source));
  }

  void CatchUpOne(market::Encoder& encoder) {
    std::unique_lock lock(mutex_);
    if (hungry_.empty()) return lock.unlock(), Pause();
    const std::shared_ptr<LocalSource> source = std::move(hungry_.front());
    hungry_.pop_front();
    lock.unlock();
    const std::vector<Hole> holes = source->lane().CatchUp(source, encoder);
    if (holes.empty()) return;
    Replay replay(*resources_, encoder);
    replay.Admit(source, holes);
    for (const auto& [partition, range] : replay.ranges()) {
      while (!replay.done() && range.at.next_offset < range.to) {
        const ModelRecord* record = log_.From(*partition, range.at.next_offset);
        if (record == nullptr) replay.OnEnd(*partition, log_.end(*partition));
        if (record != nullptr && !replay.OnRecord(*partition, record->view())) replay.Flush(1);
      }
    }
    replay.Flush(1);
    for (auto& more : replay.Finish()) Feed(std::move(more));
  }

  std::string RunClient(uint64_t seed) {
    Random random(seed);
    ModelRequest request = ModelRequest::MakeRandom(log_, random);
    request.outbox_bytes *= 16;
    request.response_bytes *= 16;
    request.conflate_ns /= 20;
    ModelClient client(log_, request, *resources_);
    const int64_t deadline_ns = MonotonicNs() + (120 * kSecond);
    bool plan = true;
    while (!client.caught_up() || !client.at_end()) {
      if (MonotonicNs() > deadline_ns) return "it never reached the end";
      if (plan) {
        const LocalSource::Options options = {
            .wake = [](bool) {}, .on_hungry = [this](auto source) { Feed(std::move(source)); }};
        for (auto& source : client.Plan(lanes_.all, options)) Feed(std::move(source));
      }
      // A clock that runs fast, for the heartbeats that bring the last positions.
      const Stream::Step step = client.stream().Next(MonotonicNs() * 100, 1);
      plan = step.wants_plan;
      step.response ? client.Read(*step.response) : Pause();
      if (step.finish && step.finish->ok()) break;
      if (step.finish || (step.response && random.OneIn(100))) {
        client.Connect();
        plan = true;
      }
    }
    return client.Check();
  }

  ModelLog log_;
  std::unique_ptr<Resources> resources_ = MakeResources(1 << 20);
  ModelLanes lanes_{log_, *resources_, 100'000};
  std::mutex mutex_;
  std::deque<std::shared_ptr<LocalSource>> hungry_;
};

TEST_F(Threads, ClientsAgreeWithTheModel) {
  Random random(1);
  for (int i = 0; i < 40'000; ++i) log_.AppendRandom(random);
  {
    std::vector<std::jthread> background;
    background.reserve(3);
    for (int i = 0; i < 2; ++i) {
      background.emplace_back([this](const std::stop_token& stop) {
        market::Encoder encoder;
        while (!stop.stop_requested()) CatchUpOne(encoder);
      });
    }
    background.emplace_back([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
        for (Lane* lane : lanes_.all) {
          lane->PublishPositions();
          lane->ForEach([](OwnedPartition& owned) { owned.rows.RowsFrom(0); });
        }
      }
    });
    std::vector<std::jthread> threads;
    for (uint64_t seed = 1; seed <= 12; ++seed) {
      threads.emplace_back([this, seed] { EXPECT_EQ(RunClient(seed), "") << "client " << seed; });
    }
    for (uint32_t lane = 0; lane < ModelLog::kLanes; ++lane) {
      threads.emplace_back([this, lane] { ReadLane(lane); });
    }
  }
  hungry_.clear();
  EXPECT_EQ(resources_->buffered_bytes.used(), 0);
  EXPECT_EQ(resources_->snapshot_bytes.used(), 0);
}

}  // namespace
}  // namespace tickgate::dispatch
