// The same model against real threads, which is what TSan has to look at.
#include <memory>
#include <thread>
#include <vector>

#include "dispatch/lanes/shards.h"
#include "gtest/gtest.h"
#include "tests/simulation/model_client.h"
#include "tests/simulation/model_gateway.h"

namespace tickgate::simulation {
namespace {

void Pause() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

// Hands a call's responses to the client's thread, one at a time.
class Inbox final : public gateway::PeerCall::Listener {
 public:
  struct Next {
    std::optional<std::string> response;
    std::optional<absl::Status> end;
  };
  Next Take() {
    const MutexLock lock(mutex_);
    const int64_t deadline_ns = MonotonicNs() + kSecond;
    while (!next_.response && !next_.end && changed_.WaitUntil(mutex_, deadline_ns)) {
    }
    return std::exchange(next_, {});
  }

 private:
  bool OnResponse(std::string response) override {
    const MutexLock lock(mutex_);
    next_.response = std::move(response);
    changed_.NotifyOne();
    return false;
  }
  void OnEnd(const absl::Status& status) override {
    const MutexLock lock(mutex_);
    next_.end = status;
    changed_.NotifyOne();
  }

  Mutex mutex_;
  CondVar changed_;
  Next next_ ABSL_GUARDED_BY(mutex_);
};

class Threads : public testing::Test {
 protected:
  static void ReadLane(ModelGateway& member, uint32_t lane) {
    Random random(lane);
    dispatch::Shards shards(member.lanes().all()[lane], {.count = 3});
    for (dispatch::BatchBuilder builder;;) {
      const int most = random.OneIn(8) ? 400 : 10;  // Only a large batch goes to the threads.
      member.Poll(lane, [&] { return most; }, builder);
      if (builder.empty()) return;
      shards.Submit(builder.Finish(MonotonicNs()));
      if (random.OneIn(2)) Pause();
    }
  }

  std::string RunClient(uint64_t seed) {
    Random random(seed);
    ModelClient client(group_.log, random);
    const int64_t deadline_ns = MonotonicNs() + (120 * kSecond);
    std::shared_ptr<Inbox> inbox;
    std::shared_ptr<gateway::PeerCall> call;
    while ((!client.caught_up() || !client.at_end()) && MonotonicNs() < deadline_ns) {
      if (call == nullptr) {
        inbox = std::make_shared<Inbox>();
        call = random.Pick(group_.members)
                   .Open(gateway::CallKind::kSubscribe, client.Connect(), inbox);
      }
      const auto [response, end] = inbox->Take();
      if (response) client.Read(*response);
      if (end && end->ok()) break;
      if (response) call->Resume();
      if (end || random.OneIn(100)) std::exchange(call, nullptr)->Cancel();
    }
    if (call != nullptr) call->Cancel();
    return MonotonicNs() < deadline_ns ? client.Check() : "it never reached the end";
  }

  ModelGroup group_{.size = 2};
  TaskQueue tasks_{"test", 4};
};

TEST_F(Threads, ClientsAgreeWithTheModel) {
  Random random(1);
  for (int i = 0; i < 40'000; ++i) group_.log.AppendRandom(random);
  group_.owners = {{group_.log.partitions()[1].key, 1}, {group_.log.partitions()[4].key, 1}};
  const gateway::Limits limits = {.outbox_bytes = 100'000,
                                  .buffered_bytes = 1 << 20,
                                  .ring_bytes = 300'000,
                                  .response_bytes = 20'000};
  for (size_t number = 0; number < group_.size; ++number) {
    group_.members.emplace_back(group_, number, ModelGateway::Setup{limits, 8, tasks_, tasks_});
  }
  {
    const std::jthread upkeep([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
        for (ModelGateway& member : group_.members) {
          for (dispatch::Lane& lane : member.lanes().all()) lane.PublishPositions();
          for (const auto* partition : member.partitions()) member.lanes().TakeImage(*partition);
          member.open_calls().Watch(absl::OkStatus(), {});
        }
      }
    });
    std::vector<std::jthread> threads;
    for (uint64_t seed = 1; seed <= 12; ++seed) {
      threads.emplace_back([this, seed] { EXPECT_EQ(RunClient(seed), "") << "client " << seed; });
    }
    for (ModelGateway& member : group_.members) {
      for (uint32_t lane = 0; lane < ModelGateway::kLanes; ++lane) {
        threads.emplace_back([&member, lane] { ReadLane(member, lane); });
      }
    }
  }
  for (ModelGateway& member : group_.members) member.open_calls().CloseAll(absl::Minutes(1));
  tasks_.Stop();
  for (const ModelGateway& member : group_.members) {
    EXPECT_EQ(member.resources().buffered_bytes.used(), 0);
    EXPECT_EQ(member.resources().held_bytes.used(), 0);
  }
}

}  // namespace
}  // namespace tickgate::simulation
