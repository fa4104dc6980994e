// Built on librdkafka's simple consumer, which needs no group and so no coordinator and no right
// to one. Each partition is started and stopped by itself, and all feed one queue.
#include "kafka/reader.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/mutex.h"
#include "kafka/fetch_sizer.h"
#include "kafka/handle.h"
#include "kafka/refusal.h"
#include "kafka/topic_id.h"
#include "kafka/tuning.h"

namespace tickgate::kafka {
namespace {

// Messages taken from the queue at once: enough to share the call's clock reads, and few enough to
// stay in the cache. The callback interface takes the whole queue, which hides it from the
// fetcher's limit.
constexpr size_t kChunk = 256;
constexpr int32_t kMaxPartitions = 1 << 20;

std::string_view View(const void* bytes, size_t size) {
  return bytes == nullptr ? std::string_view()
                          : std::string_view(static_cast<const char*>(bytes), size);
}

// librdkafka parses them when they are first asked for.
class MessageHeaders final : public Headers {
 public:
  explicit MessageHeaders(const rd_kafka_message_t& message) : message_(message) {}

  std::string_view Find(const char* name) const override {
    rd_kafka_headers_t* headers = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    if (rd_kafka_message_headers(&message_, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
    rd_kafka_header_get_last(headers, name, &value, &size);
    return View(value, size);
  }

 private:
  const rd_kafka_message_t& message_;
};

struct Slot {
  bool started = false;
  uint32_t tag = 0;
  Position next;
  std::optional<Refusal> refusal;  // While there is one, its question is read in place of `next`.
  int64_t empty_until = 0;         // From `next` to here is read again, and must hold no record.
};

struct Topic {
  bool has_other_id() const { return id_check && id_check->failed(); }

  std::string name;
  std::string id;
  TopicHandle handle;  // Its opaque pointer is this Topic.
  std::optional<FetchedIdCheck> id_check;
  std::vector<Slot> slots;  // By partition.
};

class RdReader final : public Reader {
 public:
  RdReader(ClientConfig config, const Options& options)
      : config_(std::move(config)), tuning_(ReaderTuning(options)), memory_(SharesOf(options)) {
    // It is meant for producers, and here could only clash with fetch.max.bytes.
    std::erase_if(config_.settings,
                  [](const auto& setting) { return setting.first == "message.max.bytes"; });
  }
  ~RdReader() override { Disconnect(); }

  // Replaces the client, if there is one, and goes on with the partitions that it was reading.
  absl::Status Connect() {
    auto handle = Handle::Open(RD_KAFKA_CONSUMER, config_, tuning_, {});
    if (!handle.ok()) return handle.status();
    std::vector<std::pair<Topic*, int32_t>> reading;
    for (auto& [name, topic] : topics_) {
      for (int32_t partition = 0; partition < std::ssize(topic.slots); ++partition) {
        if (topic.slots[partition].started) reading.emplace_back(&topic, partition);
      }
    }
    {
      const MutexLock lock(queue_mutex_);
      Disconnect();
      handle_ = *std::move(handle);
      queue_.reset(rd_kafka_queue_new(handle_->get()));
      queue_to_wake_ = queue_.get();
    }
    reconnect_ = false;
    sizer_ = FetchSizer(memory_.fetch_bytes, handle_->fetch_limit());
    RestartSizing();
    absl::Status status;
    for (const auto& [topic, partition] : reading) status.Update(Start(*topic, partition));
    return status;
  }

  absl::Status Assign(std::span<const Assignment> assignments) override {
    for (const Assignment& assignment : assignments) {
      const auto& [name, partition] = assignment.partition;
      if (partition < 0 || partition >= kMaxPartitions || assignment.from.next_offset < 0) {
        return absl::InvalidArgumentError(absl::StrCat("cannot read ", name, "/", partition,
                                                       " from ", assignment.from.next_offset));
      }
    }
    for (const Assignment& assignment : assignments) {
      Topic& topic = topics_[assignment.partition.topic];
      reconnect_ |= topic.has_other_id() || (assignment.maybe_recreated && topic.handle != nullptr);
      if (assignment.topic_id.empty()) continue;
      const std::string former = std::exchange(topic.id, assignment.topic_id);
      reconnect_ |= !former.empty() && former != topic.id;
    }
    if (reconnect_) {
      if (absl::Status status = Connect(); !status.ok()) return status;
    }
    RestartSizing();
    for (const Assignment& assignment : assignments) {
      const auto& [name, partition] = assignment.partition;
      Topic& topic = topics_[name];
      topic.name = name;
      if (partition >= std::ssize(topic.slots)) topic.slots.resize(partition + 1);
      Stop(topic, partition);
      topic.slots[partition] = {.tag = assignment.tag, .next = assignment.from};
      if (absl::Status status = Start(topic, partition); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  void Unassign(std::span<const TopicPartition> partitions) override {
    for (const auto& [name, partition] : partitions) {
      const auto found = topics_.find(name);
      if (found == topics_.end()) continue;
      if (partition >= 0 && partition < std::ssize(found->second.slots)) {
        Stop(found->second, partition);
      }
    }
    // An idle Reader is not polled, so free now what it had fetched.
    if (started_ == 0) {
      DropChunk();
      while (TakeChunk(kChunk, 0)) DropChunk();
    }
  }

  void Poll(absl::Duration timeout, Sink& sink) override {
    // A batch call waits until it is full, so wait for one message only.
    if (next_ == size_ && !TakeChunk(chunk_records_, 0)) {
      rd_kafka_poll(handle_->get(), 0);  // The client's own errors, which would pile up.
      if (!interrupted_.load()) TakeChunk(1, ToMillis(timeout));
    }
    while (next_ < size_) {
      const Message message(chunk_[next_++]);
      if (message != nullptr && !Deliver(*message, sink)) return;
      if (next_ == size_ && !interrupted_.load(std::memory_order_relaxed))
        TakeChunk(chunk_records_, 0);
    }
    interrupted_.exchange(false);
  }

  void ExtendFetchWait(absl::Duration wait) override { handle_->ExtendFetchWait(wait); }
  bool has_sent_fetch() const override { return handle_->has_sent_fetch(); }

  void Interrupt() override {
    if (interrupted_.exchange(true)) return;
    const MutexLock lock(queue_mutex_);
    rd_kafka_queue_yield(queue_to_wake_);
  }

 private:
  void Disconnect() {
    DropChunk();
    for (auto& [name, topic] : topics_) {
      for (int32_t partition = 0; partition < std::ssize(topic.slots); ++partition) {
        Stop(topic, partition);
      }
      topic.id_check.reset();
      topic.handle.reset();
    }
    queue_.reset();
    handle_.reset();
  }

  absl::Status Start(Topic& topic, int32_t partition) {
    if (topic.handle == nullptr) {
      rd_kafka_topic_conf_t* conf = rd_kafka_default_topic_conf_dup(handle_->get());
      rd_kafka_topic_conf_set_opaque(conf, &topic);
      topic.handle.reset(rd_kafka_topic_new(handle_->get(), topic.name.c_str(), conf));
    }
    if (topic.handle != nullptr && !topic.id.empty() && !topic.id_check) {
      topic.id_check.emplace(topic.handle.get(), topic.id);
    }
    Slot& slot = topic.slots[partition];
    const Position from = slot.refusal ? slot.refusal->question() : slot.next;
    // A fetch may slip in before the seek below. Its refusal must not pass for an answer.
    const int64_t start = from.next_offset ^ (slot.refusal && from.epoch >= 0 ? 1 : 0);
    if (topic.handle == nullptr ||
        rd_kafka_consume_start_queue(topic.handle.get(), partition, start, queue_.get()) != 0) {
      return handle_->Failure(absl::StrCat("read ", topic.name), rd_kafka_last_error());
    }
    slot.started = true;
    ++started_;
    if (from.epoch < 0) return absl::OkStatus();
    // Only a seek checks an epoch. It also voids whatever the start may have fetched.
    const PartitionPosition position{{topic.name, partition}, from};
    const Error error(rd_kafka_seek_partitions(handle_->get(), ToList({&position, 1}).get(), 0));
    return error ? handle_->Failure(absl::StrCat("read ", topic.name), error) : absl::OkStatus();
  }

  // librdkafka voids the partition's records that are still in the queue.
  void Stop(Topic& topic, int32_t partition) {
    if (!std::exchange(topic.slots[partition].started, false)) return;
    --started_;
    rd_kafka_consume_stop(topic.handle.get(), partition);
    DropFromChunk(topic, partition);
  }

  void DropFromChunk(const Topic& topic, int32_t partition) {
    for (size_t i = next_; i < size_; ++i) {
      rd_kafka_message_t*& message = chunk_[i];
      if (message != nullptr && message->rkt == topic.handle.get() &&
          message->partition == partition) {
        rd_kafka_message_destroy(std::exchange(message, nullptr));
      }
    }
  }

  // Adds to what is left of the chunk. Returns whether there was anything to take.
  bool TakeChunk(size_t most, int timeout_ms) {
    if (next_ == size_) next_ = size_ = 0;
    if (chunk_.size() < size_ + most) chunk_.resize(size_ + most);
    const std::span room = std::span(chunk_).subspan(size_, most);
    const size_t taken = std::max<ssize_t>(
        rd_kafka_consume_batch_queue(queue_.get(), timeout_ms, room.data(), most), 0);
    size_ += taken;
    Measure(room.first(taken), /*drained=*/taken < most);
    return taken > 0;
  }

  // Sizes the next chunk and the next fetches by the memory that these messages take.
  void Measure(std::span<rd_kafka_message_t* const> messages, bool drained) {
    int64_t bytes = 0;
    for (const rd_kafka_message_t* message : messages) {
      bytes += static_cast<int64_t>(message->key_len + message->len) + kBookkeepingBytes;
    }
    if (bytes > 0) {
      chunk_records_ = std::clamp<size_t>(memory_.chunk_bytes * messages.size() / bytes, 1, kChunk);
    }
    if (round_left_ > 0) {
      round_left_ -= std::min(round_left_, messages.size());
    } else {  // What has been fetched so far ends with what is in the queue now.
      sizer_.BeginRound(handle_->TakeFetched());
      round_left_ = rd_kafka_queue_length(queue_.get());
    }
    if (drained) round_left_ = 0;
    const int64_t before = sizer_.limit();
    sizer_.Count(bytes);
    if (round_left_ == 0) sizer_.EndRound();
    if (sizer_.limit() != before) handle_->SetFetchLimit(sizer_.limit());
  }

  void RestartSizing() {
    sizer_.Restart();
    handle_->TakeFetched();
    handle_->SetFetchLimit(sizer_.limit());
    round_left_ = 0;
    chunk_records_ = 1;
  }

  void DropChunk() {
    while (next_ < size_) Message(chunk_[next_++]).reset();
  }

  // Returns whether the sink wants more.
  bool Deliver(const rd_kafka_message_t& message, Sink& sink) {
    Topic* topic =
        message.rkt == nullptr ? nullptr : static_cast<Topic*>(rd_kafka_topic_opaque(message.rkt));
    if (topic == nullptr || static_cast<size_t>(message.partition) >= topic->slots.size()) {
      return true;
    }
    Slot& slot = topic->slots[message.partition];
    if (!slot.started) return true;
    if (topic->has_other_id()) [[unlikely]] {
      Stop(*topic, message.partition);
      sink.OnOutOfRange(slot.tag);
      return true;
    }
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) [[unlikely]] {
      OnEvent(message, *topic, sink);
      return true;
    }
    if (slot.refusal) [[unlikely]] {
      Answer(Refusal::Answer::kAccepted, *topic, message.partition, sink);
      return true;
    }
    if (message.offset < slot.empty_until) [[unlikely]] {
      Truncate(*topic, message.partition, sink);
      return true;
    }
    constexpr int64_t kNanosPerMilli = 1'000'000;
    const int64_t millis = rd_kafka_message_timestamp(&message, nullptr);
    const MessageHeaders headers(message);
    const Record record{
        .offset = message.offset,
        .time_ns = std::clamp<int64_t>(millis, 0, INT64_MAX / kNanosPerMilli) * kNanosPerMilli,
        .epoch = rd_kafka_message_leader_epoch(&message),
        .tombstone = message.payload == nullptr,
        .key = View(message.key, message.key_len),
        .value = View(message.payload, message.len),
        .headers = &headers,
    };
    slot.next = {record.offset + 1, record.epoch};
    return sink.OnRecord(slot.tag, record);
  }

  void OnEvent(const rd_kafka_message_t& message, Topic& topic, Sink& sink) {
    Slot& slot = topic.slots[message.partition];
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (slot.refusal) return Answer(Refusal::Answer::kAccepted, topic, message.partition, sink);
      if (message.offset < slot.empty_until) return Truncate(topic, message.partition, sink);
      slot.next.next_offset = std::max(slot.next.next_offset, message.offset);
      sink.OnEnd(slot.tag, message.offset);
    } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      OnRefused(message, topic, sink);
    } else {  // librdkafka goes on trying.
      LOG_EVERY_N_SEC(WARNING, 10) << "cannot read " << topic.name << "/" << message.partition
                                   << ": " << rd_kafka_message_errstr(&message);
      if (message.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) sink.OnDenied(slot.tag);
    }
  }

  // The refusal of a position past its epoch has no offset. Any other has the one refused.
  void OnRefused(const rd_kafka_message_t& message, Topic& topic, Sink& sink) {
    Slot& slot = topic.slots[message.partition];
    if (slot.refusal && message.offset < 0) {
      return Answer(Refusal::Answer::kPastEpoch, topic, message.partition, sink);
    }
    if (slot.refusal && message.offset == slot.refusal->question().next_offset) {
      return Answer(Refusal::Answer::kRefused, topic, message.partition, sink);
    }
    // Unlike records, refusals survive a move, so this one and others behind it may be about an
    // earlier assignment. Drop them all, and ask afresh.
    Stop(topic, message.partition);
    if (const size_t queued = rd_kafka_queue_length(queue_.get())) TakeChunk(queued, 0);
    DropFromChunk(topic, message.partition);
    if (!slot.refusal) slot.refusal.emplace(slot.next);
    if (!Start(topic, message.partition).ok()) sink.OnOutOfRange(slot.tag);
  }

  void Answer(Refusal::Answer answer, Topic& topic, int32_t partition, Sink& sink) {
    using Verdict = Refusal::Verdict;
    Slot& slot = topic.slots[partition];
    Stop(topic, partition);
    if (const auto verdict = slot.refusal ? slot.refusal->Hear(answer) : std::nullopt) {
      slot.refusal.reset();
      switch (verdict->kind) {
        case Verdict::kMistaken:
          break;
        case Verdict::kOutOfRange:
          if (slot.next.next_offset < slot.empty_until) return Truncate(topic, partition, sink);
          return sink.OnOutOfRange(slot.tag);
        case Verdict::kUnknownEpoch:
          return sink.OnTruncated(slot.tag, 0);
        case Verdict::kDiverges:
          // A position past a transaction marker has the epoch of the last record, as librdkafka
          // hides the marker's. If that is a later one, the log only seems to diverge. So look.
          slot.empty_until = std::max(slot.empty_until, slot.next.next_offset);
          slot.next.next_offset = verdict->epoch_end;
      }
    }
    if (!Start(topic, partition).ok()) sink.OnOutOfRange(slot.tag);
  }

  void Truncate(Topic& topic, int32_t partition, Sink& sink) {
    Stop(topic, partition);
    sink.OnTruncated(topic.slots[partition].tag, topic.slots[partition].next.next_offset);
  }

  ClientConfig config_;
  const Settings tuning_;
  const ReaderShares memory_;
  std::unique_ptr<Handle> handle_;
  Queue queue_;
  Mutex queue_mutex_;  // Keeps Interrupt away while queue_ is replaced.
  rd_kafka_queue_t* queue_to_wake_ ABSL_GUARDED_BY(queue_mutex_) = nullptr;
  std::atomic<bool> interrupted_ = false;
  std::map<std::string, Topic> topics_;
  int started_ = 0;
  bool reconnect_ = false;  // The client may be mistaken about a topic that was recreated.

  // Messages from next_ to size_ are ours and not yet delivered. Those voided are null.
  std::vector<rd_kafka_message_t*> chunk_;
  size_t next_ = 0;
  size_t size_ = 0;
  size_t chunk_records_ = 1;  // How many to take next.

  FetchSizer sizer_{0, 0};
  size_t round_left_ = 0;  // Messages in the queue that belong to the sizer's round.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> Reader::Create(const ClientConfig& config,
                                                       const Options& options) {
  if (absl::Status status = Validate(config); !status.ok()) return status;
  auto reader = std::make_unique<RdReader>(config, options);
  if (absl::Status status = reader->Connect(); !status.ok()) return status;
  return reader;
}

}  // namespace tickgate::kafka
