#pragma once

#include <google/protobuf/message.h>

#include "market/decoding/value_sink.h"

namespace tickgate::market {

// Sends a parsed message as an object, under its fields' own names. Times, dates, decimals,
// wrappers and Struct are sent as the values that they stand for. A whole record, unlike a part
// of one, is refused if all its fields are unknown.
bool SendMessage(const google::protobuf::Message& message, bool is_record, ValueSink& sink);

}  // namespace tickgate::market
