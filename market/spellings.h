// The typed fields and the names that producers give them.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/strings/match.h"
#include "market/topic.h"

namespace tickgate::market {

// How a field's member is read.
enum class Unit : uint8_t {
  kTime,
  kPrice,
  kQuantity,
  kNumber,
  kSide,
  kPutOrCall,
  kText,
  kChain,
  kExpiry,
};

struct TypedField {
  std::string_view name;
  std::array<std::string_view, 3> others;  // An earlier spelling beats a later one.
  Unit unit;
  std::array<uint8_t, 4> numbers;  // In Tbbo, Bar, Imbalance and Option; zero if it has no place.

  uint8_t NumberIn(Kind kind) const {
    return kind == Kind::kFields ? 0 : numbers[static_cast<size_t>(kind) - 1];
  }
};

// The one table of spellings. A test holds docs/payloads.md and the .proto to it.
std::span<const TypedField> TypedFields();

// What a member is for: the number of a typed field in its message, or one of the values below.
using Slot = uint8_t;
inline constexpr Slot kNoSlot = 0;
inline constexpr Slot kTsEventSlot = 1;
inline constexpr Slot kChainSlot = 10;
inline constexpr Slot kExpirySlot = 11;
inline constexpr Slot kStrikeSlot = 12;
inline constexpr Slot kPutOrCallSlot = 13;
inline constexpr Slot kLastTypedSlot = 27;
inline constexpr uint32_t kTypedSlots = (uint32_t{2} << kLastTypedSlot) - 2;  // A bit for each.
inline constexpr Slot kSymbolSlot = 28;
inline constexpr Slot kRtypeSlot = 29;
inline constexpr Slot kHeaderSlot = 30;  // Databento's `hd`.
inline constexpr Slot kLevelsSlot = 31;
inline constexpr size_t kSlotCount = 32;

// The form in which a slot's value needs no second look.
enum class Plain : uint8_t { kNever, kNumber, kTime, kSide, kSymbol };

struct Meaning {
  Slot slot = kNoSlot;
  Plain plain = Plain::kNever;
  uint16_t rank = 0;  // Of two spellings for one slot the lower wins. The main one is zero.
};

// One topic's member names. They match in any letter case, but for the topic's own spellings of one
// letter, which exchanges tell apart by case, and those that it has in two cases.
class Spellings {
 public:
  explicit Spellings(const TopicSettings& settings);

  // Eight bytes must be readable at the start of `name`, however short it is.
  ABSL_ATTRIBUTE_ALWAYS_INLINE const Meaning& Find(std::string_view name) const {
    uint64_t head = 0;
    std::memcpy(&head, name.data(), sizeof(head));
    if (name.size() < sizeof(head)) head &= (uint64_t{1} << (8 * name.size())) - 1;
    for (size_t at = Hash(head, name.size());; at = (at + 1) & mask_) {
      const Entry& entry = entries_[at];
      if (entry.head == head && entry.size == name.size() && name.size() <= sizeof(head)) {
        return entry.meaning;
      }
      if (entry.size == 0) return entry.meaning;  // Which is none.
      if (entry.size == name.size() &&
          (names_[at].text == name ||
           (names_[at].any_case && absl::EqualsIgnoreCase(names_[at].text, name)))) {
        return entry.meaning;
      }
    }
  }

  Unit unit(Slot slot) const { return units_[slot]; }

 private:
  struct Entry {
    uint64_t head = 0;  // The first eight bytes of the name.
    uint32_t size = 0;  // Zero in a free entry.
    Meaning meaning;
  };

  struct Name {
    std::string text;
    bool any_case = false;
  };

  // Blind to the bit that tells upper from lower case.
  size_t Hash(uint64_t head, size_t size) const {
    return (((head | 0x2020'2020'2020'2020) + size) * 0x9E37'79B9'7F4A'7C15 >> 52) & mask_;
  }
  // A name that is there already keeps its meaning.
  void Add(std::string_view name, Meaning meaning, bool any_case = true);

  std::vector<Entry> entries_;  // Open addressing, never more than a quarter full.
  std::vector<Name> names_;     // By entry.
  size_t mask_ = 0;
  std::array<Unit, kSlotCount> units_{};
};

// The slot of a kind's field by its main spelling, or kNoSlot.
Slot FindSlot(Kind kind, std::string_view field);

}  // namespace tickgate::market
