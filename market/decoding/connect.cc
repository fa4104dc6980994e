#include "market/decoding/connect.h"

#include <simdjson.h>

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace tickgate::market {
namespace {

namespace dom = simdjson::dom;
using simdjson::SUCCESS;
// Of a value. It holds an error where the schema says nothing, and so do its members.
using Type = simdjson::simdjson_result<dom::element>;

constexpr std::string_view kConnect = "org.apache.kafka.connect.data.";
constexpr std::string_view kDebezium = "io.debezium.time.";

std::string_view TextOf(const Type& value) {
  std::string_view text;
  return value.get(text) == SUCCESS ? text : "";
}

bool SendDecimal(std::string_view base64, int64_t scale, ValueSink& sink) {
  std::string bytes;
  return absl::Base64Unescape(base64, &bytes) ? sink.Decimal(bytes, scale)
                                              : sink.Fail("a Decimal is not in base 64");
}

// The work of looking through a schema, which is done again for each item of an array.
struct Budget {
  bool Spend(const Type& type) {
    if (dom::object members; type.get(members) == SUCCESS)
      left -= static_cast<int64_t>(members.size());
    return --left >= 0;
  }
  int64_t left = 0;
};

bool Send(dom::element value, const Type& type, Budget& budget, ValueSink& sink);

bool SendObject(dom::element value, const Type& type, Budget& budget, ValueSink& sink) {
  if (int64_t scale = 0;
      TextOf(type["name"]) == kVariableScaleDecimal && value["scale"].get(scale) == SUCCESS) {
    return SendDecimal(TextOf(value["value"]), scale, sink);
  }
  absl::flat_hash_map<std::string_view, dom::element> fields;
  if (dom::array list; type["fields"].get(list) == SUCCESS) {
    for (const dom::element field : list) {
      budget.Spend(dom::element(field));
      fields.emplace(TextOf(field["field"]), field);
    }
  }
  const Type of_others = type["values"];
  if (!sink.Begin('{')) return false;
  for (const auto [name, member] : dom::object(value)) {
    const auto field = fields.find(name);
    const Type own = field != fields.end() ? Type(dom::element(field->second)) : of_others;
    if (!sink.Name(name) || !Send(member, own, budget, sink)) return false;
  }
  return sink.End('}');
}

bool Send(dom::element value, const Type& type, Budget& budget, ValueSink& sink) {
  if (!budget.Spend(type) || !budget.Spend(type["parameters"])) {
    return sink.Fail("the schema is far larger than the values that it describes");
  }
  switch (value.type()) {
    case dom::element_type::OBJECT:
      return SendObject(value, type, budget, sink);
    case dom::element_type::ARRAY:
      if (!sink.Begin('[')) return false;
      for (const Type of_items = type["items"]; const dom::element item : dom::array(value)) {
        if (!Send(item, of_items, budget, sink)) return false;
      }
      return sink.End(']');
    case dom::element_type::STRING: {
      const std::string_view name = TextOf(type["name"]);
      if (!name.starts_with(kConnect) || !name.ends_with(".Decimal")) {
        return sink.Text(std::string_view(value));
      }
      int64_t scale = 0;
      const Type given = type["parameters"]["scale"];
      if (given.get(scale) != SUCCESS && !absl::SimpleAtoi(TextOf(given), &scale)) {
        return sink.Fail("a Decimal has no scale");
      }
      return SendDecimal(std::string_view(value), scale, sink);
    }
    case dom::element_type::INT64:
      return sink.Int(int64_t(value), ConnectLogical(TextOf(type["name"])));
    case dom::element_type::UINT64:
      return sink.Unsigned(uint64_t(value));
    case dom::element_type::DOUBLE:
      return sink.Double(double(value));
    case dom::element_type::BOOL:
      return sink.Bool(bool(value));
    default:
      return sink.Null();
  }
}

}  // namespace

Logical ConnectLogical(std::string_view name) {
  if (!absl::ConsumePrefix(&name, kConnect) && !absl::ConsumePrefix(&name, kDebezium)) {
    return Logical::kNone;
  }
  return name == "Date"             ? Logical::kDate
         : name == "Timestamp"      ? Logical::kMillis
         : name == "MicroTimestamp" ? Logical::kMicros
         : name == "NanoTimestamp"  ? Logical::kNanos
                                    : Logical::kNone;
}

struct ConnectReader::Parsers {
  dom::parser schema;
  dom::parser payload;
};

ConnectReader::ConnectReader() = default;
ConnectReader::~ConnectReader() = default;

bool ConnectReader::HasLogicalTypes(std::string_view schema) {
  return absl::StrContains(schema, kConnect) || absl::StrContains(schema, kDebezium) ||
         absl::StrContains(schema, kVariableScaleDecimal);
}

bool ConnectReader::Read(std::string_view schema, std::string_view payload, ValueSink& sink) {
  constexpr size_t kUsualBytes = size_t{64} << 10;
  if (parsers_ == nullptr ||
      parsers_->schema.capacity() + parsers_->payload.capacity() > kUsualBytes) {
    parsers_ = std::make_unique<Parsers>();
  }
  const Type type = parsers_->schema.parse(schema.data(), schema.size());
  dom::element value;
  if (type.error() != SUCCESS ||
      parsers_->payload.parse(payload.data(), payload.size()).get(value) != SUCCESS) {
    return sink.Fail("a number has more than 64 bits");
  }
  Budget budget{8 * (std::ssize(schema) + std::ssize(payload))};
  return Send(value, type, budget, sink);
}

}  // namespace tickgate::market
