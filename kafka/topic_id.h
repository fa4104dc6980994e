// Topic ids, by which a recreated topic is told from the one before it.
#pragma once

#include <librdkafka/rdkafka.h>

#include <atomic>
#include <string>

namespace tickgate::kafka {

// As Kafka's own tools print it. Empty for the zero id of a broker that has none.
std::string TopicIdText(const rd_kafka_Uuid_t* id);

// Notices when a client fetches a topic that has another id than expected. librdkafka follows a
// recreated topic without a word, and goes on in it at the old one's offsets. Only brokers from
// Kafka 3.1 on put ids in their Fetch responses. Thread-safe; one for each topic handle.
class FetchedIdCheck {
 public:
  FetchedIdCheck(const rd_kafka_topic_t* topic, std::string expected);
  FetchedIdCheck(const FetchedIdCheck&) = delete;
  FetchedIdCheck& operator=(const FetchedIdCheck&) = delete;
  ~FetchedIdCheck();

  // True for good, and from before any message of the other topic is in a queue.
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  static void OnFetched(const rd_kafka_topic_t* topic, const rd_kafka_Uuid_t* id);

 private:
  const rd_kafka_topic_t* const topic_;
  const std::string expected_;
  std::atomic<bool> failed_ = false;
};

}  // namespace tickgate::kafka
