// The notices that streams send, with their wording.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "dispatch/streams/source.h"
#include "dispatch/topics/catalog.h"
#include "dispatch/topics/quote.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {

v1::Notice MakeNotice(v1::NoticeKind kind, std::string message);
v1::Notice SubscribedNotice(std::span<const std::string> topics);
v1::Notice SnapshotEndNotice(const event::SnapshotEnd& end, int64_t rows);
v1::Notice ProgressNotice(const event::Behind& progress);
v1::Notice WaitedNotice();
v1::Notice OutOfOrderNotice(const event::OutOfOrder& disorder);
v1::Notice GapNotice(const Partition& partition, v1::GapReason reason, int64_t first_offset,
                     int64_t end_offset);
v1::Notice BadKafkaTimeNotice(const std::string& topic);
// `why` is for a symbol that has had records.
v1::Notice UnknownSymbolNotice(std::string_view symbol, std::span<const std::string> suggestions,
                               std::string_view why = "");
v1::Notice UnknownFieldNotice(std::string_view field, std::span<const std::string> suggestions);

}  // namespace tickgate::dispatch
