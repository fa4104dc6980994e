#include "kafka/producer.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "kafka/handle.h"
#include "kafka/tuning.h"

namespace tickgate::kafka {
namespace {

// To librdkafka a null pointer means no key or no value, which differs from an empty one.
char* Bytes(std::string_view text) {
  // It is declared mutable, but only copied.
  return const_cast<char*>(text.empty() ? "" : text.data());  // NOLINT(*-const-cast)
}

// librdkafka's status alone will not do: it also says "not persisted" of a record that a leader
// appended just before it lost the partition, and that then timed out.
bool WasRefused(const rd_kafka_message_t& message) {
  return rd_kafka_message_status(&message) == RD_KAFKA_MSG_STATUS_NOT_PERSISTED &&
         (message.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
          message.err == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
          message.err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
          message.err == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
          message.err == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
          message.err == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP);
}

class RdProducer final : public Producer {
 public:
  ~RdProducer() override { Abort(absl::Milliseconds(300)); }

  absl::Status Open(const ClientConfig& config, const Options& options) {
    auto handle = Handle::Open(RD_KAFKA_PRODUCER, config, ProducerTuning(options),
                               {.owner = this, .on_delivery = &OnDelivery});
    if (!handle.ok()) return handle.status();
    handle_ = *std::move(handle);
    on_delivery_ = options.on_delivery;
    return absl::OkStatus();
  }

  absl::Status Send(const std::string& topic, std::string_view key,
                    std::optional<std::string_view> value, int64_t time_ns) override {
    // A full queue empties by the delivery time-out at the latest, which fails this loop.
    for (int wait_ms = 0;; wait_ms = 10) {
      rd_kafka_poll(handle_->get(), wait_ms);
      if (!failure_.ok()) return failure_;
      const rd_kafka_resp_err_t code =
          Enqueue(topic, {.key = key, .value = value, .time_ns = time_ns});
      if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) return StatusOf(topic, code);
      if (rd_kafka_outq_len(handle_->get()) == 0) {  // It alone is larger than the queue.
        return StatusOf(topic, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
      }
    }
  }

  absl::Status Offer(const std::string& topic, const Outgoing& record) override {
    return StatusOf(topic, Enqueue(topic, record));
  }

  void Poll(absl::Duration timeout) override { rd_kafka_poll(handle_->get(), ToMillis(timeout)); }

  absl::Status Flush(absl::Duration timeout) override {
    constexpr absl::Duration kSlice = absl::Milliseconds(200);
    const absl::Time deadline = absl::Now() + timeout;
    while (failure_.ok()) {
      const absl::Duration left = deadline - absl::Now();
      const auto code = rd_kafka_flush(handle_->get(), ToMillis(std::min(left, kSlice)));
      if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return failure_;
      if (left <= kSlice && failure_.ok()) return handle_->Failure("deliver records", code);
    }
    // Send no more after a failure, but count the answers that are on their way.
    rd_kafka_purge(handle_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_flush(handle_->get(), ToMillis(std::min(deadline - absl::Now(), absl::Seconds(2))));
    return failure_;
  }

  int64_t delivered() const override { return delivered_; }

  absl::Status BeginTransaction(absl::Duration timeout) override {
    Error error;
    if (!transactions_ready_) {
      error.reset(rd_kafka_init_transactions(handle_->get(), ToMillis(timeout)));
      transactions_ready_ = !error;
    }
    if (!error) error.reset(rd_kafka_begin_transaction(handle_->get()));
    if (error) return handle_->Failure("begin a transaction", error);
    in_transaction_ = true;
    return absl::OkStatus();
  }

  absl::Status CommitTransaction(const GroupGeneration& generation,
                                 std::span<const PartitionPosition> positions,
                                 absl::Duration timeout) override {
    const absl::Time deadline = absl::Now() + timeout;
    const auto left = [&] { return ToMillis(deadline - absl::Now()); };
    Error error;
    if (!positions.empty()) {
      // Brokers take offsets that come with no generation from anybody.
      if (generation.id < 0 || generation.member_id.empty()) {
        Abort(timeout);
        return absl::AbortedError(absl::StrCat("not a member of group ", generation.group));
      }
      const Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy>
          member(rd_kafka_consumer_group_metadata_new_with_genid(
              generation.group.c_str(), generation.id, generation.member_id.c_str(), nullptr));
      error.reset(rd_kafka_send_offsets_to_transaction(handle_->get(), ToList(positions).get(),
                                                       member.get(), left()));
    }
    if (!error) error.reset(rd_kafka_commit_transaction(handle_->get(), left()));
    if (!error) {
      in_transaction_ = false;
      return absl::OkStatus();
    }
    Abort(deadline - absl::Now());
    return handle_->Failure("commit a transaction", error);
  }

 private:
  rd_kafka_resp_err_t Enqueue(const std::string& topic, const Outgoing& record) {
    TopicHandle& target = topics_[topic];
    if (target == nullptr) target.reset(rd_kafka_topic_new(handle_->get(), topic.c_str(), nullptr));
    if (target == nullptr) return rd_kafka_last_error();
    if (!std::exchange(introduced_, true)) Introduce(target.get());

    Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
        record.headers.empty() ? nullptr : rd_kafka_headers_new(record.headers.size()));
    for (const auto& [name, text] : record.headers) {
      rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), Bytes(text),
                          std::ssize(text));
    }
    const std::optional<std::string_view>& value = record.value;
    const std::array<rd_kafka_vu_t, 7> fields = {{
        {RD_KAFKA_VTYPE_RKT, {.rkt = target.get()}},
        {RD_KAFKA_VTYPE_KEY, {.mem = {Bytes(record.key), record.key.size()}}},
        {RD_KAFKA_VTYPE_VALUE,
         {.mem = {value ? Bytes(*value) : nullptr, value ? value->size() : 0}}},
        {RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = record.time_ns / 1'000'000}},
        {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
        {RD_KAFKA_VTYPE_OPAQUE, {.ptr = reinterpret_cast<void*>(record.tag)}},
        {RD_KAFKA_VTYPE_HEADERS, {.headers = headers.get()}},
    }};
    const Error error(rd_kafka_produceva(handle_->get(), fields.data(), fields.size()));
    if (error) return rd_kafka_error_code(error.get());
    std::ignore = headers.release();  // The record has taken them.
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  // librdkafka asks for its producer id on a 500 ms timer, or when metadata arrives from a broker
  // that it knows by number. The first answer tells it the numbers.
  void Introduce(rd_kafka_topic_t* topic) {
    for (int i = 0; i < 2; ++i) {
      const rd_kafka_metadata_t* metadata = nullptr;
      if (rd_kafka_metadata(handle_->get(), /*all_topics=*/0, topic, &metadata,
                            /*timeout_ms=*/200) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return;
      }
      rd_kafka_metadata_destroy(metadata);
    }
  }

