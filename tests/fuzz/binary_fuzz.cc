// Any Avro or Protobuf schema is refused or usable, and any record of it becomes one valid update,
// the same as that of its JSON. An input is the schema, a "|", and the record. The record is also
// tried as a key, and with the frame in a header.
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/log/globals.h"
#include "absl/strings/str_cat.h"
#include "market/decoding/payload_reader.h"
#include "market/encoder.h"
#include "market/intake.h"
#include "market/writer_schemas.h"
#include "tests/fuzz/require.h"
#include "tests/market/one_schema.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::fuzz {
namespace {

v1::Update Encode(const market::Schema& schema, std::string_view payload) {
  const std::string padded = absl::StrCat(payload, std::string(market::kPayloadPadding, ' '));
  std::string bytes;
  market::Encoder().AppendTyped(
      schema, {.key = "K", .payload = {padded.data(), payload.size()}, .route = {"K"}}, bytes);
  v1::SubscribeResponse response;
  Require(response.ParseFromString(bytes) && response.updates_size() == 1);
  return response.updates(0);
}

void Check(std::string_view text, std::string_view body) {
  const std::array texts = {market::SchemaText{"", std::string(text)}};
  const auto parsed = text.starts_with("syntax") ? market::ParseProtobufSchema(texts)
                                                 : market::ParseAvroSchema(texts);
  if (!parsed.ok()) return;
  const market::TopicSettings settings{.kind = market::Kind::kTbbo,
                                       .schemas = std::make_shared<market::OneSchema>(parsed)};
  const market::Schema schema("t", settings);
  const std::string framed = absl::StrCat(market::kFrame, body);
  const v1::Update update = Encode(schema, framed);
  Require(!update.has_raw() || (update.raw() == framed && !update.decode_error().empty()));

  market::Intake intake("t", settings);
  market::Intake::Record record{body, body};
  Require(intake.Admit(record, [](const char* /*name*/) { return market::kFrame; }));
  if (const v1::Update headed = Encode(schema, record.value); headed.has_raw()) {
    Require(headed.raw() == body);
  }

  if (update.has_raw()) return;
  market::PayloadReader reader;
  const market::Dialect dialect("t", settings, {});
  const market::Frame frame = *market::FindFrame(framed);
  const std::string_view json =
      reader.ToJson(frame, **reader.DecoderOf(frame, dialect, /*waits=*/false), dialect);
  if (json.empty()) return;  // Too large as JSON.
  const v1::Update plain = Encode(schema, json);
  Require(plain.tbbo().SerializeAsString().size() == update.tbbo().SerializeAsString().size());
  Require(plain.tbbo().price() == update.tbbo().price());
  Require(plain.tbbo().ts_event() == update.tbbo().ts_event());
  Require(plain.fields_size() == update.fields_size());
  Require(plain.decode_error() == update.decode_error());
}

}  // namespace
}  // namespace tickgate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const size_t bar = input.find('|');
  if (bar != std::string_view::npos)
    tickgate::fuzz::Check(input.substr(0, bar), input.substr(bar + 1));
  return 0;
}
