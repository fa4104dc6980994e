#include "market/spellings.h"

#include <bit>

#include "absl/strings/ascii.h"

namespace tickgate::market {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr auto kTypedFields = std::to_array<TypedField>({
    {"ts_event", {"timestamp", "time", "ts"}, Unit::kTime, {1, 1, 1, 1}},
    {"ts_recv", {}, Unit::kTime, {2, 2, 2, 2}},
    {"price", {}, Unit::kPrice, {3, 0, 0, 3}},
    {"size", {}, Unit::kQuantity, {4, 0, 0, 4}},
    {"side", {"aggressor_side"}, Unit::kSide, {5, 0, 0, 0}},
    {"bid_px", {"bid_price", "bid", "bid_px_00"}, Unit::kPrice, {6, 0, 0, 6}},
    {"ask_px", {"ask_price", "ask", "ask_px_00"}, Unit::kPrice, {7, 0, 0, 7}},
    {"bid_sz", {"bid_size", "bid_sz_00"}, Unit::kQuantity, {8, 0, 0, 8}},
    {"ask_sz", {"ask_size", "ask_sz_00"}, Unit::kQuantity, {9, 0, 0, 9}},
    {"open", {}, Unit::kPrice, {0, 3, 0, 0}},
    {"high", {}, Unit::kPrice, {0, 4, 0, 0}},
    {"low", {}, Unit::kPrice, {0, 5, 0, 0}},
    {"close", {}, Unit::kPrice, {0, 6, 0, 0}},
    {"volume", {}, Unit::kQuantity, {0, 7, 0, 14}},
    {"side", {"imb_side"}, Unit::kSide, {0, 0, 3, 0}},
    {"total_imbalance_qty", {"imbalance"}, Unit::kQuantity, {0, 0, 4, 0}},
    {"paired_qty", {"paired_shares"}, Unit::kQuantity, {0, 0, 5, 0}},
    {"ref_price", {}, Unit::kPrice, {0, 0, 6, 0}},
    {"near_price", {"cont_book_clr_price"}, Unit::kPrice, {0, 0, 7, 0}},
    {"far_price", {"auct_interest_clr_price"}, Unit::kPrice, {0, 0, 8, 0}},
    {"auction_type", {"cross_type"}, Unit::kText, {0, 0, 9, 0}},
    {"chain", {}, Unit::kChain, {0, 0, 0, kChainSlot}},
    {"expiry", {"expiration_date"}, Unit::kExpiry, {0, 0, 0, kExpirySlot}},
    {"strike", {}, Unit::kPrice, {0, 0, 0, kStrikeSlot}},
    {"put_or_call", {"option_type"}, Unit::kPutOrCall, {0, 0, 0, kPutOrCallSlot}},
    {"open_interest", {}, Unit::kQuantity, {0, 0, 0, 15}},
    {"iv", {"implied_volatility"}, Unit::kNumber, {0, 0, 0, 16}},
    {"delta", {}, Unit::kNumber, {0, 0, 0, 17}},
    {"gamma", {}, Unit::kNumber, {0, 0, 0, 18}},
    {"theta", {}, Unit::kNumber, {0, 0, 0, 19}},
    {"vega", {}, Unit::kNumber, {0, 0, 0, 20}},
    {"rho", {}, Unit::kNumber, {0, 0, 0, 21}},
});

constexpr size_t kMostBuiltInNames = 64;

Plain PlainForm(Unit unit, const TopicSettings& settings) {
  if (unit == Unit::kPrice) return settings.price_scale == 1 ? Plain::kNumber : Plain::kNever;
  if (unit == Unit::kQuantity || unit == Unit::kNumber) return Plain::kNumber;
  if (unit == Unit::kTime) return Plain::kTime;
  return unit == Unit::kSide ? Plain::kSide : Plain::kNever;
}

}  // namespace

std::span<const TypedField> TypedFields() { return kTypedFields; }

Slot FindSlot(Kind kind, std::string_view field) {
  for (const TypedField& typed : kTypedFields) {
    if (typed.NumberIn(kind) != kNoSlot && absl::EqualsIgnoreCase(typed.name, field)) {
      return typed.NumberIn(kind);
    }
  }
  return kNoSlot;
}

Spellings::Spellings(const TopicSettings& settings)
    : entries_(std::bit_ceil(4 * (kMostBuiltInNames + settings.spellings.size()))),
      names_(entries_.size()),
      mask_(entries_.size() - 1) {
  const Kind kind = settings.kind;
  Add("symbol", {kSymbolSlot, Plain::kSymbol});
  if (kind == Kind::kFields) return;

  for (const TypedField& typed : kTypedFields) units_[typed.NumberIn(kind)] = typed.unit;
  const auto add = [&](std::string_view name, Slot slot, uint16_t rank) {
    if (slot != kNoSlot) Add(name, {slot, PlainForm(units_[slot], settings), rank});
  };

  // A topic's own spellings come first, so that they can give a built-in name another meaning.
  uint16_t rank = 0;
  for (const auto& [name, field] : settings.spellings) {
    if (!absl::EqualsIgnoreCase(name, field)) add(name, FindSlot(kind, field), ++rank);
  }
  for (const TypedField& typed : kTypedFields) {
    add(typed.name, typed.NumberIn(kind), 0);
    for (const std::string_view other : typed.others) add(other, typed.NumberIn(kind), ++rank);
  }
  Add("rtype", {kRtypeSlot});
  Add("hd", {kHeaderSlot});
  if (kind == Kind::kTbbo || kind == Kind::kOption) Add("levels", {kLevelsSlot});
}

void Spellings::Add(std::string_view name, Meaning meaning) {
  if (name.empty()) return;
  std::string lower = absl::AsciiStrToLower(name);
  uint64_t head = 0;
  std::memcpy(&head, lower.data(), std::min(lower.size(), sizeof(head)));
  size_t at = Hash(head, lower.size());
  for (; entries_[at].size != 0; at = (at + 1) & mask_) {
    if (names_[at] == lower) return;
  }
  entries_[at] = {.head = head, .size = static_cast<uint32_t>(lower.size()), .meaning = meaning};
  names_[at] = std::move(lower);
}

}  // namespace tickgate::market
