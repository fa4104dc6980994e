#include "bench/tools/producer.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace tickgate::bench {
namespace {

rd_kafka_conf_t* Settings(const std::string& brokers, int64_t linger_ms,
                          const std::string& compression) {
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
  return conf;
}

}  // namespace

Producer::Producer(const std::string& brokers, const std::string& topic, int64_t linger_ms,
                   const std::string& compression)
    : handle_(Open(RD_KAFKA_PRODUCER, Settings(brokers, linger_ms, compression))),
      topic_(rd_kafka_topic_new(handle_, topic.c_str(), nullptr)) {
  if (topic_ == nullptr) Check(rd_kafka_last_error());
  CountPartitions(handle_, topic_);  // Or the first record would wait for the next refresh.
}

void Producer::Send(std::string_view key, std::string_view payload, int64_t time_ms) {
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

void Producer::Poll() { rd_kafka_poll(handle_, 0); }

void Producer::Flush() {
  // With no report due for a success, rd_kafka_flush would sleep long between its checks.
  while (rd_kafka_outq_len(handle_) > 0) rd_kafka_poll(handle_, 2);
}

}  // namespace tickgate::bench
