// The librdkafka settings of each role. Benchmarks give their bare clients the same.
#pragma once

#include "kafka/client_config.h"
#include "kafka/group_member.h"
#include "kafka/producer.h"
#include "kafka/reader.h"

namespace tickgate::kafka {

// Each is complete but for the brokers' addresses. A Reader has no group.id.
Settings ReaderTuning(const Reader::Options& options = {});
Settings MemberTuning(const GroupMember::Options& options);
Settings ProducerTuning(const Producer::Options& options = {});
Settings AdminTuning();

}  // namespace tickgate::kafka
