// Any payload becomes one valid update, which is typed exactly when the payload is a JSON object.
// An input is a byte that picks the topic, one that picks the key, and the payload.
#include <simdjson.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "market/decoding/frame.h"
#include "market/encoder.h"
#include "tests/fuzz/require.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::fuzz {
namespace {

using market::Fault;
using market::Kind;

constexpr auto kKeys =
    std::to_array<std::string_view>({"AAPL", "SPXW", "SPXW251028C06875000", "", "\xff"});
constexpr market::PayloadLimits kLimits{.max_bytes = 3000, .max_depth = 8};
constexpr market::Faults kRefused = Bit(Fault::kNotJson) | Bit(Fault::kTooDeep);

std::deque<market::Schema> Schemas() {
  std::deque<market::Schema> schemas;
  for (const Kind kind :
       {Kind::kTbbo, Kind::kBar, Kind::kImbalance, Kind::kOption, Kind::kFields}) {
    schemas.emplace_back("t", market::TopicSettings{.kind = kind}, kLimits);
  }
  schemas.emplace_back("t",
                       market::TopicSettings{.kind = Kind::kOption,
                                             .spellings = {{"occ", "chain"}, {"time", "ts_recv"}},
                                             .time_zone = absl::FixedTimeZone(3600),
                                             .price_scale = 100},
                       kLimits);
  return schemas;
}

struct Encoded {
  std::string bytes;
  market::Faults faults = 0;
};

// The payload gets a buffer of its own, so that a read past the padding is caught.
Encoded Encode(const market::Schema& schema, std::string_view key, std::string_view payload,
               char padding) {
  static market::Encoder encoder;
  std::vector<char> buffer(payload.size() + market::kPayloadPadding, padding);
  market::Input input{.key = key,
                      .payload = {buffer.data(), payload.copy(buffer.data(), payload.size())},
                      .route = market::RouteByKey(schema.settings().kind, key)};
  const std::optional<market::Contract> contract = encoder.FindContract(schema, key, input.payload);
  if (contract) input.contract = &*contract;
  Encoded encoded;
  encoded.faults = encoder.AppendTyped(schema, input, encoded.bytes).faults;
  return encoded;
}

// simdjson's DOM parser, which checks everything by itself, is the judge of what is JSON.
simdjson::simdjson_result<simdjson::dom::element> ParseStrictly(std::string_view text) {
  static simdjson::dom::parser parser;
  return parser.parse(simdjson::padded_string(text));
}

// It refuses numbers that are valid but too large.
bool MayBeJson(simdjson::error_code error) {
  return !error || error == simdjson::NUMBER_ERROR || error == simdjson::BIGINT_ERROR;
}

void CheckNothingIsLost(simdjson::dom::object object, const v1::Update& update) {
  for (const auto [name, value] : object) {
    const bool no_value = value.is_null() || (value.is_string() && value.get_string()->empty());
    if (no_value || absl::EqualsIgnoreCase(name, "symbol")) continue;
    const auto found = update.fields().find(name);
    Require(found != update.fields().end());
    const v1::Value& kept = found->second;
    if (kept.has_json_value()) continue;
    if (value.is_string()) Require(kept.string_value() == *value.get_string());
    if (value.is_int64()) Require(kept.int_value() == *value.get_int64());
    if (value.is_double() && !value.is_int64()) Require(kept.double_value() == *value.get_double());
  }
}

void Check(const market::Schema& schema, std::string_view key, std::string_view payload) {
  const Encoded encoded = Encode(schema, key, payload, ' ');
  // What follows a payload may change only which of two reasons for refusing it is found first.
  const Encoded other = Encode(schema, key, payload, "}],:\"7\\"[payload.size() % 7]);
  Require(other.bytes == encoded.bytes ||
          ((other.faults & kRefused) != 0 && (encoded.faults & kRefused) != 0));

  v1::SubscribeResponse response;
  Require(response.ParseFromString(encoded.bytes) && response.updates_size() == 1);
  // So no field, and no key of `fields`, was written twice.
  response.DiscardUnknownFields();
  Require(response.ByteSizeLong() == encoded.bytes.size());
  const v1::Update& update = response.updates(0);
  Require((encoded.faults & ~Bit(Fault::kKeyMismatch)) == 0 || !update.decode_error().empty());
  if ((encoded.faults & Bit(Fault::kTooLarge)) != 0) return;

  if (update.has_option()) Require(update.option().chain() == update.contract());
  for (const auto& [name, value] : update.fields()) {
    if (value.has_json_value()) Require(MayBeJson(ParseStrictly(value.json_value()).error()));
  }
  const auto strict = ParseStrictly(payload);
  if (update.has_raw()) {
    Require(update.raw() == payload);
    Require(!strict.is_object() || encoded.faults == Bit(Fault::kTooDeep) ||
            absl::StrContains(payload, "payload") || absl::StrContains(payload, "op") ||
            absl::StrContains(payload, "\\u"));
  } else if (strict.error()) {
    Require(market::FindFrame(payload) || MayBeJson(strict.error()) ||
            absl::StrContains(payload, "NaN") || absl::StrContains(payload, "Infinity"));
  } else if (schema.settings().kind == Kind::kFields) {
    CheckNothingIsLost(*strict.get_object(), update);
  }
}

}  // namespace
}  // namespace tickgate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using tickgate::fuzz::kKeys;
  static const auto kSchemas = tickgate::fuzz::Schemas();
  // Intake would have given such a payload a header.
  if (size < 2 ||
      tickgate::market::HasFoldedHeader({reinterpret_cast<const char*>(data) + 2, size - 2})) {
    return 0;
  }
  // From the digit zero, so that seeds are readable.
  const auto pick = [](uint8_t byte, size_t count) {
    return static_cast<uint8_t>(byte - '0') % count;
  };
  tickgate::fuzz::Check(kSchemas[pick(data[0], kSchemas.size())],
                        kKeys[pick(data[1], kKeys.size())],
                        {reinterpret_cast<const char*>(data) + 2, size - 2});
  return 0;
}
