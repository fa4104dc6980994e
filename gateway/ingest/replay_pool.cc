#include "gateway/ingest/replay_pool.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "gateway/ingest/replay_reader.h"

namespace tickgate::gateway {
namespace {

constexpr int kReplayNice = 5;
constexpr size_t kMaxSourcesPerTurn = 256;
// A turn ends after this long if others wait, and in any case now and then, to look at the ring.
constexpr int64_t kTurnNs = 500 * kMillisecond;
constexpr int64_t kLongestTurnNs = 5 * kSecond;
constexpr std::chrono::seconds kKeepFetchedFor(2);

}  // namespace

ReplayPool::ReplayPool(kafka::ClientConfig config, int readers, dispatch::Resources& resources)
    : config_(std::move(config)), resources_(resources), workers_(readers) {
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
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  ring_tasks_.Stop();
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void ReplayPool::Feed(std::shared_ptr<dispatch::LocalSource> source) {
  ring_tasks_.Post([this, source = std::move(source)]() mutable { FeedNow(std::move(source)); });
}

void ReplayPool::FeedNow(std::shared_ptr<dispatch::LocalSource> source) {
  thread_local market::Encoder encoder;
  std::vector<dispatch::Hole> holes = source->lane().CatchUp(source, encoder);
  if (holes.empty()) return;
  const std::scoped_lock lock(mutex_);
  std::erase_if(waiting_, [](const Waiting& one) { return one.source->ended(); });
  waiting_.push_back({std::move(source), std::move(holes)});
  changed_.notify_all();
}

std::deque<ReplayPool::Waiting>::iterator ReplayPool::NextFor(const Worker& worker) {
  return std::ranges::find_if(waiting_, [&](const Waiting& one) {
    const auto keeps = [&](const Worker& any) {
      return any.idle && any.last_source == one.source.get();
    };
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
  const std::scoped_lock lock(mutex_);
  return !waiting_.empty();
}

void ReplayPool::Run(Worker& worker) {
  market::Encoder encoder;
  ReplayReader reader(config_, kPrefetchBytes);
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const auto first = NextFor(worker);
    if (first == waiting_.end()) {
      if (worker.last_source == nullptr) {
        changed_.wait(lock);
      } else if (changed_.wait_for(lock, kKeepFetchedFor) == std::cv_status::timeout) {
        worker.last_source = nullptr;
        changed_.notify_all();
        lock.unlock();
        reader.Rest();
        lock.lock();
      }
      continue;
    }
    dispatch::Replay replay(resources_, encoder);
    worker.idle = false;
    worker.last_source = first->source.get();
    replay.Admit(std::move(first->source), first->holes);
    waiting_.erase(first);
    size_t admitted = 1;
    std::erase_if(waiting_, [&](const Waiting& one) {
      if (admitted == kMaxSourcesPerTurn || !replay.Overlaps(*one.source, one.holes)) return false;
      replay.Admit(one.source, one.holes);
      ++admitted;
      return true;
    });
    changed_.notify_all();
    lock.unlock();

    const int64_t start_ns = MonotonicNs();
    const absl::Status status = reader.Read(replay, [&] {
      const int64_t took_ns = MonotonicNs() - start_ns;
      return stopping_ || took_ns > kLongestTurnNs ||
             (took_ns > kTurnNs && replay.has_moved() && OthersAreWaiting());
    });
    if (!replay.has_moved()) reader.Rest();  // The next turn starts its fetching afresh.
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 10) << "cannot replay: " << status.message();
    lock.lock();
    worker.idle = true;
    if (!reader.holds_partitions()) worker.last_source = nullptr;
    changed_.notify_all();
    lock.unlock();
    for (auto& source : replay.Finish()) {
      if (status.ok()) {
        Feed(std::move(source));
      } else {
        source->End({.detail = std::string(status.message())});
        source->Wake();
      }
    }
    lock.lock();
  }
  lock.unlock();  // Before the reader closes.
}

ReplayPool::Stats ReplayPool::stats() const {
  const std::scoped_lock lock(mutex_);
  return {.readers = static_cast<int64_t>(workers_.size()),
          .busy = std::ranges::count(workers_, false, &Worker::idle),
          .waiting = static_cast<int64_t>(waiting_.size())};
}

}  // namespace tickgate::gateway
