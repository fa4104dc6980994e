// Where producers put a key. For diagnosis only: nothing may be routed or skipped by these.
#pragma once

#include <cstdint>
#include <string_view>

namespace tickgate::kafka {

// `partitions` is positive.
// Java, kafka-python, and librdkafka with partitioner=murmur2_random.
int32_t Murmur2Partition(std::string_view key, int32_t partitions);
// librdkafka's default.
int32_t Crc32Partition(std::string_view key, int32_t partitions);

}  // namespace tickgate::kafka
