#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "examples/ride_matching/messages.h"
#include "kafka/admin.h"
#include "kafka/group_member.h"
#include "kafka/reader.h"

namespace ride_matching {

// This instance's share of the requests, as a member of a consumer group. One thread uses it.
class Requests : private tickgate::kafka::Reader::Sink {
 public:
  Requests(tickgate::kafka::ClientConfig config, tickgate::kafka::Admin& admin, std::string topic,
           std::string group);

  absl::Status Join();
  // What arrives in the next moment, which may be nothing.
  std::vector<Request> Take();
  // Says that all that was taken has been answered. What is not committed is given out again.
  void Commit();

 private:
  absl::Status Reassign(const std::vector<tickgate::kafka::TopicPartition>& owned);

  bool OnRecord(uint32_t partition, const tickgate::kafka::Record& record) override;
  void OnEnd(uint32_t /*partition*/, int64_t /*next_offset*/) override {}
  void OnOutOfRange(uint32_t partition) override;
  void OnTruncated(uint32_t partition, int64_t end_offset) override;

  const tickgate::kafka::ClientConfig config_;
  tickgate::kafka::Admin& admin_;
  const std::string topic_;
  const std::string group_;

  std::unique_ptr<tickgate::kafka::Reader> reader_;
  std::map<int32_t, tickgate::kafka::Position> positions_;  // By partition.
  std::vector<Request> taken_;
  std::vector<tickgate::kafka::TopicPartition> assigned_;
  bool stuck_ = false;  // A position has turned out not to be in the log.

  tickgate::Mutex mutex_;
  std::vector<tickgate::kafka::TopicPartition> owned_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<tickgate::kafka::GroupMember> member_;
};

}  // namespace ride_matching
