#include "dispatch/shapes/columns.h"

#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// The model: a row is its values as text, by column name.
using Row = std::map<std::string, std::string>;
using RowsByTopic = std::map<std::string, std::vector<Row>>;

std::string TextOf(const Message& message, const FieldDescriptor* field) {
  const auto& reflection = *message.GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return absl::StrCat("int32 ", reflection.GetInt32(message, field));
    case FieldDescriptor::CPPTYPE_INT64:
      return absl::StrCat("int64 ", reflection.GetInt64(message, field));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return absl::StrCat("double ", std::bit_cast<int64_t>(reflection.GetDouble(message, field)));
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.GetBool(message, field) ? "true" : "false";
    case FieldDescriptor::CPPTYPE_ENUM:
      return absl::StrCat("text ", reflection.GetEnum(message, field)->name());
    default:
      return absl::StrCat(field->name() == "json_value" ? "json " : "text ",
                          reflection.GetString(message, field));
  }
}

std::vector<const FieldDescriptor*> SetFields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

Row RowOf(const v1::Update& update) {
  Row row = {{"symbol", "text "},
             {"partition", "int32 0"},
             {"offset", "int64 0"},
             {"kafka_time_ns", "int64 0"}};
  for (const FieldDescriptor* field : SetFields(update)) {
    if (field->name() == "topic" || field->is_map()) continue;
    if (field->message_type() == nullptr) {
      row[std::string(field->name())] = TextOf(update, field);
      continue;
    }
    const Message& body = v1::Update::GetReflection()->GetMessage(update, field);
    for (const auto* member : SetFields(body)) {
      row[std::string(member->name())] = TextOf(body, member);
    }
  }
  for (const auto& [key, value] : update.fields()) {
    row["fields." + key] = TextOf(value, SetFields(value).at(0));
  }
  return row;
}

template <typename T>
T Load(const std::string& buffer, size_t index, size_t count) {
  T value{};
  EXPECT_EQ(buffer.size(), count * sizeof(T));
  std::memcpy(&value, &buffer.at(index * sizeof(T)), sizeof(T));
  return value;
}

bool Bit(const std::string& bitmap, size_t row, size_t rows) {
  return ((Load<uint8_t>(bitmap, row / 8, (rows + 7) / 8) >> (row % 8)) & 1) != 0;
}

std::string TextOf(const v1::Column& column, size_t row, size_t rows) {
  switch (column.type()) {
    case v1::COLUMN_TYPE_INT32:
      return absl::StrCat("int32 ", Load<int32_t>(column.data(), row, rows));
    case v1::COLUMN_TYPE_INT64:
    case v1::COLUMN_TYPE_TIMESTAMP:
      return absl::StrCat("int64 ", Load<int64_t>(column.data(), row, rows));
    case v1::COLUMN_TYPE_DOUBLE:
      return absl::StrCat("double ", Load<int64_t>(column.data(), row, rows));
    case v1::COLUMN_TYPE_BOOL:
      return Bit(column.data(), row, rows) ? "true" : "false";
    case v1::COLUMN_TYPE_DICTIONARY:
      return "text " + column.dictionary().at(Load<int32_t>(column.data(), row, rows));
    default: {
      const auto begin = Load<int32_t>(column.offsets(), row, rows + 1);
      const auto end = Load<int32_t>(column.offsets(), row + 1, rows + 1);
      return absl::StrCat(column.type() == v1::COLUMN_TYPE_JSON ? "json " : "text ",
                          column.data().substr(begin, end - begin));
    }
  }
}

v1::SubscribeResponse Parse(const std::string& bytes) {
  v1::SubscribeResponse response;
  EXPECT_TRUE(response.ParseFromString(bytes));
  return response;
}

// Returns the number of rows added.
size_t AddRows(const v1::SubscribeResponse& response, RowsByTopic& rows_by_topic) {
  size_t added = 0;
  std::set<std::string> topics;
  for (const v1::Columns& columns : response.columns()) {
    EXPECT_TRUE(topics.insert(columns.topic()).second);
    const size_t rows = columns.rows();
    for (size_t i = 0; i < rows; ++i, ++added) {
      Row& row = rows_by_topic[columns.topic()].emplace_back();
      for (const v1::Column& column : columns.columns()) {
        if (!column.validity().empty() && !Bit(column.validity(), i, rows)) continue;
        const std::string name = (column.open_field() ? "fields." : "") + column.name();
        EXPECT_TRUE(row.emplace(name, TextOf(column, i, rows)).second) << name;
      }
    }
  }
  return added;
}

class RandomUpdates {
 public:
  explicit RandomUpdates(uint64_t seed) : random_(seed) {}

  int Below(int limit) { return static_cast<int>(random_() % limit); }

  v1::Update Next() {
    v1::Update update;
    Fill(update);
    update.set_topic(absl::StrCat("topic", Below(3)));
    for (int i = Below(4); i > 0; --i) {
      v1::Value& value = (*update.mutable_fields())[Below(5) == 0 ? "price" : Text()];
      Set(value, v1::Value::descriptor()->field(Below(v1::Value::descriptor()->field_count())));
    }
    return update;
  }

 private:
  std::string Text() { return std::string(Below(Below(20) == 0 ? 300 : 4), "abc"[Below(3)]); }

