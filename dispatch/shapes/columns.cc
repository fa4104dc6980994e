#include "dispatch/shapes/columns.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/wire.h"
#include "dispatch/shapes/column_builder.h"
#include "dispatch/shapes/field.h"
#include "google/protobuf/descriptor.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::EnumDescriptor;
using google::protobuf::FieldDescriptor;

// Tags, lengths, `rows` and `kind` of a Columns.
constexpr size_t kTableHeaderBytes = 24;
constexpr std::string_view kMalformed = "the gateway could not read its own encoding of an update";

v1::ColumnType TypeOf(const FieldDescriptor& field) {
  const std::string_view name = field.name();
  switch (field.type()) {
    case FieldDescriptor::TYPE_INT32:
      return v1::COLUMN_TYPE_INT32;
    case FieldDescriptor::TYPE_INT64:
      return IsTime(field) ? v1::COLUMN_TYPE_TIMESTAMP : v1::COLUMN_TYPE_INT64;
    case FieldDescriptor::TYPE_DOUBLE:
      return v1::COLUMN_TYPE_DOUBLE;
    case FieldDescriptor::TYPE_BOOL:
      return v1::COLUMN_TYPE_BOOL;
    case FieldDescriptor::TYPE_ENUM:
      return v1::COLUMN_TYPE_DICTIONARY;
    case FieldDescriptor::TYPE_BYTES:
      return v1::COLUMN_TYPE_BINARY;
    default:
      CHECK_EQ(field.type(), FieldDescriptor::TYPE_STRING) << name << " has no column type";
      if (name == "symbol" || name == "expiry" || name == "auction_type") {
        return v1::COLUMN_TYPE_DICTIONARY;
      }
      return name == "json_value" ? v1::COLUMN_TYPE_JSON : v1::COLUMN_TYPE_STRING;
  }
}

// What becomes of one field of Update, of a body or of Value.
struct Route {
  std::string_view name;
  // Unspecified for a field that is not a column.
  v1::ColumnType type = v1::COLUMN_TYPE_UNSPECIFIED;
  // The same for all fields of this name.
  size_t slot = 0;
  const EnumDescriptor* words = nullptr;
  // For a body.
  v1::Kind kind = v1::KIND_UNSPECIFIED;
  std::vector<Route> members;
};

// Routes by field number. They come from the descriptors, so a new field needs no change here.
class Layout {
 public:
  static const Layout& Get() {
    static const absl::NoDestructor<Layout> layout;
    return *layout;
  }

  const std::vector<Route>& update() const { return update_; }
  const std::vector<Route>& value() const { return value_; }
  size_t slots() const { return slots_.size(); }

 private:
  std::vector<Route> RoutesOf(const Descriptor& message) {
    std::vector<Route> routes;
    for (int i = 0; i < message.field_count(); ++i) {
      const FieldDescriptor& field = *message.field(i);
      routes.resize(std::max<size_t>(routes.size(), field.number() + 1));
      if (field.message_type() != nullptr || field.name() == "topic") continue;
      routes[field.number()] = {
          .name = field.name(),
          .type = TypeOf(field),
          .slot = slots_.try_emplace({field.name(), TypeOf(field)}, slots_.size()).first->second,
          .words = field.enum_type(),
      };
    }
    return routes;
  }

  std::vector<Route> UpdateRoutes() {
    std::vector<Route> routes = RoutesOf(*v1::Update::descriptor());
    const auto& bodies = *v1::Update::descriptor()->FindOneofByName("body");
    for (int i = 0; i < bodies.field_count(); ++i) {
      const FieldDescriptor& body = *bodies.field(i);
      if (body.message_type() == nullptr) continue;
      Route& route = routes[body.number()];
      route.members = RoutesOf(*body.message_type());
      CHECK(v1::Kind_Parse(absl::StrCat("KIND_", absl::AsciiStrToUpper(body.name())), &route.kind));
    }
    return routes;
  }

  absl::flat_hash_map<std::pair<std::string_view, v1::ColumnType>, size_t> slots_;
  std::vector<Route> update_ = UpdateRoutes();
  std::vector<Route> value_ = RoutesOf(*v1::Value::descriptor());
};

const Route* FindColumn(const std::vector<Route>& routes, uint64_t number) {
  const bool found = number < routes.size() && routes[number].type != v1::COLUMN_TYPE_UNSPECIFIED;
  return found ? &routes[number] : nullptr;
}

// The rows of one topic. A row is staged, and counts only once the caller has seen that it fits.
class Table {
 public:
  explicit Table(std::string_view topic)
      : topic_(topic), fixed_bytes_(kTableHeaderBytes + topic.size()) {}

  // Returns an upper bound on the bytes that the row adds to the output.
  size_t Stage(std::string_view update) {
    if (!ReadUpdate(update)) {
      Set(layout_.update()[v1::Update::kDecodeErrorFieldNumber], {.bytes = kMalformed});
    }
    // Protobuf leaves out a zero or an empty string, which in these fields is a value.
    for (const int number : {v1::Update::kSymbolFieldNumber, v1::Update::kPartitionFieldNumber,
                             v1::Update::kOffsetFieldNumber, v1::Update::kKafkaTimeNsFieldNumber}) {
      const Route& route = layout_.update()[number];
      if (!ColumnOf(route).EndsAt(rows_)) Set(route, {});
    }
    const size_t before = std::exchange(bytes_, fixed_bytes_ + (bits_per_row_ * (rows_ + 1) / 8));
    return bytes_ - before;
  }

  void Commit() {
    ++rows_;
    kind_ = staged_kind_;
  }

