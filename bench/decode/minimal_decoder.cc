#include "bench/decode/minimal_decoder.h"

#include <simdjson.h>

#include <array>

#include "base/wire.h"

namespace tickgate::bench {

struct MinimalDecoder::Scratch {
  simdjson::ondemand::parser parser;
  std::array<char, 4096> update;
  std::array<char, 4096> fields;
};

MinimalDecoder::MinimalDecoder() : scratch_(std::make_unique<Scratch>()) {}
MinimalDecoder::~MinimalDecoder() = default;

void MinimalDecoder::Append(std::string_view topic, const market::Input& input, std::string& out) {
  char* const begin = scratch_->update.data() + Wire::kMaxFieldBytes;
  Wire wire(begin);
  wire.Bytes(1, topic);
  wire.Bytes(2, input.key);
  wire.Int(3, input.partition);
  wire.Int(4, input.offset);
  wire.Int(5, input.epoch);
  wire.Time(6, input.time_ns);

  Wire fields(scratch_->fields.data());
  char* const body = wire.Begin(9);
  const std::string_view payload = input.payload;
  simdjson::ondemand::document document = scratch_->parser.iterate(
      payload.data(), payload.size(), payload.size() + market::kPayloadPadding);
  for (simdjson::ondemand::field field : document.get_object()) {
    const std::string_view name = field.escaped_key();
    simdjson::ondemand::value& value = field.value();
    if (name == "ts_event") {
      wire.Time(1, value.get_int64());
    } else if (name == "ts_recv") {
      wire.Time(2, value.get_int64());
    } else if (name == "price") {
      wire.Double(3, value.get_double());
    } else if (name == "size") {
      wire.Double(4, value.get_double());
    } else if (name == "side") {
      const std::string_view side = value.get_string();
      wire.Int(5, side == "B" ? 1 : (side == "A" ? 2 : 3));
    } else if (name == "bid_px") {
      wire.Double(6, value.get_double());
    } else if (name == "ask_px") {
      wire.Double(7, value.get_double());
    } else if (name == "bid_sz") {
      wire.Double(8, value.get_double());
    } else if (name == "ask_sz") {
      wire.Double(9, value.get_double());
    } else if (name != "symbol") {
      char* const entry = fields.Begin(14);
      fields.Bytes(1, name);
      char* const holder = fields.Begin(2);
      fields.Int(1, value.get_int64());
      fields.End(holder);
      fields.End(entry);
    }
  }
  wire.End(body);

  char* const end = std::copy(scratch_->fields.data(), fields.at(), wire.at());
  char* const front = begin - 1 - Wire::VarintBytes(end - begin);
  Wire(front).Header(1, end - begin);
  out.append(front, end - front);
}

}  // namespace tickgate::bench
