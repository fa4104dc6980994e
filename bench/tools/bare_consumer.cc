// The baseline: librdkafka alone, with the gateway's settings, allocator and batch calls. It joins
// no group and commits nothing. Beyond consuming, it only checks each record's stamp.
//
//   bare_consumer brokers=B topic=T symbols=N
//
// `start` reads every partition from its beginning.

#include <array>
#include <mutex>
#include <span>
#include <string>
#include <thread>

#include "bench/tools/audience.h"
#include "bench/tools/control.h"
#include "bench/tools/rdkafka.h"
#include "kafka/tuning.h"

namespace tickgate::bench {
namespace {

constexpr int kWaitMs = 30'000;

[[noreturn]] void Consume(rd_kafka_queue_t* queue, Audience& audience) {
  std::array<rd_kafka_message_t*, 256> chunk{};
  while (true) {
    // A batch call waits until it is full, so it waits for one record only.
    ssize_t count = rd_kafka_consume_batch_queue(queue, 0, chunk.data(), chunk.size());
    if (count == 0) count = rd_kafka_consume_batch_queue(queue, kWaitMs, chunk.data(), 1);
    if (count < 0) Die("cannot consume");
    const int64_t now_ns = NowNs();
    const std::scoped_lock lock(audience.mutex());
    for (rd_kafka_message_t* message : std::span(chunk).first(count)) {
      if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        Check(message->err);
        audience.ReceivePayload(0, message->partition,
                                {static_cast<const char*>(message->payload), message->len}, now_ns);
      }
      rd_kafka_message_destroy(message);
    }
  }
}

[[noreturn]] void Run(const Arguments& arguments) {
  Audience audience(arguments);
  audience.Join();
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  Set(conf, "bootstrap.servers", arguments.Text("brokers"));
  for (const auto& [name, value] : kafka::ReaderTuning()) Set(conf, name, value);
  rd_kafka_t* handle = Open(RD_KAFKA_CONSUMER, conf);
  rd_kafka_topic_t* topic = rd_kafka_topic_new(handle, arguments.Text("topic").c_str(), nullptr);
  if (topic == nullptr) Check(rd_kafka_last_error());
  const int partitions = CountPartitions(handle, topic);
  rd_kafka_queue_t* queue = rd_kafka_queue_new(handle);
  const std::jthread consumer([&] { Consume(queue, audience); });

  const auto start = [&](const auto&) {
    for (int partition = 0; partition < partitions; ++partition) {
      if (rd_kafka_consume_start_queue(topic, partition, 0, queue) != 0) {
        Check(rd_kafka_last_error());
      }
    }
    return Answer{};
  };
  Serve({{"start", 0, start}, audience.ReportCommand()});
}

}  // namespace
}  // namespace tickgate::bench

int main(int argc, char** argv) { tickgate::bench::Run({argc, argv}); }
