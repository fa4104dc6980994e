#include "gateway/history/replay_pool.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/threads.h"
#include "gateway/history/replay_reader.h"

namespace tickgate::gateway {
namespace {

constexpr int kReplayNice = 5;
constexpr size_t kMaxSourcesPerTurn = 256;
// A turn ends after this long if others wait, and in any case now and then, to look at the ring.
constexpr int64_t kTurnNs = 500 * kMillisecond;
constexpr int64_t kLongestTurnNs = 5 * kSecond;
constexpr int64_t kKeepFetchedNs = 2 * kSecond;

}  // namespace

ReplayPool::ReplayPool(ReaderFactory make_reader, int readers, dispatch::Resources& resources)
    : make_reader_(std::move(make_reader)), resources_(resources), workers_(readers) {
  for (int i = 0; i < readers; ++i) {
    workers_[i].thread = std::thread([this, i] {
      SetUpThread(absl::StrCat("tg-replay-", i), kReplayNice);
      Run(workers_[i]);
    });
  }
}

ReplayPool::~ReplayPool() { Stop(); }

void ReplayPool::Stop() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  changed_.NotifyAll();
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void ReplayPool::Add(std::shared_ptr<dispatch::CatchUp> catch_up) {
  const MutexLock lock(mutex_);
  std::erase_if(waiting_, [](const auto& one) { return one->source().ended(); });
  waiting_.push_back(std::move(catch_up));
  changed_.NotifyAll();
}

ReplayPool::Waiting::iterator ReplayPool::NextFor(const Worker& worker) {
  return std::ranges::find_if(waiting_, [&](const auto& one) {
    const auto keeps = [&](const Worker& any) { return any.idle && any.last_source == one.get(); };
    if (keeps(worker)) return true;
    // Otherwise it goes to the first idle worker, preferring one that keeps nothing, so that few
    // readers are ever made.
    if (std::ranges::any_of(workers_, keeps)) return false;
    const auto first = std::ranges::min_element(workers_, {}, [](const Worker& any) {
      return std::pair(!any.idle, any.last_source != nullptr);
    });
    return &*first == &worker;
  });
}

bool ReplayPool::OthersAreWaiting() const {
  const MutexLock lock(mutex_);
  return !waiting_.empty();
}

void ReplayPool::Run(Worker& worker) {
  market::Encoder encoder;
  ReplayReader reader(make_reader_, kPrefetchBytes);
  MutexLock lock(mutex_);
  while (!stopping_) {
    const auto first = NextFor(worker);
    if (first == waiting_.end()) {
      if (worker.last_source == nullptr) {
        changed_.Wait(mutex_);
      } else if (!changed_.WaitUntil(mutex_, MonotonicNs() + kKeepFetchedNs)) {
        worker.last_source = nullptr;
        changed_.NotifyAll();
        lock.Unlock();
        reader.Rest();
        lock.Lock();
      }
      continue;
    }
    dispatch::Replay replay(resources_, encoder);
    worker.idle = false;
    worker.last_source = first->get();
    replay.Admit(std::move(*first));
    waiting_.erase(first);
    size_t admitted = 1;
    std::erase_if(waiting_, [&](const auto& one) {
      if (admitted == kMaxSourcesPerTurn || !replay.Overlaps(*one)) return false;
      replay.Admit(one);
      ++admitted;
      return true;
    });
    changed_.NotifyAll();
    lock.Unlock();

    const int64_t start_ns = MonotonicNs();
    const absl::Status status = reader.Read(replay, [&] {
      const int64_t took_ns = MonotonicNs() - start_ns;
      return stopping_ || took_ns > kLongestTurnNs ||
             (took_ns > kTurnNs && replay.has_moved() && OthersAreWaiting());
    });
    if (!replay.has_moved()) reader.Rest();  // The next turn starts its fetching afresh.
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 10) << "cannot replay: " << status.message();
    lock.Lock();
    worker.idle = true;
    if (!reader.holds_partitions()) worker.last_source = nullptr;
    changed_.NotifyAll();
    lock.Unlock();
    status.ok() ? replay.Finish() : replay.Finish({{.detail = std::string(status.message())}});
    lock.Lock();
  }
  lock.Unlock();  // Before the reader closes.
}

ReplayPool::Stats ReplayPool::stats() const {
  const MutexLock lock(mutex_);
  return {.readers = static_cast<int64_t>(workers_.size()),
          .busy = std::ranges::count(workers_, false, &Worker::idle),
          .waiting = static_cast<int64_t>(waiting_.size())};
}

}  // namespace tickgate::gateway
