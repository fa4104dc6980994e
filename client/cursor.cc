// The string is "tg1." and compressed JSON in URL-safe base64:
//
//   [{"topic/0": [next_offset, leader_epoch, topic_id]}, as_of_ns, all_topics, start_ns, last]
//
// `last` is `snapshot`, or an object of that and the fields that the first release did not have.
#include "client/cursor.h"

#include <zlib.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/time_util.h"

namespace tickgate::client {
namespace {

using google::protobuf::Value;
using google::protobuf::util::TimeUtil;

constexpr std::string_view kPrefix = "tg1.";
constexpr size_t kMaxJsonBytes = 16 << 20;

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

const char* Json(bool value) { return value ? "true" : "false"; }

std::string PositionsJson(const v1::Cursor& cursor) {
  std::vector<std::string> members;
  for (const auto& [key, position] : cursor.positions()) {
    members.push_back(
        absl::StrCat(Quoted(key), ":[", position.next_offset(), ",",
                     position.has_leader_epoch() ? absl::StrCat(position.leader_epoch()) : "null",
                     ",", Quoted(position.topic_id()), "]"));
  }
  std::ranges::sort(members);
  return absl::StrCat("{", absl::StrJoin(members, ","), "}");
}

std::string LastJson(const v1::SubscribeRequest& request) {
  const v1::Cursor& cursor = request.resume();
  std::string newer;
  const auto add = [&newer](std::string_view name, int64_t value) {
    if (value != 0) absl::StrAppend(&newer, ",", Quoted(name), ":", value);
  };
  if (request.snapshot()) add("depth", request.depth());
  if (HasPlace(cursor)) {
    add("position_count", cursor.position_count());
    add("topics_as_of_ns", cursor.topics_as_of_ns());
  }
  if (newer.empty()) return Json(request.snapshot());
  return absl::StrCat("{\"snapshot\":", Json(request.snapshot()), newer, "}");
}

std::string Deflate(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(text.data()), text.size());
  packed.resize(size);
  return packed;
}

// zlib's checksum reveals damage.
std::optional<std::string> Inflate(std::string_view packed) {
  for (size_t room = 4096; room <= kMaxJsonBytes; room *= 4) {
    std::string text(room, '\0');
    uLongf size = room;
    const int result = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                  reinterpret_cast<const Bytef*>(packed.data()), packed.size());
    if (result == Z_OK) return text.substr(0, size);
    if (result != Z_BUF_ERROR) break;
  }
  return std::nullopt;
}

// Protobuf's parser reads a number as a double, which would round a time in nanoseconds.
std::string QuoteIntegers(std::string_view json) {
  std::string quoted;
  bool in_string = false;
  bool in_integer = false;
  bool escaped = false;
  for (const char c : json) {
    const bool digit = !in_string && (c == '-' || absl::ascii_isdigit(c));
    if (digit != in_integer) quoted += '"';
    in_integer = digit;
    if (c == '"' && !escaped) in_string = !in_string;
    escaped = c == '\\' && !escaped;
    quoted += c;
  }
  return quoted;
}

absl::Status Damaged() { return absl::InvalidArgumentError("the cursor is damaged or cut short"); }

