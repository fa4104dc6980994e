#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "gateway/history/history_client.h"
#include "gateway/history/obstacles.h"
#include "gateway/ingest/topology.h"

namespace tickgate::gateway {

// Some offsets of a partition, and the time of the first record at or after each.
struct TimeSample {
  const dispatch::Partition* partition = nullptr;
  std::string topic_id;
  std::vector<int64_t> offsets;
  std::vector<int64_t> times_ns;  // Zero where there is no such record, or it has no time.
};
using TimeSamples = std::vector<TimeSample>;
using OnSamples = std::function<void(absl::StatusOr<TimeSamples>)>;

// Reads single records from Kafka for their times, and remembers them. Samples at which Kafka is
// slow to answer move to a second thread and client, so that others do not wait. Thread-safe.
class TimeSampler {
 public:
  explicit TimeSampler(ReaderFactory make_reader) : make_reader_(std::move(make_reader)) {}
  ~TimeSampler() { Stop(); }
  void Stop();

  // Fills in the times. One partition may have several samples. `then` is called on one of the
  // sampler's threads, and should only post a task. It gives up once `wanted` says no.
  void Ask(TimeSamples samples, std::function<bool()> wanted, OnSamples then);

 private:
  class Pass;
  using Key = std::tuple<const dispatch::Partition*, std::string, int64_t>;

  static constexpr int64_t kPrefetchBytes = int64_t{1} << 20;

  void AskPatiently(TimeSamples samples, std::function<bool()> wanted, OnSamples then);
  // DeadlineExceeded if Kafka is silent for longer than `patience_ns`, or is expected to be.
  absl::Status Fill(TimeSamples& samples, HistoryClient& client, int64_t patience_ns,
                    const std::function<bool()>& wanted);
  // Fills in the times that are known, and gives the pass the others.
  absl::Status Recall(TimeSamples& samples, int64_t patience_ns, Pass& pass);
  void Remember(const TimeSamples& samples);

  const ReaderFactory make_reader_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> slow_asks_ = 0;
  Mutex mutex_;
  absl::flat_hash_map<Key, int64_t> known_ ABSL_GUARDED_BY(mutex_);
  Obstacles obstacles_ ABSL_GUARDED_BY(mutex_);
  // Each belongs to the thread of its name.
  HistoryClient quick_client_{make_reader_, kPrefetchBytes};
  HistoryClient slow_client_{make_reader_, kPrefetchBytes};
  TaskQueue quick_thread_{"tg-sample", 1};
  TaskQueue slow_thread_{"tg-resample", 1};
};

}  // namespace tickgate::gateway
