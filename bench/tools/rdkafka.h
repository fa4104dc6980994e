// The baselines call librdkafka themselves, so that none of the gateway's code is in them.
#pragma once

#include <librdkafka/rdkafka.h>

#include <array>
#include <string>
#include <string_view>

#include "bench/tools/control.h"

namespace tickgate::bench {

inline void Set(rd_kafka_conf_t* conf, std::string_view name, std::string_view value) {
  std::array<char, 512> error{};
  if (rd_kafka_conf_set(conf, std::string(name).c_str(), std::string(value).c_str(), error.data(),
                        error.size()) != RD_KAFKA_CONF_OK) {
    Die(error.data());
  }
}

// Takes `conf`. The handle lives as long as the tool.
inline rd_kafka_t* Open(rd_kafka_type_t type, rd_kafka_conf_t* conf) {
  std::array<char, 512> error{};
  rd_kafka_t* handle = rd_kafka_new(type, conf, error.data(), error.size());
  if (handle == nullptr) Die(error.data());
  return handle;
}

inline void Check(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) Die(rd_kafka_err2str(error));
}

// Asks the broker.
inline int CountPartitions(rd_kafka_t* handle, rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* metadata = nullptr;
  Check(rd_kafka_metadata(handle, 0, topic, &metadata, 30'000));
  Check(metadata->topics[0].err);
  const int partitions = metadata->topics[0].partition_cnt;
  rd_kafka_metadata_destroy(metadata);
  return partitions;
}

}  // namespace tickgate::bench
