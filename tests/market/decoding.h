// Takes a record through the encoder as the gateway does, and parses what comes out.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "market/encoder.h"
#include "market/topic.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::market {

struct Outcome {
  v1::Update update;
  Faults faults = 0;  // Of the key and the payload.
  int64_t ts_event = 0;

  // The body and `fields`, in the form that Text gives.
  std::string Content() const;
};

struct TestRecord {
  std::string_view key;
  std::string_view payload;
  bool tombstone = false;
  bool raw = false;
  int64_t time_ns = 0;
};

Outcome Encode(const Schema& schema, const TestRecord& record);
Outcome Decode(const TopicSettings& settings, std::string_view payload, std::string_view key = "K");
Outcome Decode(Kind kind, std::string_view payload, std::string_view key = "K");

// An update in text format, normalised for comparison.
std::string Text(std::string_view update);
std::string Text(const v1::Update& update);

absl::TimeZone NewYork();
// The root of the source tree.
std::filesystem::path Checkout();

}  // namespace tickgate::market
