#include "gateway/history/replay_pool.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/threads.h"

namespace tickgate::gateway {
namespace {

constexpr int kReplayNice = 5;
constexpr size_t kMaxSourcesPerTurn = 256;
// A turn ends after this long if others wait, and in any case now and then, to look at the ring.
constexpr int64_t kTurnNs = 500 * kMillisecond;
constexpr int64_t kLongestTurnNs = 5 * kSecond;
constexpr int64_t kKeepFetchedNs = 2 * kSecond;
// Obstacles lapse with nobody being told.
constexpr int64_t kLookAgainNs = 250 * kMillisecond;

// Rights and tiering go by topic, so a source that shares a turn brings no topic of its own.
bool AddsATopic(dispatch::Errand& source,
                const absl::flat_hash_set<const dispatch::Topic*>& topics) {
  return std::ranges::any_of(source.holes(), [&](const dispatch::Hole& hole) {
    return !topics.contains(source.at(hole).partition->topic);
  });
}

}  // namespace

ReplayPool::ReplayPool(ReaderFactory make_reader, int readers, dispatch::Resources& resources,
                       dispatch::Sightings& sightings)
    : make_reader_(std::move(make_reader)),
      resources_(resources),
      sightings_(sightings),
      workers_(readers) {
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

void ReplayPool::Add(std::shared_ptr<dispatch::Errand> errand) {
  const MutexLock lock(mutex_);
  std::erase_if(waiting_, [](const auto& one) { return one->ended(); });
  waiting_.push_back(std::move(errand));
  changed_.NotifyAll();
}

ReplayPool::Pace ReplayPool::PaceOf(dispatch::Errand& source) const {
  const int64_t now_ns = MonotonicNs();
  if (!obstacles_.MayHaveAny(now_ns) || source.holes().empty()) return Pace::kQuick;
  Pace pace = Pace::kDenied;
  for (const dispatch::Hole& hole : source.holes()) {
    const dispatch::StreamPosition& at = source.at(hole);
    if (obstacles_.IsDenied(*at.partition, now_ns)) continue;
    if (obstacles_.IsSlow(*at.partition, at.position.next_offset, now_ns)) return Pace::kSlow;
    pace = Pace::kQuick;
  }
  return pace;
}

bool ReplayPool::AnyWaits(Pace pace) const {
  return std::ranges::any_of(waiting_, [&](const auto& one) {
    mutex_.AssumeHeld();
    return PaceOf(*one) == pace;
  });
}

bool ReplayPool::MayStartSlowTurn() const {
  if (workers_.size() == 1) return !AnyWaits(Pace::kQuick);
  const auto is_slow = [](const Worker& any) { return !any.idle && any.pace == Pace::kSlow; };
  return std::ranges::count_if(workers_, is_slow) < std::ssize(workers_) / 2;
}

ReplayPool::Waiting::iterator ReplayPool::NextFor(const Worker& worker) {
  const bool may_be_slow = MayStartSlowTurn();
  return std::ranges::find_if(waiting_, [&](const auto& one) {
    mutex_.AssumeHeld();
    const Pace pace = PaceOf(*one);
    if (pace == Pace::kDenied || (pace == Pace::kSlow && !may_be_slow)) return false;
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

void ReplayPool::Gather(const Waiting::iterator& first, Pace pace, dispatch::Replay& replay) {
  replay.Admit(std::move(*first));
  waiting_.erase(first);
  absl::flat_hash_set<const dispatch::Topic*> topics;
  for (const auto& [partition, range] : replay.ranges()) topics.insert(partition->topic);
  size_t admitted = 1;
  std::erase_if(waiting_, [&](const auto& one) {
    mutex_.AssumeHeld();
    if (admitted == kMaxSourcesPerTurn || PaceOf(*one) != pace || AddsATopic(*one, topics) ||
        !replay.Overlaps(*one)) {
      return false;
    }
    replay.Admit(one);
    ++admitted;
    return true;
  });
}

bool ReplayPool::ShouldYield(Pace pace, int64_t took_ns, bool has_moved, int64_t silent_ns) const {
  if (stopping_) return true;
  if (pace == Pace::kSlow) {
    // Not while a fetch is awaited, for the next turn might have to begin it again.
    if (silent_ns > HistoryClient::kPatienceNs || (silent_ns == 0 && took_ns > kLongestTurnNs)) {
      return true;
    }
    const MutexLock lock(mutex_);
    return workers_.size() == 1 && AnyWaits(Pace::kQuick);
  }
  if (silent_ns > HistoryClient::kSlowNs || took_ns > kLongestTurnNs) return true;
  if (took_ns <= kTurnNs || !has_moved) return false;
  const MutexLock lock(mutex_);
  return AnyWaits(Pace::kQuick) || (AnyWaits(Pace::kSlow) && MayStartSlowTurn());
}

absl::Status ReplayPool::TakeTurn(Pace pace, dispatch::Replay& replay, ReplayReader& reader) {
  const int64_t start_ns = MonotonicNs();
  dispatch::Partitions skipped;
  dispatch::Offsets starts;
  MutexLock lock(mutex_);
  for (const auto& [partition, range] : replay.ranges()) {
    if (obstacles_.IsDenied(*partition, start_ns)) skipped.push_back(partition);
    if (pace == Pace::kSlow) starts[partition] = range.at.next_offset;
  }
  lock.Unlock();

  bool was_slow = false;
  absl::Status status = reader.Read(replay, skipped, [&] {
    const HistoryClient& client = reader.client();
    was_slow |= client.silent_ns() > HistoryClient::kSlowNs;
    return ShouldYield(pace, MonotonicNs() - start_ns, replay.has_moved(), client.silent_ns());
  });

  const HistoryClient& client = reader.client();
  const int64_t now_ns = MonotonicNs();
  const auto offset_of = [&](const auto* one) { return replay.ranges().at(one).at.next_offset; };
  lock.Lock();
  for (const auto* partition : reader.denied()) obstacles_.NoteDenied(*partition, now_ns);
  if (was_slow) {
    for (const auto* partition : reader.unfinished()) {
      obstacles_.NoteSlow(*partition, offset_of(partition), now_ns);
    }
  } else if (!client.has_been_slow()) {
    for (const auto& [partition, start] : starts) {
      if (offset_of(partition) > start) obstacles_.NoteQuick(*partition, start);
    }
  }
  lock.Unlock();
  if (client.silent_ns() > HistoryClient::kPatienceNs) reader.Rest();  // To fetch afresh.
  return status;
}

void ReplayPool::Run(Worker& worker) {
  market::Encoder encoder;
  ReplayReader reader(make_reader_, kPrefetchBytes);
  int64_t keep_until_ns = 0;
  MutexLock lock(mutex_);
  while (!stopping_) {
    const auto first = NextFor(worker);
    if (first == waiting_.end()) {
      if (worker.last_source != nullptr && MonotonicNs() >= keep_until_ns) {
        worker.last_source = nullptr;
        changed_.NotifyAll();
        lock.Unlock();
        reader.Rest();
        lock.Lock();
      } else if (worker.last_source != nullptr || !waiting_.empty()) {
        changed_.WaitUntil(mutex_, MonotonicNs() + kLookAgainNs);
      } else {
        changed_.Wait(mutex_);
      }
      continue;
    }
    dispatch::Replay replay(resources_, sightings_, encoder);
    const Pace pace = PaceOf(**first);
    worker.idle = false;
    worker.pace = pace;
    worker.last_source = first->get();
    Gather(first, pace, replay);
    changed_.NotifyAll();
    lock.Unlock();

    const absl::Status status = TakeTurn(pace, replay, reader);
    keep_until_ns = MonotonicNs() + kKeepFetchedNs;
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
