#include "bench/tools/responses.h"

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
