// Where the load goes. Any failure ends the tool.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tickgate::bench {

class Sink {
 public:
  virtual ~Sink() = default;

  // `time_ms` is the record's Kafka time. Zero means now.
  virtual void Send(std::string_view key, std::string_view payload, int64_t time_ms) = 0;
  // All that is due has been sent, and the caller is about to sleep.
  virtual void Pause() = 0;
  // Returns once the server has every record.
  virtual void Flush() = 0;
};

// An idempotent producer that partitions by Murmur2.
std::unique_ptr<Sink> KafkaSink(const std::string& brokers, const std::string& topic,
                                int64_t linger_ms, const std::string& compression);

// Publishes to `tbbo.KEY`. It holds records for `linger_ms`, as the Kafka producer does.
std::unique_ptr<Sink> NatsSink(int port, int64_t linger_ms);

}  // namespace tickgate::bench
