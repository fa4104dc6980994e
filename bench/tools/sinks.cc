#include "bench/tools/sinks.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "bench/tools/control.h"
#include "bench/tools/nats_connection.h"
#include "bench/tools/rdkafka.h"

namespace tickgate::bench {
namespace {

class Kafka final : public Sink {
 public:
  Kafka(rd_kafka_conf_t* conf, const std::string& topic)
      : handle_(Open(RD_KAFKA_PRODUCER, conf)),
        topic_(rd_kafka_topic_new(handle_, topic.c_str(), nullptr)) {
    if (topic_ == nullptr) Check(rd_kafka_last_error());
    CountPartitions(handle_, topic_);  // Or the first record would wait for the next refresh.
  }

  void Send(std::string_view key, std::string_view payload, int64_t time_ms) override {
    // The key and the payload are copied, not written to.
    const auto bytes = [](rd_kafka_vtype_t type, std::string_view text) {
      return rd_kafka_vu_t{type, {.mem = {const_cast<char*>(text.data()), text.size()}}};
    };
    const std::array fields = {
        rd_kafka_vu_t{RD_KAFKA_VTYPE_RKT, {.rkt = topic_}},
        rd_kafka_vu_t{RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
        rd_kafka_vu_t{RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = time_ms}},
        bytes(RD_KAFKA_VTYPE_KEY, key),
        bytes(RD_KAFKA_VTYPE_VALUE, payload),
    };
    while (rd_kafka_error_t* error = rd_kafka_produceva(handle_, fields.data(), fields.size())) {
      const rd_kafka_resp_err_t code = rd_kafka_error_code(error);
      rd_kafka_error_destroy(error);
      if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) Check(code);
      rd_kafka_poll(handle_, 1);
    }
  }

  void Pause() override { rd_kafka_poll(handle_, 0); }

  void Flush() override {
    // With no report due for a success, rd_kafka_flush would sleep long between its checks.
    while (rd_kafka_outq_len(handle_) > 0) rd_kafka_poll(handle_, 2);
  }

 private:
  rd_kafka_t* handle_;
  rd_kafka_topic_t* topic_;
};

class Nats final : public Sink {
 public:
  Nats(int port, int64_t linger_ms) : connection_(port, ""), linger_ns_(linger_ms * 1'000'000) {}

  void Send(std::string_view key, std::string_view payload, int64_t /*time_ms*/) override {
    if (held_.empty()) held_since_ns_ = NowNs();
    absl::StrAppend(&held_, "PUB tbbo.", key, " ", payload.size(), "\r\n", payload, "\r\n");
    if (held_.size() >= kMaxHeldBytes) Write();
  }

  void Pause() override {
    if (NowNs() - held_since_ns_ >= linger_ns_) Write();
  }

  void Flush() override {
    Write();
    connection_.Sync();
  }

 private:
  static constexpr size_t kMaxHeldBytes = 1'000'000;  // librdkafka's batch.size.

  void Write() {
    connection_.Write(held_);
    held_.clear();
  }

  NatsConnection connection_;
  int64_t linger_ns_;
  std::string held_;
  int64_t held_since_ns_ = 0;
};

}  // namespace

std::unique_ptr<Sink> KafkaSink(const std::string& brokers, const std::string& topic,
                                int64_t linger_ms, const std::string& compression) {
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  Set(conf, "bootstrap.servers", brokers);
  Set(conf, "partitioner", "murmur2_random");
  Set(conf, "enable.idempotence", "true");
  Set(conf, "linger.ms", absl::StrCat(linger_ms));
  Set(conf, "compression.type", compression);
  Set(conf, "socket.nagle.disable", "true");
  Set(conf, "message.timeout.ms", "60000");
  Set(conf, "delivery.report.only.error", "true");
  rd_kafka_conf_set_dr_msg_cb(
      conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void*) { Check(message->err); });
  return std::make_unique<Kafka>(conf, topic);
}

std::unique_ptr<Sink> NatsSink(int port, int64_t linger_ms) {
  return std::make_unique<Nats>(port, linger_ms);
}

}  // namespace tickgate::bench
