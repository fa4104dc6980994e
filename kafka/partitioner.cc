#include "kafka/partitioner.h"

#include <librdkafka/rdkafka.h>

namespace tickgate::kafka {

// These two of librdkafka's partitioners never look at their topic or opaque arguments.

int32_t Murmur2Partition(std::string_view key, int32_t partitions) {
  return rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), partitions, nullptr,
                                          nullptr);
}

int32_t Crc32Partition(std::string_view key, int32_t partitions) {
  return rd_kafka_msg_partitioner_consistent(nullptr, key.data(), key.size(), partitions, nullptr,
                                             nullptr);
}

}  // namespace tickgate::kafka
