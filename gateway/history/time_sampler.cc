#include "gateway/history/time_sampler.h"

#include <map>
#include <utility>

namespace tickgate::gateway {
namespace {

constexpr size_t kMaxKnown = 100'000;
constexpr int64_t kPrefetchBytes = int64_t{1} << 20;
constexpr int64_t kPatienceNs = 30 * kSecond;  // For one record, which may be in tiered storage.

}  // namespace

// Asks each partition for one offset at a time, and all partitions at once.
class TimeSampler::Pass final : private kafka::Reader::Sink {
 public:
  void Add(const TimeSample& sample, int64_t offset, int64_t& time_ns) {
    queues_[sample.partition->index].questions.push_back({&sample, offset, &time_ns});
  }
  bool done() const { return queues_.empty(); }

  // Returns whether anything was answered.
  absl::StatusOr<bool> Step(kafka::Reader& reader) {
    std::vector<kafka::Reader::Assignment> moves;
    for (auto& [tag, queue] : queues_) {
      if (std::exchange(queue.asking, true)) continue;
      const auto& [sample, offset, time_ns] = queue.questions.back();
      moves.push_back({KafkaName(*sample->partition), {offset}, tag, sample->topic_id});
    }
    if (absl::Status status = moves.empty() ? absl::OkStatus() : reader.Assign(moves);
        !status.ok()) {
      return status;
    }
    reader.Poll(absl::Milliseconds(100), *this);
    reader.Unassign(answered_);
    std::erase_if(queues_, [](const auto& one) { return one.second.questions.empty(); });
    return !std::exchange(answered_, {}).empty();
  }

 private:
  struct Question {
    const TimeSample* sample;
    int64_t offset;
    int64_t* time_ns;
  };
  struct Queue {
    std::vector<Question> questions;
    bool asking = false;  // For the last of them.
  };

  void Answer(uint32_t tag, int64_t time_ns) {
    Queue& queue = queues_.at(tag);
    if (!std::exchange(queue.asking, false)) return;
    *queue.questions.back().time_ns = time_ns;
    answered_.push_back(KafkaName(*queue.questions.back().sample->partition));
    queue.questions.pop_back();
  }
  bool OnRecord(uint32_t tag, const kafka::Record& record) override {
    Answer(tag, record.time_ns);
    return false;  // Or it would go on reading the partition.
  }
  void OnEnd(uint32_t tag, int64_t /*next_offset*/) override { Answer(tag, 0); }
  void OnOutOfRange(uint32_t tag) override { Answer(tag, 0); }
  void OnTruncated(uint32_t tag, int64_t /*end_offset*/) override { Answer(tag, 0); }

  std::map<uint32_t, Queue> queues_;  // By partition index, which is the tag.
  std::vector<kafka::TopicPartition> answered_;
};

void TimeSampler::Stop() {
  stopping_ = true;
  thread_.Stop();
  reader_ = nullptr;
}

void TimeSampler::Ask(TimeSamples samples, OnSamples then) {
  thread_.Post([this, samples = std::move(samples), then = std::move(then)]() mutable {
    const absl::Status status = Fill(samples);
    if (!status.ok()) reader_ = nullptr;
    status.ok() ? then(std::move(samples)) : then(status);
  });
}

absl::Status TimeSampler::Fill(TimeSamples& samples) {
  Pass pass;
  for (TimeSample& sample : samples) {
    sample.times_ns.assign(sample.offsets.size(), 0);
    for (size_t i = 0; i < sample.offsets.size(); ++i) {
      const auto found = known_.find(Key(sample.partition, sample.topic_id, sample.offsets[i]));
      if (found != known_.end()) {
        sample.times_ns[i] = found->second;
      } else {
        pass.Add(sample, sample.offsets[i], sample.times_ns[i]);
      }
    }
  }
  if (reader_ == nullptr && !pass.done()) {
    auto reader = make_reader_({.client_id = "tickgate-replay",
                                .prefetch_bytes = kPrefetchBytes,
                                .fetch_wait = absl::Milliseconds(10)});
    if (!reader.ok()) return reader.status();
    reader_ = *std::move(reader);
  }
  for (int64_t answered_ns = MonotonicNs(); !pass.done();) {
    const absl::StatusOr<bool> answered = pass.Step(*reader_);
    if (!answered.ok()) return answered.status();
    if (*answered) answered_ns = MonotonicNs();
    if (stopping_ || MonotonicNs() - answered_ns > kPatienceNs) {
      return absl::UnavailableError("Kafka gives no records with which to find the window's end");
    }
  }
  for (const TimeSample& sample : samples) {
    if (known_.size() > kMaxKnown) known_.clear();
    for (size_t i = 0; i < sample.offsets.size(); ++i) {
      if (sample.times_ns[i] == 0) continue;
      known_[Key(sample.partition, sample.topic_id, sample.offsets[i])] = sample.times_ns[i];
    }
  }
  return absl::OkStatus();
}

}  // namespace tickgate::gateway
