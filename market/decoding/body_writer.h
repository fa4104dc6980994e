// From a payload's members to an update's typed body.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/wire.h"
#include "market/decoding/claims.h"
#include "market/decoding/members.h"
#include "market/decoding/plain_writer.h"
#include "market/decoding/problems.h"
#include "market/decoding/values.h"
#include "market/input.h"
#include "market/spellings.h"

namespace tickgate::market {

// Serves one record. Marks as taken each member whose value it has carried over, which leaves the
// others, unreadable ones among them, for `fields`.
class BodyWriter {
 public:
  // A body takes no more than this, besides text that it copies from the payload.
  static constexpr size_t kMaxBytes = 512;

  BodyWriter(const TopicSettings& settings, const Spellings& spellings, const Input& input,
             std::span<Member> members, const PlainWriter& plain, Problems& problems)
      : settings_(settings),
        spellings_(spellings),
        input_(input),
        problems_(problems),
        claims_(members),
        plain_slots_(plain.taken()),
        ts_event_(plain.ts_event()) {}

  // Writes the fields of the body that the PlainWriter has not.
  Wire Write(Wire wire);

  // After Write. Zero if absent.
  int64_t ts_event() const { return ts_event_; }

 private:
  Wire WriteFields(Wire wire);
  Wire WriteField(Wire wire, Slot slot, Member& member);
  Wire WriteContract(Wire wire);
  Parsed<double> ReadPriceFor(Slot slot, const Member& member) const;
  void TakeChain(Member& member);
  void TakeSymbol(Member& member);
  void ReportDisputes();
  bool Given(Slot slot) const { return claims_.Has(slot) || (plain_slots_ >> slot & 1) != 0; }

  // Whether there is a value to write. Reports an unreadable member, and takes any other.
  template <typename T>
  bool Take(Member& member, const Parsed<T>& parsed);

  const TopicSettings& settings_;
  const Spellings& spellings_;
  const Input& input_;
  Problems& problems_;
  Claims claims_;
  std::optional<Contract> contract_;
  uint32_t plain_slots_;
  int64_t ts_event_;
};

}  // namespace tickgate::market
