#include "state/bookmark.h"

#include <cstdint>

#include "state/bytes.h"

namespace tickgate::state {
namespace {

constexpr uint8_t kVersion = 1;

}  // namespace

std::string EncodeBookmark(const Bookmark& bookmark) {
  std::string out;
  AppendInt(out, kVersion);
  AppendText(out, bookmark.topic);
  AppendText(out, bookmark.topic_id);
  AppendInt(out, absl::ToUnixNanos(bookmark.current_at));
  for (const kafka::Position& position : bookmark.positions) {
    AppendInt(out, position.next_offset);
    AppendInt(out, position.epoch);
  }
  return out;
}

std::optional<Bookmark> DecodeBookmark(std::string_view bytes) {
  FieldReader in(bytes);
  if (in.Int<uint8_t>() != kVersion) return std::nullopt;
  Bookmark bookmark{.topic = std::string(in.Text()),
                    .topic_id = std::string(in.Text()),
                    .current_at = absl::FromUnixNanos(in.Int<int64_t>())};
  while (!in.rest().empty()) {
    bookmark.positions.push_back({.next_offset = in.Int<int64_t>(), .epoch = in.Int<int32_t>()});
  }
  if (!in.ok()) return std::nullopt;
  return bookmark;
}

}  // namespace tickgate::state
