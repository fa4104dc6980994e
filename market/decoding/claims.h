// Which member fills each slot, when a payload may offer several.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "market/decoding/members.h"
#include "market/occ.h"
#include "market/spellings.h"

namespace tickgate::market {

// The best spelling wins, wherever it stands. If it comes twice with different values, the slot is
// disputed and none fills it.
class Claims {
 public:
  // Marks as taken a member that only repeats another.
  explicit Claims(std::span<Member> members) {  // NOLINT(*-member-init): filled_ guards best_.
    uint32_t filled = 0;
    for (Member& member : members) {
      const Slot slot = member.meaning.slot;
      const uint32_t bit = uint32_t{1} << slot;
      if ((filled & bit) == 0 || slot == kNoSlot) {
        filled |= bit;
        best_[slot] = &member;
      } else if (member.meaning.rank < best_[slot]->meaning.rank) {
        best_[slot] = &member;
        disputed_ &= ~bit;
      } else if (member.meaning.rank == best_[slot]->meaning.rank) {
        member.taken = member.SameValue(*best_[slot]);
        if (!member.taken) disputed_ |= bit;
      }
    }
    filled_ = filled;
  }

  // A bit per slot that some member claims, and per slot that is disputed.
  uint32_t claimed() const { return filled_; }
  uint32_t disputed() const { return disputed_; }
  bool Has(Slot slot) const { return (filled_ >> slot & 1) != 0; }

  // The slot is claimed.
  Member& Best(Slot slot) const { return *best_[slot]; }
  // Null if the slot is unclaimed or disputed.
  Member* Winner(Slot slot) const {
    return ((filled_ & ~disputed_) >> slot & 1) != 0 ? best_[slot] : nullptr;
  }

  // The contract that an option payload names: in `chain`, or without one in `symbol`.
  std::optional<Contract> FindContract() const {
    const Member* member = Winner(Has(kChainSlot) ? kChainSlot : kSymbolSlot);
    return member != nullptr ? ParseOcc(member->text) : std::nullopt;
  }

 private:
  std::array<Member*, kSlotCount> best_;
  uint32_t filled_ = 0;
  uint32_t disputed_ = 0;
};

}  // namespace tickgate::market
