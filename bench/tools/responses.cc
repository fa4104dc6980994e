#include "bench/tools/responses.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "bench/tools/control.h"
#include "bench/tools/wire.h"

namespace tickgate::bench {
namespace {

void ReadNotice(std::string_view bytes, Audience& audience, StreamState& state) {
  v1::Notice notice;
  if (!notice.ParseFromString(bytes)) Die("bad notice");
  if (notice.kind() == v1::NOTICE_KIND_SUBSCRIBED) state.subscribed = true;
  if (notice.kind() == v1::NOTICE_KIND_CAUGHT_UP) state.live = true;
  if (notice.kind() == v1::NOTICE_KIND_BEHIND) {
    state.live = false;
    audience.CountBehind();
  }
}

// Dies unless the column has a value in each row.
template <typename T>
T ValueAt(const v1::Column* column, int row) {
  T value = 0;
  if (column == nullptr || column->data().size() < (row + 1) * sizeof value) {
    Die("a column of the stamp is missing or short");
  }
  std::memcpy(&value, column->data().data() + (row * sizeof value), sizeof value);
  return value;
}

void ReadColumns(std::string_view bytes, size_t client, int64_t now_ns, Audience& audience) {
  v1::Columns table;
  if (!table.ParseFromString(bytes)) Die("bad columns");
  const auto find = [&table](std::string_view name) -> const v1::Column* {
    const auto column = std::ranges::find(table.columns(), name, &v1::Column::name);
    return column == table.columns().end() ? nullptr : &*column;
  };
  const v1::Column* partitions = find("partition");
  const v1::Column* times = find("ts_event");
  const v1::Column* sequences = find("sequence");
  for (int row = 0; row < table.rows(); ++row) {
    const Stamp stamp{ValueAt<int64_t>(times, row), ValueAt<int64_t>(sequences, row)};
    audience.Receive(client, ValueAt<int32_t>(partitions, row), stamp, now_ns);
  }
}

}  // namespace

void ReadResponse(std::string_view response, size_t client, bool raw, int64_t now_ns,
                  Audience& audience, StreamState& state, v1::Cursor* cursor) {
  bool has_updates = false;
  int64_t phase = v1::PHASE_UNSPECIFIED;
  for (Fields fields(response); fields.Next();) {
    if (fields.number() == v1::SubscribeResponse::kUpdatesFieldNumber) {
      const std::optional<ScannedUpdate> update = ScanUpdate(fields.bytes(), raw);
      if (!update) Die(absl::StrCat("client ", client, ": an update lacks its stamp"));
      audience.Receive(client, update->partition, update->stamp, now_ns);
      has_updates = true;
    } else if (fields.number() == v1::SubscribeResponse::kColumnsFieldNumber) {
      ReadColumns(fields.bytes(), client, now_ns, audience);
      has_updates = true;
    } else if (fields.number() == v1::SubscribeResponse::kPhaseFieldNumber) {
      phase = fields.integer();
    } else if (fields.number() == v1::SubscribeResponse::kNoticesFieldNumber) {
      ReadNotice(fields.bytes(), audience, state);
    } else if (fields.number() == v1::SubscribeResponse::kCursorFieldNumber && cursor != nullptr) {
      if (!cursor->MergeFromString(fields.bytes())) Die("bad cursor");
    }
  }
  if (has_updates && phase == v1::PHASE_LIVE) state.live = true;
}

}  // namespace tickgate::bench