// Takes the items of a cursor's JSON, and remembers whether each had the right type.
class Reader {
 public:
  absl::StatusOr<v1::SubscribeRequest> Read(const Value& state) {
    if (state.list_value().values_size() < 5) return Damaged();
    const auto& items = state.list_value().values();
    v1::SubscribeRequest saved;
    v1::Cursor& cursor = *saved.mutable_resume();
    ok_ = items[0].has_struct_value();
    for (const auto& [key, position] : items[0].struct_value().fields()) {
      ReadPosition(position, (*cursor.mutable_positions())[key]);
    }
    cursor.set_as_of_ns(Integer<int64_t>(items[1]));
    if (!items[2].has_null_value()) cursor.set_all_topics(Bool(items[2]));
    if (!items[3].has_null_value()) {
      *saved.mutable_start_time() = TimeUtil::NanosecondsToTimestamp(Integer<int64_t>(items[3]));
    }
    if (!items[4].has_struct_value()) saved.set_snapshot(Bool(items[4]));
    for (const auto& [name, value] : items[4].struct_value().fields()) {
      // To ignore these would lose or repeat records.
      if (name == "owed" || name == "floors") {
        return absl::InvalidArgumentError(
            "only Python can resume this cursor: its stream was adding a symbol with a snapshot");
      }
      if (name == "snapshot") saved.set_snapshot(Bool(value));
      if (name == "depth") saved.set_depth(Integer<int32_t>(value));
      if (name == "position_count") cursor.set_position_count(Integer<int32_t>(value));
      if (name == "topics_as_of_ns") cursor.set_topics_as_of_ns(Integer<int64_t>(value));
    }
    if (!ok_) return Damaged();
    return saved;
  }

 private:
  void ReadPosition(const Value& value, v1::Position& position) {
    const auto& items = value.list_value().values();
    ok_ &= items.size() == 3 && items[2].has_string_value();
    if (!ok_) return;
    position.set_next_offset(Integer<int64_t>(items[0]));
    if (!items[1].has_null_value()) position.set_leader_epoch(Integer<int32_t>(items[1]));
    position.set_topic_id(items[2].string_value());
  }

  template <typename T>
  T Integer(const Value& value) {
    T number = 0;
    ok_ &= absl::SimpleAtoi(value.string_value(), &number);
    return number;
  }

  bool Bool(const Value& value) {
    ok_ &= value.has_bool_value();
    return value.bool_value();
  }

  bool ok_ = true;
};

absl::StatusOr<v1::SubscribeRequest> Decode(std::string_view base64) {
  std::string packed;
  if (!absl::WebSafeBase64Unescape(base64, &packed)) return Damaged();
  const std::optional<std::string> json = Inflate(packed);
  Value state;
  if (!json || !google::protobuf::util::JsonStringToMessage(QuoteIntegers(*json), &state).ok()) {
    return Damaged();
  }
  return Reader().Read(state);
}

}  // namespace

std::string SaveCursor(const v1::SubscribeRequest& request) {
  const v1::Cursor& cursor = request.resume();
  const std::string start =
      request.has_start_time()
          ? absl::StrCat(TimeUtil::TimestampToNanoseconds(request.start_time()))
          : "null";
  const std::string json =
      absl::StrCat("[", PositionsJson(cursor), ",", cursor.as_of_ns(), ",",
                   cursor.has_all_topics() ? Json(cursor.all_topics()) : "null", ",", start, ",",
                   LastJson(request), "]");
  return absl::StrCat(kPrefix, absl::WebSafeBase64Escape(Deflate(json)));
}

absl::Status LoadCursor(std::string_view text, v1::SubscribeRequest& request) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return absl::OkStatus();
  if (!absl::ConsumePrefix(&text, kPrefix)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a cursor is a string from a stream, which starts with ", Quoted(kPrefix)));
  }
  const absl::StatusOr<v1::SubscribeRequest> saved = Decode(text);
  if (!saved.ok()) return saved.status();
  const bool placed = HasPlace(saved->resume());
  if (!placed && !saved->snapshot() && !saved->has_start_time()) return absl::OkStatus();
  // Beside a place, `snapshot` brings no rows, but has rows leave the view.
  const bool rows_leave = placed && request.snapshot() && !request.where().empty();
  request.set_snapshot(saved->snapshot() || rows_leave);
  request.set_depth(saved->depth());
  request.clear_start_time();
  request.clear_resume();
  if (saved->has_start_time()) *request.mutable_start_time() = saved->start_time();
  if (placed) *request.mutable_resume() = saved->resume();
  return absl::OkStatus();
}

}  // namespace tickgate::client
