#include "dispatch/streams/column_responses.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/wire.h"
#include "dispatch/shapes/columns.h"

namespace tickgate::dispatch {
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
  if (const int32_t count = final_cursor.position_count()) {
    tail.mutable_cursor()->set_position_count(count);
  }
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
  WireReader reader(updates);
  for (WireField field; reader.Next(field);) ++count;
  return count;
}

// The one update without its body, as the encoder gives a record that is too large to be typed.
std::string TooLarge(std::string_view element, size_t column_bytes, size_t limit) {
  v1::SubscribeResponse response;
  if (!response.ParseFromString(element) || response.updates().empty()) return "";
  v1::Update& update = *response.mutable_updates(0);
  update.clear_body();
  update.clear_fields();
  update.set_decode_error(absl::StrCat("the payload is too large: ", column_bytes,
                                       " bytes as columns, where the limit is ", limit,
                                       "; split it into smaller records"));
  return response.SerializeAsString();
}

void CountTooLarge(const Response& response, std::string_view element) {
  WireField update;
  WireField topic;  // Which the encoder writes first.
  if (!WireReader(element).Next(update) || !WireReader(update.bytes).Next(topic)) return;
  for (const ChunkRef& chunk : response.chunks) {
    for (const auto& [partition, position] : chunk->contents().positions) {
      if (partition->topic->name() != topic.bytes) continue;
      return partition->topic->rules.OnFaults(market::Bit(market::Fault::kTooLarge));
    }
  }
}

bool IsProductOf(const Chunk::Product& product, const std::vector<ChunkRef>& chunks) {
  return std::ranges::equal(product.run, chunks, [](const auto& made_of, const ChunkRef& chunk) {
    return !made_of.owner_before(chunk) && !chunk.owner_before(made_of);
  });
}

}  // namespace

void AppendAsColumns(Response response, size_t max_update_bytes, Budget& budget,
                     std::deque<Response>& out, bool in_order) {
  if (response.chunks.empty()) return out.push_back(std::move(response));
  const size_t max_bytes =
      kResponseBytes - std::min(response.tail.size() + 1'024, kResponseBytes - kMinColumnBytes);
  const Chunk& first = *response.chunks[0];
  if (const auto made = first.product(); made != nullptr && IsProductOf(*made, response.chunks)) {
    const Chunk::Contents& columns = made->chunk->contents();
    if (columns.bytes.size() <= max_bytes || columns.updates == 1) {
      return out.push_back({{made->chunk}, std::move(response.tail), response.phase});
    }
  }
  std::string joined;
  for (const ChunkRef& chunk : response.chunks) joined += chunk->contents().bytes;
  for (std::string_view rest = joined; !rest.empty();) {
    Chunk::Contents columns{.times = first.contents().times};
    const std::string_view part =
        rest.substr(0, AppendColumns(rest, max_bytes, columns.bytes, in_order));
    rest.remove_prefix(part.size());
    columns.updates = CountUpdates(part);
    if (const size_t size = columns.bytes.size(); size > std::max(max_update_bytes, max_bytes)) {
      std::string().swap(columns.bytes);
      AppendColumns(TooLarge(part, size, max_update_bytes), max_bytes, columns.bytes);
      if (columns.times.polled_ns != 0) CountTooLarge(response, part);
    }
    const ChunkRef chunk = std::make_shared<Chunk>(std::move(columns), budget);
    if (part.size() == joined.size()) {
      first.set_product(std::make_shared<Chunk::Product>(
          Chunk::Product{{response.chunks.begin(), response.chunks.end()}, chunk}));
    }
    out.push_back(
        {{chunk}, rest.empty() ? response.tail : TailOfPart(part, response.tail), response.phase});
  }
}

}  // namespace tickgate::dispatch
