#include "market/spellings.h"

#include <bit>
#include <map>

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
  if (unit == Unit::kTime) {
    const bool nanos =
        settings.time_unit == TimeUnit::kBySize || settings.time_unit == TimeUnit::kNanos;
    return nanos ? Plain::kTime : Plain::kNever;
  }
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
    : entries_(std::bit_ceil(4 * (kMostBuiltInNames + 2 * settings.spellings.size()))),
      names_(entries_.size()),
      mask_(entries_.size() - 1) {
  const Kind kind = settings.kind;
  Add("symbol", {kSymbolSlot, Plain::kSymbol});
  if (kind == Kind::kFields) return;

  for (const TypedField& typed : kTypedFields) units_[typed.NumberIn(kind)] = typed.unit;
  const auto add = [&](std::string_view name, Slot slot, uint16_t rank, bool any_case = true) {
    if (slot != kNoSlot) Add(name, {slot, PlainForm(units_[slot], settings), rank}, any_case);
  };

  // A topic's own spellings come first, so that they can give a built-in name another meaning. One
  // that is written as the topic has it beats one in another case.
  uint16_t rank = 0;
  std::map<std::string, int> cases;
  for (const auto& [name, field] : settings.spellings) ++cases[absl::AsciiStrToLower(name)];
  for (const bool any_case : {false, true}) {
    for (const auto& [name, field] : settings.spellings) {
      if (absl::EqualsIgnoreCase(name, field)) continue;
      if (any_case && (name.size() == 1 || cases[absl::AsciiStrToLower(name)] > 1)) continue;
      add(name, FindSlot(kind, field), ++rank, any_case);
    }
  }
  for (const TypedField& typed : kTypedFields) {
    add(typed.name, typed.NumberIn(kind), 0);
    for (const std::string_view other : typed.others) add(other, typed.NumberIn(kind), ++rank);
  }
  Add("rtype", {kRtypeSlot});
  Add("hd", {kHeaderSlot});
  if (kind == Kind::kTbbo || kind == Kind::kOption) Add("levels", {kLevelsSlot});
}

// Find takes the first entry that fits, and entries of one name lie in the order of their adding.
void Spellings::Add(std::string_view name, Meaning meaning, bool any_case) {
  if (name.empty()) return;
  uint64_t head = 0;
  std::memcpy(&head, name.data(), std::min(name.size(), sizeof(head)));
  size_t at = Hash(head, name.size());
  while (entries_[at].size != 0) at = (at + 1) & mask_;
  entries_[at] = {.head = head, .size = static_cast<uint32_t>(name.size()), .meaning = meaning};
  names_[at] = {std::string(name), any_case};
}

}  // namespace tickgate::market
