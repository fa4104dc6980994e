// The librdkafka settings of each role. Benchmarks give their bare clients the same.
#pragma once

#include <cstdint>

#include "kafka/client_config.h"
#include "kafka/group_member.h"
#include "kafka/producer.h"
#include "kafka/reader.h"

namespace tickgate::kafka {

// About what librdkafka holds for a fetched record beside its bytes.
inline constexpr int64_t kBookkeepingBytes = 384;

// How a Reader divides its prefetch_bytes.
struct ReaderShares {
  int64_t queue_bytes = 0;  // Fetching stops once the queue holds this much.
  int64_t fetch_bytes = 0;  // The responses that may land on top, decompressed.
  int64_t chunk_bytes = 0;  // Taken from the queue, and not yet delivered.
};
ReaderShares SharesOf(const Reader::Options& options);

// Each is complete but for the brokers' addresses. A Reader has no group.id.
Settings ReaderTuning(const Reader::Options& options = {});
Settings MemberTuning(const GroupMember::Options& options);
Settings ProducerTuning(const Producer::Options& options = {});
Settings AdminTuning();

}  // namespace tickgate::kafka
