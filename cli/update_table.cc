#include "cli/update_table.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "cli/json.h"
#include "google/protobuf/descriptor.h"

namespace tickgate::cli {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

enum class Style : uint8_t { kPrice, kQuantity, kRatio, kWord };

struct FieldColumn {
  std::string_view field;
  std::string_view title;
  Style style;
};

// A body has the columns whose fields it has.
constexpr auto kColumns = std::to_array<FieldColumn>({
    {"price", "PRICE", Style::kPrice},
    {"size", "SIZE", Style::kQuantity},
    {"side", "SIDE", Style::kWord},
    {"bid_px", "BID", Style::kPrice},
    {"ask_px", "ASK", Style::kPrice},
    {"bid_sz", "BID_SZ", Style::kQuantity},
    {"ask_sz", "ASK_SZ", Style::kQuantity},
    {"open", "OPEN", Style::kPrice},
    {"high", "HIGH", Style::kPrice},
    {"low", "LOW", Style::kPrice},
    {"close", "CLOSE", Style::kPrice},
    {"volume", "VOLUME", Style::kQuantity},
    {"total_imbalance_qty", "IMBALANCE", Style::kQuantity},
    {"paired_qty", "PAIRED", Style::kQuantity},
    {"ref_price", "REFERENCE", Style::kPrice},
    {"near_price", "NEAR", Style::kPrice},
    {"far_price", "FAR", Style::kPrice},
    {"auction_type", "AUCTION", Style::kWord},
    {"iv", "IV", Style::kRatio},
    {"delta", "DELTA", Style::kRatio},
    {"gamma", "GAMMA", Style::kRatio},
});

const FieldDescriptor* FieldOf(const Descriptor* body, const FieldColumn& column) {
  // Options have too many fields for one line, and sizes are the ones least missed.
  const bool is_size = column.field == "size" || column.field.ends_with("_sz");
  if (body == nullptr || (body == v1::Option::descriptor() && is_size)) return nullptr;
  return body->FindFieldByName(column.field);
}

const Message* BodyOf(const v1::Update& update) {
  if (update.has_tbbo()) return &update.tbbo();
  if (update.has_bar()) return &update.bar();
  if (update.has_imbalance()) return &update.imbalance();
  return update.has_option() ? &update.option() : nullptr;
}

std::string Cell(const Message& body, const FieldDescriptor& field, Style style) {
  const auto& reflection = *body.GetReflection();
  if (!reflection.HasField(body, &field)) return "";
  if (field.enum_type() != nullptr) {
    const std::string_view name = reflection.GetEnum(body, &field)->name();
    return absl::AsciiStrToLower(name.substr(name.rfind('_') + 1));
  }
  if (style == Style::kWord) return reflection.GetString(body, &field);
  const double value = reflection.GetDouble(body, &field);
  if (style == Style::kRatio) return absl::StrFormat("%.4f", value);
  // A price is padded to cents, and never rounded.
  std::string exact = FieldAsJson(body, field);
  const std::string cents = absl::StrFormat("%.2f", value);
  return style == Style::kPrice && cents.starts_with(exact) ? cents : exact;
}

std::string AsJson(const v1::Value& value) {
  std::string text;
  AppendJsonLine(value, text);
  text.pop_back();
  return text;
}

const FieldColumn* MainColumn(std::string_view field) {
  const auto column = std::ranges::find(kColumns, field, &FieldColumn::field);
  return column == kColumns.end() ? nullptr : &*column;
}

Table::Column Heading(const FieldColumn& column) {
  const bool number = column.style != Style::kWord;
  const size_t width = column.style == Style::kQuantity ? 6 : 7;
  return {.title = std::string(column.title), .right = number, .width = number ? width : 0};
}

Table::Column SelectedHeading(const std::string& name, absl::TimeZone zone) {
  if (const FieldColumn* column = MainColumn(name)) return Heading(*column);
  const std::string title = absl::AsciiStrToUpper(name);
  if (name == "ts_event" || name == "ts_recv") return {.title = TimeTitle(title, zone)};
  return {.title = title, .right = true, .width = 7};
}

// A typed field, or else a member of `fields`, or else one of the update's own numbers.
std::string SelectedCell(const v1::Update& update, const std::string& name, absl::TimeZone zone) {
  const Message* body = BodyOf(update);
  const FieldDescriptor* field =
      body == nullptr ? nullptr : body->GetDescriptor()->FindFieldByName(name);
  if (field == nullptr) {
    if (const auto member = update.fields().find(name); member != update.fields().end()) {
      const v1::Value& value = member->second;
      return value.has_string_value() ? value.string_value() : AsJson(value);
    }
    const bool own = name == "partition" || name == "offset" || name == "skipped";
    return own ? FieldAsJson(update, *v1::Update::descriptor()->FindFieldByName(name)) : "";
  }
  if (field->type() == FieldDescriptor::TYPE_INT64) {
    const auto& reflection = *body->GetReflection();
    if (!reflection.HasField(*body, field)) return "";
    return FormatMoment(reflection.GetInt64(*body, field), zone);
  }
  if (const FieldColumn* column = MainColumn(name)) return Cell(*body, *field, column->style);
  if (field->type() != FieldDescriptor::TYPE_DOUBLE) return Cell(*body, *field, Style::kWord);
  const bool greek = name == "theta" || name == "vega" || name == "rho";
  return Cell(*body, *field, greek ? Style::kRatio : Style::kQuantity);
}

std::string OpenFields(const v1::Update& update) {
  std::map<std::string, std::string> sorted;
  for (const auto& [name, value] : update.fields()) sorted[name] = AsJson(value);
  return absl::StrJoin(sorted, " ", absl::PairFormatter("="));
}

}  // namespace

