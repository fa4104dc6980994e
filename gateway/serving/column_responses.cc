#include "gateway/serving/column_responses.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "dispatch/wire.h"
#include "gateway/columns/columns.h"

namespace tickgate::gateway {
namespace {

constexpr size_t kResponseBytes = size_t{1} << 20;
constexpr size_t kMinColumnBytes = size_t{64} << 10;

// The tail for a leading part of a response's updates, whose own tail is `whole`.
std::string TailOfPart(std::string_view updates, const std::string& whole) {
  v1::SubscribeResponse part;
  v1::SubscribeResponse tail;
  if (!part.ParseFromString(updates) || !tail.ParseFromString(whole)) return "";
  const v1::Cursor final_cursor = tail.cursor();
  tail.clear_cursor();
  for (const v1::Update& update : part.updates()) {
    const auto last =
        final_cursor.positions().find(absl::StrCat(update.topic(), "/", update.partition()));
    if (last == final_cursor.positions().end()) continue;  // In a snapshot.
    v1::Position& position = (*tail.mutable_cursor()->mutable_positions())[last->first] = {};
    position.set_next_offset(update.offset() + 1);
    if (update.has_leader_epoch()) position.set_leader_epoch(update.leader_epoch());
    position.set_topic_id(last->second.topic_id());
  }
  return tail.SerializeAsString();
}

int64_t CountUpdates(std::string_view updates) {
  int64_t count = 0;
  while (dispatch::wire::ConsumeBytesField(dispatch::wire::kUpdatesField, updates)) ++count;
  return count;
}

}  // namespace

void AppendAsColumns(dispatch::Response response, dispatch::Budget& budget,
                     std::deque<dispatch::Response>& out) {
  if (response.chunks.empty()) {
    out.push_back(std::move(response));
    return;
  }
  std::string joined;
  for (const dispatch::ChunkRef& chunk : response.chunks) joined += chunk->contents().bytes;
  const size_t max_bytes =
      kResponseBytes - std::min(response.tail.size() + 1'024, kResponseBytes - kMinColumnBytes);
  for (std::string_view rest = joined; !rest.empty();) {
    dispatch::Chunk::Contents contents;
    const std::string_view part = rest.substr(0, AppendColumns(rest, max_bytes, contents.bytes));
    rest.remove_prefix(part.size());
    contents.updates = CountUpdates(part);
    contents.polled_ns = response.chunks[0]->contents().polled_ns;
    out.push_back({.chunks = {std::make_shared<dispatch::Chunk>(std::move(contents), budget)},
                   .tail = rest.empty() ? response.tail : TailOfPart(part, response.tail),
                   .phase = response.phase});
  }
}

}  // namespace tickgate::gateway
