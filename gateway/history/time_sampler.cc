#include "gateway/history/time_sampler.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tickgate::gateway {
namespace {

constexpr size_t kMaxKnown = 100'000;
constexpr int kMaxSlowAsks = 64;

absl::Status Denied(const dispatch::Partition& partition) {
  return absl::UnavailableError(
      absl::StrCat("Kafka denies the gateway the right to read topic ", partition.topic->name()));
}

absl::Status Unanswered() {
  return absl::UnavailableError("Kafka gives no records with which to find the window's end");
}

}  // namespace

// Asks each partition for one offset at a time, and all partitions at once.
class TimeSampler::Pass final : private kafka::Reader::Sink {
 public:
  explicit Pass(HistoryClient& client) : client_(client) {}

  void Add(const TimeSample& sample, int64_t offset, int64_t& time_ns) {
    queues_[sample.partition->index].questions.push_back({&sample, offset, &time_ns});
  }
  bool done() const { return queues_.empty(); }

  absl::Status Step() {
    std::vector<kafka::Reader::Assignment> moves;
    for (auto& [tag, queue] : queues_) {
      if (std::exchange(queue.asking, true)) continue;
      const auto& [sample, offset, time_ns] = queue.questions.back();
      moves.push_back({KafkaName(*sample->partition), {offset}, tag, sample->topic_id});
    }
    if (absl::Status status = client_.Assign(moves); !status.ok()) return status;
    client_.Poll(*this);
    client_.Unassign(std::exchange(answered_, {}));
    std::erase_if(queues_, [](const auto& one) { return one.second.questions.empty(); });
    return denied_ == nullptr ? absl::OkStatus() : Denied(*denied_);
  }

  // Notes what kept it from finishing.
  void Blame(Obstacles& obstacles) const {
    if (denied_ != nullptr) return obstacles.NoteDenied(*denied_, MonotonicNs());
    for (const auto& [tag, queue] : queues_) {
      const Question& question = queue.questions.back();
      obstacles.NoteSlow(*question.sample->partition, question.offset, MonotonicNs());
    }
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
    client_.Heard();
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
  void OnDenied(uint32_t tag) override {
    if (queues_.at(tag).asking) denied_ = queues_.at(tag).questions.back().sample->partition;
  }

  HistoryClient& client_;
  const dispatch::Partition* denied_ = nullptr;
  std::map<uint32_t, Queue> queues_;  // By partition index, which is the tag.
  std::vector<kafka::TopicPartition> answered_;
};

void TimeSampler::Stop() {
  stopping_ = true;
  quick_thread_.Stop();
  slow_thread_.Stop();
  quick_client_.Close();
  slow_client_.Close();
}

void TimeSampler::Ask(TimeSamples samples, std::function<bool()> wanted, OnSamples then) {
  quick_thread_.Post([this, samples = std::move(samples), wanted = std::move(wanted),
                      then = std::move(then)]() mutable {
    const absl::Status status = Fill(samples, quick_client_, HistoryClient::kSlowNs, wanted);
    if (absl::IsDeadlineExceeded(status))
      return AskPatiently(std::move(samples), std::move(wanted), std::move(then));
    status.ok() ? then(std::move(samples)) : then(status);
  });
}

void TimeSampler::AskPatiently(TimeSamples samples, std::function<bool()> wanted, OnSamples then) {
  if (slow_asks_ == kMaxSlowAsks) return then(Unanswered());
  ++slow_asks_;
  slow_thread_.Post([this, samples = std::move(samples), wanted = std::move(wanted),
                     then = std::move(then)]() mutable {
    const absl::Status status = Fill(samples, slow_client_, HistoryClient::kPatienceNs, wanted);
    --slow_asks_;
    if (absl::IsDeadlineExceeded(status)) return then(Unanswered());
    status.ok() ? then(std::move(samples)) : then(status);
  });
}

absl::Status TimeSampler::Fill(TimeSamples& samples, HistoryClient& client, int64_t patience_ns,
                               const std::function<bool()>& wanted) {
  Pass pass(client);
  absl::Status status = Recall(samples, patience_ns, pass);
  if (!status.ok()) return status;
  while (status.ok() && !pass.done()) {
    status = wanted() ? pass.Step() : absl::CancelledError("nobody waits for it");
    if (stopping_ || client.silent_ns() > patience_ns)
      status.Update(absl::DeadlineExceededError(""));
  }
  if (!status.ok() || client.has_been_slow()) client.Close();
  Remember(samples);
  const MutexLock lock(mutex_);
  if (!absl::IsCancelled(status)) pass.Blame(obstacles_);
  return status;
}

absl::Status TimeSampler::Recall(TimeSamples& samples, int64_t patience_ns, Pass& pass) {
  const int64_t now_ns = MonotonicNs();
  const MutexLock lock(mutex_);
  for (TimeSample& sample : samples) {
    if (obstacles_.IsDenied(*sample.partition, now_ns)) return Denied(*sample.partition);
    sample.times_ns.assign(sample.offsets.size(), 0);
    for (size_t i = 0; i < sample.offsets.size(); ++i) {
      const int64_t offset = sample.offsets[i];
      const auto found = known_.find(Key(sample.partition, sample.topic_id, offset));
      if (found != known_.end()) {
        sample.times_ns[i] = found->second;
      } else if (patience_ns <= HistoryClient::kSlowNs &&
                 obstacles_.IsSlow(*sample.partition, offset, now_ns)) {
        return absl::DeadlineExceededError("");
      } else {
        pass.Add(sample, offset, sample.times_ns[i]);
      }
    }
  }
  return absl::OkStatus();
}

void TimeSampler::Remember(const TimeSamples& samples) {
  const MutexLock lock(mutex_);
  for (const TimeSample& sample : samples) {
    if (known_.size() > kMaxKnown) known_.clear();
    for (size_t i = 0; i < sample.offsets.size(); ++i) {
      if (sample.times_ns[i] == 0) continue;
      known_[Key(sample.partition, sample.topic_id, sample.offsets[i])] = sample.times_ns[i];
    }
  }
}

}  // namespace tickgate::gateway
