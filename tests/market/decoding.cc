#include "tests/market/decoding.h"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <optional>
#include <vector>

namespace tickgate::market {

std::string Outcome::Content() const {
  v1::Update content = update;
  content.clear_topic();
  content.clear_symbol();
  content.clear_contract();
  content.clear_decode_error();
  content.clear_kafka_time_ns();
  return Text(content);
}

Outcome Encode(const Schema& schema, const TestRecord& record) {
  static Encoder encoder;  // Shared, so that whatever one record leaves behind meets the next.
  // Padding is whatever follows the payload in its batch. This would close a truncated object.
  std::vector<char> padded(record.payload.size() + kPayloadPadding, '}');
  Input input{.time_ns = record.time_ns,
              .tombstone = record.tombstone,
              .key = record.key,
              .payload = {padded.data(), record.payload.copy(padded.data(), record.payload.size())},
              .route = RouteByKey(schema.settings().kind, record.key)};
  const std::optional<Contract> contract = encoder.FindContract(schema, input.key, input.payload);
  if (contract) input.contract = &*contract;
  std::string bytes;
  const Decoded decoded = record.raw ? Encoder::AppendRaw(schema, input, bytes)
                                     : encoder.AppendTyped(schema, input, bytes);

  v1::SubscribeResponse response;
  if (!response.ParseFromString(bytes) || response.updates_size() != 1) {
    ADD_FAILURE() << "not one valid update: " << record.payload.substr(0, 500);
    return {};
  }
  EXPECT_EQ(response.ByteSizeLong(), bytes.size()) << "something was written twice";
  const v1::Update& update = response.updates(0);
  if (update.has_option()) {
    EXPECT_EQ(update.option().chain(), update.contract()) << record.payload;
  }
  return {update, static_cast<Faults>(decoded.faults | input.route.faults), decoded.ts_event};
}

Outcome Decode(const TopicSettings& settings, std::string_view payload, std::string_view key) {
  EXPECT_EQ(Validate(settings), absl::OkStatus());
  return Encode(Schema("topic", settings), {key, payload});
}

Outcome Decode(Kind kind, std::string_view payload, std::string_view key) {
  return Decode({.kind = kind}, payload, key);
}

std::string Text(std::string_view update) {
  v1::Update parsed;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(update, &parsed)) << update;
  return Text(parsed);
}

std::string Text(const v1::Update& update) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  EXPECT_TRUE(printer.PrintToString(update, &text));
  return text;
}

absl::TimeZone NewYork() {
  absl::TimeZone zone;
  EXPECT_TRUE(absl::LoadTimeZone("America/New_York", &zone));
  return zone;
}

// Under Bazel the page is a link into the tree.
std::filesystem::path Checkout() {
  return std::filesystem::canonical("docs/payloads.md").parent_path().parent_path();
}

}  // namespace tickgate::market
