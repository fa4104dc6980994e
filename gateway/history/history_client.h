#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "base/clock.h"
#include "gateway/ingest/topology.h"

namespace tickgate::gateway {

// A Kafka reader for records that are known to be there, so that silence means a slow fetch, as
// from tiered storage or under a quota. One thread uses it.
class HistoryClient {
 public:
  // Silence counts as slow after the first, and is waited out up to the second.
  static constexpr int64_t kSlowNs = 500 * kMillisecond;
  static constexpr int64_t kPatienceNs = 30 * kSecond;

  HistoryClient(const ReaderFactory& make_reader, int64_t prefetch_bytes,
                int64_t partition_fetch_bytes = kafka::Reader::Options().partition_fetch_bytes)
      : make_reader_(make_reader),
        prefetch_bytes_(prefetch_bytes),
        partition_fetch_bytes_(partition_fetch_bytes) {}

  // Connects if need be.
  absl::Status Assign(std::span<const kafka::Reader::Assignment> assignments);
  void Unassign(std::span<const kafka::TopicPartition> partitions);
  // After an Assign. The sink calls Heard for whatever it is given.
  void Poll(kafka::Reader::Sink& sink);
  void Heard() { heard_ = true; }
  // Drops the assignments and the connections.
  void Close();

  // How long Poll has waited since the last Heard or Assign, not counting a login.
  int64_t silent_ns() const { return silent_ns_; }
  // Whether it has been slow since it connected. Requests on a connection wait for one another, so
  // such a client should be closed before it is given other work.
  bool has_been_slow() const { return longest_silence_ns_ > kSlowNs; }

 private:
  const ReaderFactory& make_reader_;
  const int64_t prefetch_bytes_;
  const int64_t partition_fetch_bytes_;
  std::unique_ptr<kafka::Reader> reader_;
  bool heard_ = false;
  int64_t login_ns_ = 0;
  int64_t silent_ns_ = 0;
  int64_t longest_silence_ns_ = 0;
};

}  // namespace tickgate::gateway
