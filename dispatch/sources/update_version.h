#pragma once

#include <string_view>

#include "base/wire.h"
#include "dispatch/rows/split_keys.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

// Of an encoded Update, which it views.
inline LatestRows::Version VersionOf(std::string_view update) {
  using v1::Update;
  LatestRows::Version version;
  WireReader reader(update);
  for (WireField field; reader.Next(field);) {
    const auto number = static_cast<int64_t>(field.bits);
    if (field.number == Update::kTopicFieldNumber) version.topic = field.bytes;
    if (field.number == Update::kSymbolFieldNumber) version.symbol = field.bytes;
    if (field.number == Update::kContractFieldNumber) version.contract = field.bytes;
    if (field.number == Update::kKafkaTimeNsFieldNumber) version.time_ns = number;
    if (field.number == Update::kPartitionFieldNumber) version.partition = number;
    if (field.number == Update::kOffsetFieldNumber) version.offset = number;
    if (field.number == Update::kDeletedFieldNumber) version.tombstone = number != 0;
    if (field.number == Update::kSkippedFieldNumber) version.skipped = number;
  }
  return version;
}

}  // namespace tickgate::dispatch
