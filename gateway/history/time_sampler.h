#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/threads.h"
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

// Reads single records from Kafka for their times, and remembers them. Thread-safe.
class TimeSampler {
 public:
  explicit TimeSampler(ReaderFactory make_reader) : make_reader_(std::move(make_reader)) {}
  ~TimeSampler() { Stop(); }
  void Stop();

  // Fills in the times. One partition may have several samples. `then` is called on the sampler's
  // thread, and should only post a task.
  void Ask(TimeSamples samples, OnSamples then);

 private:
  class Pass;
  using Key = std::tuple<const dispatch::Partition*, std::string, int64_t>;

  absl::Status Fill(TimeSamples& samples);

  const ReaderFactory make_reader_;
  std::atomic<bool> stopping_ = false;
  // The thread's.
  std::unique_ptr<kafka::Reader> reader_;  // Made when first needed.
  absl::flat_hash_map<Key, int64_t> known_;
  TaskQueue thread_{"tg-sample", 1};
};

}  // namespace tickgate::gateway