  // Driven by the descriptors, so that a field added to the contract is tested too.
  void Fill(Message& message) {  // NOLINT(misc-no-recursion)
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const FieldDescriptor* field = message.GetDescriptor()->field(i);
      if (field->is_map() || Below(3) == 0) continue;
      if (field->real_containing_oneof() != nullptr && Below(2) == 0) continue;
      if (field->message_type() == nullptr) {
        Set(message, field);
      } else {
        Fill(*message.GetReflection()->MutableMessage(&message, field));
      }
    }
  }

  void Set(Message& message, const FieldDescriptor* field) {
    const auto& reflection = *message.GetReflection();
    const uint64_t bits = Below(4) == 0 ? 0 : random_();
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return reflection.SetInt32(&message, field, static_cast<int32_t>(bits));
      case FieldDescriptor::CPPTYPE_INT64:
        return reflection.SetInt64(&message, field, static_cast<int64_t>(bits));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return reflection.SetDouble(&message, field, std::bit_cast<double>(bits));
      case FieldDescriptor::CPPTYPE_BOOL:
        return reflection.SetBool(&message, field, bits != 0);
      case FieldDescriptor::CPPTYPE_ENUM:
        return reflection.SetEnumValue(&message, field, Below(field->enum_type()->value_count()));
      default:
        return reflection.SetString(&message, field, Text());
    }
  }

  std::mt19937_64 random_;
};

std::string Encode(const std::string& text) {
  v1::SubscribeResponse response;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &response));
  return response.SerializeAsString();
}

v1::SubscribeResponse Convert(const std::string& updates) {
  std::string out;
  EXPECT_EQ(AppendColumns(updates, 1 << 20, out), updates.size());
  return Parse(out);
}

TEST(Columns, RandomUpdatesKeepEveryValueAndFitTheLimit) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    RandomUpdates random(seed);
    v1::SubscribeResponse typed;
    RowsByTopic expected;
    for (int i = random.Below(150); i >= 0; --i) {
      const v1::Update& update = *typed.add_updates() = random.Next();
      expected[update.topic()].push_back(RowOf(update));
    }
    const std::string encoded = typed.SerializeAsString();
    const size_t max_bytes = random.Below(1 << (8 + random.Below(10)));

    RowsByTopic actual;
    for (std::string_view rest = encoded; !rest.empty();) {
      std::string out;
      const size_t taken = AppendColumns(rest, max_bytes, out);
      const size_t rows = AddRows(Parse(out), actual);
      ASSERT_GT(rows, 0U);
      ASSERT_EQ(Parse(std::string(rest.substr(0, taken))).updates_size(), static_cast<int>(rows));
      ASSERT_TRUE(out.size() <= max_bytes || rows == 1) << out.size() << " > " << max_bytes;
      rest.remove_prefix(taken);
    }
    ASSERT_EQ(actual, expected);
  }
}

TEST(Columns, NamesTypesAndKindAndLeavesOutEmptyColumns) {
  const auto response = Convert(Encode(R"(
    updates { topic: "t" symbol: "A" tbbo { ts_event: 5 price: 0 side: SIDE_BUY } }
    updates { topic: "s" fields { key: "x" value { int_value: 1 } } }
    updates { topic: "d" deleted: true })"));
  ASSERT_EQ(response.columns_size(), 3);
  EXPECT_EQ(response.columns(0).kind(), v1::KIND_TBBO);
  EXPECT_EQ(response.columns(1).kind(), v1::KIND_FIELDS);
  EXPECT_EQ(response.columns(2).kind(), v1::KIND_UNSPECIFIED);
  std::map<std::string, v1::ColumnType> types;
  for (const v1::Column& column : response.columns(0).columns()) {
    types[column.name()] = column.type();
    EXPECT_EQ(column.validity(), "");
  }
  const std::map<std::string, v1::ColumnType> expected = {
      {"symbol", v1::COLUMN_TYPE_DICTIONARY},  {"partition", v1::COLUMN_TYPE_INT32},
      {"offset", v1::COLUMN_TYPE_INT64},       {"kafka_time_ns", v1::COLUMN_TYPE_TIMESTAMP},
      {"ts_event", v1::COLUMN_TYPE_TIMESTAMP}, {"price", v1::COLUMN_TYPE_DOUBLE},
      {"side", v1::COLUMN_TYPE_DICTIONARY}};
  EXPECT_EQ(types, expected);
}

TEST(Columns, AKeyPerRowFillsButDoesNotPassTheLimit) {
  v1::SubscribeResponse typed;
  for (int i = 0; i < 2000; ++i) {
    (*typed.add_updates()->mutable_fields())[absl::StrCat("key", i)].set_int_value(i);
  }
  constexpr size_t kLimit = 256 << 10;
  std::string out = "kept";
  AppendColumns(typed.SerializeAsString(), kLimit, out);
  EXPECT_TRUE(out.starts_with("kept"));
  EXPECT_LE(out.size() - 4, kLimit);
  EXPECT_GT(out.size(), kLimit * 9 / 10);
}

TEST(Columns, AnEnumNumberWithoutANameIsKeptAsText) {
  RowsByTopic rows;
  AddRows(Convert(Encode(R"(updates { topic: "t" tbbo { side: 17 } })")), rows);
  EXPECT_EQ(rows["t"].at(0)["side"], "text 17");
}

TEST(Columns, TruncatedInputIsTakenAndReported) {
  const std::string whole = Encode(R"(updates { topic: "t" symbol: "A" bar { open: 1 } })");
  for (size_t size = 1; size < whole.size(); ++size) {
    RowsByTopic rows;
    ASSERT_EQ(AddRows(Convert(whole.substr(0, size)), rows), 1U);
    EXPECT_TRUE(rows.begin()->second[0].contains("decode_error"));
  }
  EXPECT_EQ(Convert("").columns_size(), 0);
}

}  // namespace
}  // namespace tickgate::dispatch