  // Left open, a transaction holds up the topic's readers until it times out.
  void Abort(absl::Duration timeout) {
    if (!std::exchange(in_transaction_, false)) return;
    Error(rd_kafka_abort_transaction(handle_->get(), ToMillis(timeout))).reset();
  }

  static void OnDelivery(rd_kafka_t* client, const rd_kafka_message_t* message, void* /*opaque*/) {
    auto& self = *static_cast<RdProducer*>(Handle::OwnerOf(client));
    // A user who may write to no topic is refused a producer id. That is fatal, and purges the
    // queue before anything has been sent.
    const bool never_admitted =
        message->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE && self.delivered_ == 0 &&
        rd_kafka_message_status(message) == RD_KAFKA_MSG_STATUS_NOT_PERSISTED &&
        rd_kafka_fatal_error(client, nullptr, 0) == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
    const absl::Status status =
        self.StatusOf(rd_kafka_topic_name(message->rkt),
                      never_admitted ? RD_KAFKA_RESP_ERR__FATAL : message->err);
    if (status.ok()) ++self.delivered_;
    if (!self.on_delivery_) return self.failure_.Update(status);
    self.on_delivery_({.tag = reinterpret_cast<uint64_t>(message->_private),
                       .status = status,
                       .in_doubt = !status.ok() && !never_admitted && !WasRefused(*message),
                       .partition = message->partition,
                       .offset = message->offset});
  }

  absl::Status StatusOf(std::string_view topic, rd_kafka_resp_err_t code) const {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return absl::OkStatus();
    std::array<char, 512> fatal{};
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
      code = rd_kafka_fatal_error(handle_->get(), fatal.data(), fatal.size());
    }
    if (code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED) {
      return handle_->Failure(absl::StrCat("write to ", topic), code,
                              "Cluster authorization failed; grant Write on the topic, and before "
                              "Kafka 2.8 IdempotentWrite on the cluster");
    }
    return handle_->Failure(absl::StrCat("write to ", topic), code,
                            code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE
                                ? "a record is larger than the setting message.max.bytes or the "
                                  "topic's max.message.bytes"
                                : fatal.data());
  }

  std::function<void(const Delivery&)> on_delivery_;
  std::unique_ptr<Handle> handle_;
  std::map<std::string, TopicHandle> topics_;
  int64_t delivered_ = 0;
  absl::Status failure_;  // Of the first record that was not delivered.
  bool introduced_ = false;
  bool transactions_ready_ = false;
  bool in_transaction_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> Producer::Create(const ClientConfig& config,
                                                           const Options& options) {
  if (absl::Status status = Validate(config); !status.ok()) return status;
  auto producer = std::make_unique<RdProducer>();
  if (absl::Status status = producer->Open(config, options); !status.ok()) return status;
  return producer;
}

}  // namespace tickgate::kafka