  void WriteTo(v1::SubscribeResponse& response) const {
    if (rows_ == 0) return;
    v1::Columns& columns = *response.add_columns();
    columns.set_topic(topic_);
    columns.set_rows(static_cast<int32_t>(rows_));
    columns.set_kind(kind_);
    for (const ColumnBuilder& column : columns_) {
      if (column.HasValueBefore(rows_)) column.Write(rows_, *columns.add_columns());
    }
  }

  std::string_view topic() const { return topic_; }

 private:
  bool ReadUpdate(std::string_view update) {
    const std::vector<Route>& routes = layout_.update();
    WireReader reader(update);
    for (WireField field; reader.Next(field);) {
      if (const Route* route = FindColumn(routes, field.number)) {
        Set(*route, field);
      } else if (field.number == v1::Update::kFieldsFieldNumber) {
        if (!ReadOpenField(field.bytes)) return false;
      } else if (field.number < routes.size() && !routes[field.number].members.empty()) {
        if (!ReadBody(routes[field.number], field.bytes)) return false;
      }
    }
    return reader.rest().empty();
  }

  bool ReadBody(const Route& body, std::string_view bytes) {
    staged_kind_ = body.kind;
    WireReader reader(bytes);
    for (WireField field; reader.Next(field);) {
      if (const Route* route = FindColumn(body.members, field.number)) Set(*route, field);
    }
    return reader.rest().empty();
  }

  bool ReadOpenField(std::string_view map_entry) {
    if (staged_kind_ == v1::KIND_UNSPECIFIED) staged_kind_ = v1::KIND_FIELDS;
    std::string_view key;
    std::string_view value;
    WireReader entry(map_entry);
    for (WireField field; entry.Next(field);) (field.number == 1 ? key : value) = field.bytes;

    WireReader reader(value);
    for (WireField field; reader.Next(field);) {
      const Route* route = FindColumn(layout_.value(), field.number);
      if (route == nullptr) continue;
      ColumnBuilder*& column = open_[{key, route->type}];
      if (column == nullptr) column = &AddColumn(key, route->type, /*open_field=*/true);
      fixed_bytes_ += column->Set(rows_, field.bits, field.bytes);
    }
    return entry.rest().empty() && reader.rest().empty();
  }

  void Set(const Route& route, const WireField& field) {
    const std::string_view bytes =
        route.words == nullptr ? field.bytes : Word(*route.words, static_cast<int>(field.bits));
    fixed_bytes_ += ColumnOf(route).Set(rows_, field.bits, bytes);
  }

  // A newer member of the group may relay a number that has no name here.
  std::string_view Word(const EnumDescriptor& words, int number) {
    if (const auto* word = words.FindValueByNumber(number)) return word->name();
    return unnamed_words_.emplace_back(absl::StrCat(number));
  }

  ColumnBuilder& ColumnOf(const Route& route) {
    ColumnBuilder*& column = typed_[route.slot];
    if (column == nullptr) column = &AddColumn(route.name, route.type, /*open_field=*/false);
    return *column;
  }

  ColumnBuilder& AddColumn(std::string_view name, v1::ColumnType type, bool open_field) {
    ColumnBuilder& column = columns_.emplace_back(name, type, open_field);
    fixed_bytes_ += column.HeaderBytes();
    bits_per_row_ += column.BitsPerRow();
    return column;
  }

  const Layout& layout_ = Layout::Get();
  std::string_view topic_;
  uint32_t rows_ = 0;
  v1::Kind kind_ = v1::KIND_UNSPECIFIED;
  v1::Kind staged_kind_ = v1::KIND_UNSPECIFIED;
  size_t fixed_bytes_;
  size_t bits_per_row_ = 0;
  size_t bytes_ = 0;
  std::deque<ColumnBuilder> columns_;
  std::vector<ColumnBuilder*> typed_ = std::vector<ColumnBuilder*>(layout_.slots());
  absl::flat_hash_map<std::pair<std::string_view, v1::ColumnType>, ColumnBuilder*> open_;
  std::deque<std::string> unnamed_words_;
};

std::string_view TopicOf(std::string_view update) {
  WireReader reader(update);
  for (WireField field; reader.Next(field);) {
    if (field.number == v1::Update::kTopicFieldNumber) return field.bytes;
  }
  return {};
}

// Removes the first element. If it is malformed, that is all of `updates`, and it is returned as an
// update that is malformed too, so that the client hears of it.
std::string_view TakeUpdate(std::string_view& updates) {
  WireReader reader(updates);
  WireField element;
  if (!reader.Next(element)) return std::exchange(updates, {});
  updates = reader.rest();
  return element.bytes;
}

}  // namespace

size_t AppendColumns(std::string_view updates, size_t max_bytes, std::string& out, bool in_order) {
  std::deque<Table> tables;
  absl::flat_hash_map<std::string_view, Table*> by_topic;
  Table* table = nullptr;
  size_t bytes = 0;
  size_t taken = 0;
  for (std::string_view rest = updates; !rest.empty();) {
    const std::string_view update = TakeUpdate(rest);
    const std::string_view topic = TopicOf(update);
    if (table == nullptr || table->topic() != topic) {
      Table*& entry = by_topic[topic];
      if (entry == nullptr || in_order) entry = &tables.emplace_back(topic);
      table = entry;
    }
    bytes += table->Stage(update);
    if (bytes > max_bytes && taken > 0) break;
    table->Commit();
    taken = updates.size() - rest.size();
  }

  v1::SubscribeResponse response;
  for (const Table& each : tables) each.WriteTo(response);
  CHECK(response.AppendToString(&out));
  return taken;
}

}  // namespace tickgate::dispatch
