#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bench/tools/rdkafka.h"

namespace tickgate::bench {

// An idempotent Kafka producer that partitions by Murmur2. Any failure ends the tool.
class Producer {
 public:
  Producer(const std::string& brokers, const std::string& topic, int64_t linger_ms,
           const std::string& compression);

  // `time_ms` is the record's Kafka time. Zero means now.
  void Send(std::string_view key, std::string_view payload, int64_t time_ms);
  // Takes the broker's reports of failure, without waiting.
  void Poll();
  // Returns once the broker has every record.
  void Flush();

 private:
  rd_kafka_t* handle_;
  rd_kafka_topic_t* topic_;
};

}  // namespace tickgate::bench
