#include "dispatch/lanes/shards.h"

#include <utility>

namespace tickgate::dispatch {
namespace {

// Of a topic that is too busy to be checked in full, one record in this many is.
constexpr int64_t kSampleEvery = 64;
// For fewer records, waking the shards' threads costs more than they save.
constexpr size_t kRecordsWorthAThread = 640;

}  // namespace

void Job::Start(std::shared_ptr<Batch> polled, const Interest& wanted) {
  batch = std::move(polled);
  interest = &wanted;
  encodings.Reset(*batch);
  for (const Batch::Span& span : batch->spans()) {
    const Partition& partition = *span.partition;
    if (partition.index >= checks.size()) checks.resize(partition.index + 1);
    checks[partition.index] = {
        partition.topic->rules.AffordsChecking(span.records, batch->polled_ns())};
  }
}

void Job::Work(uint32_t shard, market::Encoder& encoder, const FaultReporter& report) {
  const bool any_typed = interest->Any(Body::kTyped);
  const bool any_raw = interest->Any(Body::kRaw);
  const Topic* counted = nullptr;
  int64_t unchecked = 0;
  for (const uint32_t i : encodings.entries(shard)) {
    const Batch::Entry& entry = batch->entries()[i];
    const Topic& topic = *entry.partition->topic;
    market::Faults faults = entry.key_faults;
    if (topic.has_contracts()) {
      batch->FindContract(i, encoder);
      if (entry.symbol_bytes != entry.key_bytes && faults == 0) {
        topic.rules.OnOptionNotKeyedByRoot();
      }
    }
    const bool checked = checks[entry.partition->index].all || entry.offset % kSampleEvery == 0;
    if (checked || (any_typed && interest->Wants(Body::kTyped, entry))) {
      faults |= encodings.Encode(i, Body::kTyped, encoder).faults;
    } else {
      if (counted != &topic && unchecked > 0)
        counted->rules.OnUnchecked(std::exchange(unchecked, 0));
      counted = &topic;
      ++unchecked;
    }
    if (any_raw && interest->Wants(Body::kRaw, entry)) {
      faults |= encodings.Encode(i, Body::kRaw, encoder).faults;
    }
    if (topic.member_names.IsDue(batch->polled_ns())) {
      topic.member_names.Sample(topic.schema, batch->input(i), batch->polled_ns());
    }
    if (market::IsBadKafkaTime(entry.time_ns)) faults |= market::Bit(market::Fault::kBadKafkaTime);
    if (faults == 0) continue;
    topic.rules.OnFaults(faults);
    if (checked) {
      topic.rules.Describe(batch->input(i), faults, encodings.Get(i, Body::kTyped, encoder));
    }
    faults &= ~market::kTimeFaults;
    if (report && faults != 0) report(*entry.partition, entry.offset, faults);
  }
  if (unchecked > 0) counted->rules.OnUnchecked(unchecked);
}

Shards::Shards(Lane& lane, Options options)
    : lane_(lane), options_(std::move(options)), workers_(options_.count) {
  for (uint32_t shard = 0; shard < options_.count; ++shard) {
    workers_[shard].thread = std::thread([this, shard] { Run(shard); });
  }
}

Shards::~Shards() {
  Drain();
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  for (Worker& worker : workers_) {
    worker.has_work.NotifyOne();
    worker.thread.join();
  }
}

void Shards::Submit(std::shared_ptr<Batch> batch) {
  MutexLock lock(mutex_);
  while (jobs_.size() >= kMaxBatches) released_.Wait(mutex_);
  const bool idle = jobs_.empty();
  std::unique_ptr<Job> job;
  if (!spare_.empty()) {
    job = std::move(spare_.back());
    spare_.pop_back();
  }
  lock.Unlock();

  if (job == nullptr) job = std::make_unique<Job>(options_.count);
  job->Start(std::move(batch), lane_.interest());
  const bool decodes = job->batch->has_contracts() || lane_.interest().Any(Body::kTyped);
  const size_t records = job->batch->entries().size();
  if (idle && (records < kRecordsWorthAThread || (!decodes && !job->batch->full()))) {
    int64_t now_ns = MonotonicNs();
    for (uint32_t shard = 0; shard < options_.count; ++shard) {
      if (!job->encodings.entries(shard).empty()) now_ns = Work(shard, *job, encoder_, now_ns);
    }
    Release(*job, encoder_, now_ns);
    lock.Lock();
    spare_.push_back(std::move(job));
    return;
  }

  lock.Lock();
  for (uint32_t shard = 0; shard < options_.count; ++shard) {
    // A batch of bare positions goes through the first shard, to keep its place in the order.
    if (job->encodings.entries(shard).empty() && (records > 0 || shard > 0)) continue;
    ++job->shards_left;
    workers_[shard].queue.push_back(job.get());
  }
  jobs_.push_back(std::move(job));
  lock.Unlock();
  for (Worker& worker : workers_) worker.has_work.NotifyOne();
}

void Shards::Drain() {
  const MutexLock lock(mutex_);
  while (!jobs_.empty()) released_.Wait(mutex_);
}

void Shards::Run(uint32_t shard) {
  if (options_.on_thread_start) options_.on_thread_start(shard);
  market::Encoder encoder;
  Worker& worker = workers_[shard];
  MutexLock lock(mutex_);
  while (true) {
    while (!stopping_ && worker.queue.empty()) worker.has_work.Wait(mutex_);
    if (stopping_) return;
    Job& job = *worker.queue.front();
    worker.queue.pop_front();
    lock.Unlock();
    Work(shard, job, encoder, MonotonicNs());
    lock.Lock();
    --job.shards_left;

    // Whoever finishes the oldest batch releases it, and any finished ones after it.
    if (std::exchange(releasing_, true)) continue;
    while (!jobs_.empty() && jobs_.front()->shards_left == 0) {
      Job& oldest = *jobs_.front();
      lock.Unlock();
      Release(oldest, encoder, MonotonicNs());
      lock.Lock();
      spare_.push_back(std::move(jobs_.front()));
      jobs_.pop_front();
      released_.NotifyOne();
    }
    releasing_ = false;
  }
}

int64_t Shards::Work(uint32_t shard, Job& job, market::Encoder& encoder, int64_t start_ns) {
  job.Work(shard, encoder, options_.report);
  const int64_t end_ns = MonotonicNs();
  workers_[shard].records += static_cast<int64_t>(job.encodings.entries(shard).size());
  workers_[shard].busy_ns += end_ns - start_ns;
  return end_ns;
}

void Shards::Release(Job& job, market::Encoder& encoder, int64_t start_ns) {
  lane_.Release(std::exchange(job.batch, nullptr), job.encodings, encoder);
  if (options_.after_release) options_.after_release();
  release_ns_ += MonotonicNs() - start_ns;
}

Shards::Stats Shards::stats() const {
  const MutexLock lock(mutex_);
  Stats stats{.queued_batches = static_cast<int64_t>(jobs_.size()), .release_ns = release_ns_};
  for (const Worker& worker : workers_) {
    stats.shards.push_back(
        {worker.records, worker.busy_ns, static_cast<int64_t>(worker.queue.size())});
  }
  return stats;
}

}  // namespace tickgate::dispatch