std::string TimeTitle(std::string_view title, absl::TimeZone zone) {
  const std::string name = zone.name();
  const bool unnamed = name.starts_with('/') || name == "localtime";
  return absl::StrCat(title, " (", unnamed ? "local" : name, ")");
}

std::string FormatMoment(int64_t time_ns, absl::TimeZone zone) {
  const absl::Time time = absl::FromUnixNanos(time_ns);
  const bool today = absl::ToCivilDay(time, zone) == absl::ToCivilDay(absl::Now(), zone);
  return absl::FormatTime(today ? "%H:%M:%E3S" : "%Y-%m-%d %H:%M:%E3S", time, zone);
}

void NoteNotice(const v1::Notice& notice) {
  const std::string kind =
      absl::AsciiStrToLower(absl::StripPrefix(v1::NoticeKind_Name(notice.kind()), "NOTICE_KIND_"));
  const bool says_its_kind = notice.message().starts_with(kind.substr(0, kind.find('_')));
  Note(says_its_kind ? notice.message() : absl::StrCat(kind, ": ", notice.message()));
}

UpdateTable::UpdateTable(bool mixed_topics, absl::TimeZone zone, std::vector<std::string> selected)
    : mixed_topics_(mixed_topics),
      zone_(zone),
      selects_(!selected.empty()),
      selected_(std::move(selected)) {
  std::erase_if(selected_, [](const std::string& name) {
    return name == "symbol" || name == "contract" || name == "kafka_time_ns";
  });
}

std::string UpdateTable::Render(std::span<const v1::Update* const> updates) {
  if (updates.empty()) return "";
  const auto typed =
      std::ranges::find_if(updates, [](const v1::Update* update) { return BodyOf(*update); });
  const Descriptor* body =
      mixed_topics_ || typed == updates.end() ? body_ : BodyOf(**typed)->GetDescriptor();
  const bool fresh = !table_ || body != body_;
  Table& table = fresh ? StartTable(body) : *table_;
  for (const v1::Update* update : updates) table.AddRow(Cells(*update));
  std::string titled = fresh ? table.Render() : "";
  std::string rows = table.TakeRows();
  return fresh ? titled : rows;
}

Table& UpdateTable::StartTable(const Descriptor* body) {
  body_ = body;
  std::vector<Table::Column> columns = {{.title = TimeTitle("TIME", zone_)}};
  if (mixed_topics_) columns.push_back({.title = "TOPIC", .width = 16});
  columns.push_back({.title = body == v1::Option::descriptor() ? "CONTRACT" : "SYMBOL"});
  for (const std::string& name : selected_) columns.push_back(SelectedHeading(name, zone_));
  for (const FieldColumn& column : kColumns) {
    if (!selects_ && FieldOf(body, column) != nullptr) columns.push_back(Heading(column));
  }
  columns.push_back({.title = body == nullptr && !selects_ ? "FIELDS" : ""});
  return table_.emplace(std::move(columns));
}

std::vector<std::string> UpdateTable::Cells(const v1::Update& update) const {
  std::vector<std::string> cells = {FormatMoment(update.kafka_time_ns(), zone_)};
  if (mixed_topics_) cells.emplace_back(absl::StripPrefix(update.topic(), "market_data."));
  cells.push_back(update.contract().empty() ? update.symbol() : update.contract());
  for (const std::string& name : selected_) cells.push_back(SelectedCell(update, name, zone_));
  std::vector<std::string> rest;
  if (!selects_) rest = AddMainCells(update, cells);
  if (update.deleted()) rest.emplace_back("(deleted)");
  if (update.left_view()) rest.emplace_back("(left the view)");
  if (!update.decode_error().empty()) rest.push_back(absl::StrCat("(", update.decode_error(), ")"));
  if (update.has_raw()) rest.push_back(update.raw());
  if (!selects_ && BodyOf(update) == nullptr && !update.fields().empty()) {
    rest.push_back(OpenFields(update));
  }
  cells.push_back(absl::StrJoin(rest, " "));
  return cells;
}

std::vector<std::string> UpdateTable::AddMainCells(const v1::Update& update,
                                                   std::vector<std::string>& cells) const {
  const Message* body = BodyOf(update);
  const Descriptor* type = body == nullptr ? nullptr : body->GetDescriptor();
  std::vector<std::string> rest;
  for (const FieldColumn& column : kColumns) {
    const FieldDescriptor* field = FieldOf(type, column);
    std::string cell = field == nullptr ? "" : Cell(*body, *field, column.style);
    if (FieldOf(body_, column) != nullptr) {
      cells.push_back(std::move(cell));
    } else if (!cell.empty()) {
      rest.push_back(absl::StrCat(column.field, "=", cell));
    }
  }
  return rest;
}

}  // namespace tickgate::cli
