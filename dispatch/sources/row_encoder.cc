#include "dispatch/sources/row_encoder.h"

#include "base/wire.h"
#include "dispatch/shapes/view.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::dispatch {
namespace {

constexpr size_t kRecentBytes = size_t{2} << 20;
constexpr size_t kMaxShared = 4'096;

}  // namespace

std::string_view RowEncoder::Whole(const Pick& pick, Body body) {
  if (recent_.size() > kRecentBytes) {
    recent_.clear();
    extents_.erase(extents_.begin(), extents_.end());  // Unlike clear(), it keeps the table.
  }
  const auto [extent, is_new] = extents_.try_emplace({pick.row->id(), body});
  auto& [start, size] = extent->second;
  if (is_new) {
    start = static_cast<uint32_t>(recent_.size());
    AppendUpdate(body, *pick.partition->topic, pick.row->input(*pick.partition, padded_), encoder_,
                 recent_);
    size = static_cast<uint32_t>(recent_.size() - start);
  }
  return {recent_.data() + start, size};
}

bool RowEncoder::Passes(const Pick& pick, const Shape& shape) {
  return !shape.filters() ||
         shape.view()->Passes(pick.partition->topic->kind(), Whole(pick, Body::kTyped));
}

std::string_view RowEncoder::Encode(const Pick& pick, const Shape& shape, bool left_view) {
  std::string_view element = Whole(pick, left_view ? Body::kTyped : shape.body());
  if (left_view) {
    View::Leave(element, rewritten_);
    element = rewritten_;
  } else if (shape.selects()) {
    shape.view()->Select(pick.partition->topic->kind(), element, rewritten_);
    element = rewritten_;
  }
  WireField update;
  if (pick.skipped == 0 || !WireReader(element).Next(update)) return element;

  const size_t room = update.bytes.size() + (2 * Wire::kMaxFieldBytes);
  if (with_skipped_.size() < room) with_skipped_.resize(room);
  Wire wire(with_skipped_.data());
  static_assert(v1::Update::kSkippedFieldNumber >= 16, "so its tag takes two bytes");
  wire.Header(v1::SubscribeResponse::kUpdatesFieldNumber,
              update.bytes.size() + 2 + Wire::VarintBytes(pick.skipped));
  wire = Wire(wire.at() + update.bytes.copy(wire.at(), update.bytes.size()));
  wire.Int(v1::Update::kSkippedFieldNumber, pick.skipped);
  return {with_skipped_.data(), wire.at()};
}

std::weak_ptr<const Chunk>& RowEncoder::SharedChunk(const Pick& pick, const Shape& shape,
                                                    Purpose purpose) {
  if (shared_.size() >= kMaxShared) shared_.clear();
  return shared_[{pick.row->id(), pick.skipped, shape.id(), purpose}];
}

}  // namespace tickgate::dispatch
