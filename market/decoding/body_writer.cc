#include "market/decoding/body_writer.h"

#include <array>
#include <bit>

#include "absl/base/attributes.h"

namespace tickgate::market {
namespace {

void WriteExpiry(Wire& wire, int32_t date) {
  std::array<char, 10> text{};
  for (size_t at = text.size(); at-- > 0;) {
    if (at == 4 || at == 7) {
      text[at] = '-';
    } else {
      text[at] = static_cast<char>('0' + date % 10);
      date /= 10;
    }
  }
  wire.Bytes(kExpirySlot, {text.data(), text.size()});
}

double Strike(const Contract& contract) { return contract.strike_milli / 1000.0; }

}  // namespace

Wire BodyWriter::Write(Wire wire) {
  const Kind kind = settings_.kind;
  if (claims_.disputed() != 0) ReportDisputes();
  if (kind == Kind::kOption) {
    contract_ = ParseOcc(input_.key);
    if (!contract_) contract_ = claims_.FindContract();
    // It may have been put together from members that the PlainWriter has since taken.
    if (!contract_ && input_.contract != nullptr) contract_ = *input_.contract;
  }
  wire = WriteFields(wire);
  if (kind == Kind::kOption) wire = WriteContract(wire);
  if (Member* symbol = claims_.Winner(kSymbolSlot)) TakeSymbol(*symbol);
  return wire;
}

Wire BodyWriter::WriteFields(Wire wire) {
  for (uint32_t left = claims_.claimed() & ~claims_.disputed() & kTypedSlots; left != 0;
       left &= left - 1) {
    const auto slot = static_cast<Slot>(std::countr_zero(left));
    Member& member = claims_.Best(slot);
    if (member.meaning.plain == Plain::kNumber && IsPlainNumber(member)) {
      member.taken = true;
      wire.Double(slot, member.real);
    } else {
      wire = WriteField(wire, slot, member);
    }
  }
  return wire;
}

template <typename T>
bool BodyWriter::Take(Member& member, const Parsed<T>& parsed) {
  member.taken = parsed.problem == nullptr;
  if (!member.taken) problems_.AddMember(member.name, parsed.problem);
  return parsed.value.has_value();
}

ABSL_ATTRIBUTE_NOINLINE Wire BodyWriter::WriteField(Wire wire, Slot slot, Member& member) {
  const auto write_double = [&](const Parsed<double>& number) {
    if (Take(member, number)) wire.Double(slot, *number.value);
  };
  const auto write_enum = [&](const auto& word) {
    if (Take(member, word)) wire.Int(slot, static_cast<int64_t>(*word.value));
  };
  switch (spellings_.unit(slot)) {
    case Unit::kTime:
      if (const auto time = ReadTime(member, settings_, input_.time_ns); Take(member, time)) {
        if (slot == kTsEventSlot) ts_event_ = *time.value;
        wire.Time(slot, *time.value);
      }
      break;
    case Unit::kPrice:
      write_double(ReadPriceFor(slot, member));
      break;
    case Unit::kQuantity:
      write_double(ReadQuantity(member));
      break;
    case Unit::kNumber:
      write_double(ReadNumber(member));
      break;
    case Unit::kSide:
      write_enum(ReadSide(member));
      break;
    case Unit::kPutOrCall:
      write_enum(ReadPutOrCall(member));
      break;
    case Unit::kText:
      if (const auto text = ReadText(member); Take(member, text)) wire.Bytes(slot, *text.value);
      break;
    case Unit::kExpiry:
      if (const auto date = ReadExpiry(member); Take(member, date)) WriteExpiry(wire, *date.value);
      break;
    case Unit::kChain:
      TakeChain(member);
      break;
  }
  return wire;
}

Parsed<double> BodyWriter::ReadPriceFor(Slot slot, const Member& member) const {
  if (slot == kStrikeSlot && contract_) {
    // Feeds differ on whether strikes are scaled like prices. The contract settles it.
    const Parsed<double> as_written = ReadNumber(member);
    if (as_written.value == Strike(*contract_)) return as_written;
  }
  Parsed<double> price =
      ReadPrice(member, {.scale = settings_.price_scale, .databento = claims_.Has(kRtypeSlot)});
  if (slot == kStrikeSlot && contract_ && !price.value && price.problem == nullptr) {
    price.value = Strike(*contract_);
  }
  return price;
}

// Writes `chain`, and whatever of the contract the payload leaves out.
Wire BodyWriter::WriteContract(Wire wire) {
  if (!contract_) {
    if (claims_.Has(kChainSlot)) {
      problems_.Count(Fault::kNoContract);
    } else {
      problems_.AddMember(
          "chain",
          "missing; write the contract's OCC symbol there, or give expiry, strike and put_or_call",
          Fault::kNoContract);
    }
    return wire;
  }
  wire.Bytes(kChainSlot, contract_->symbol());
  if (!Given(kExpirySlot)) WriteExpiry(wire, contract_->expiry);
  if (!Given(kStrikeSlot)) wire.Double(kStrikeSlot, Strike(*contract_));
  if (!Given(kPutOrCallSlot)) {
    const PutOrCall side = contract_->call ? PutOrCall::kCall : PutOrCall::kPut;
    wire.Int(kPutOrCallSlot, static_cast<int64_t>(side));
  }
  return wire;
}

void BodyWriter::TakeChain(Member& member) {
  member.taken = contract_ && member.text == contract_->symbol();
  if (member.taken) return;
  const std::optional<Contract> named = ParseOcc(member.text);
  if (!named) {
    problems_.AddMember(member.name, "not an OCC symbol; write it like SPXW251028C06875000");
  } else if (contract_ && named->padded == contract_->padded) {
    member.taken = true;
  } else {
    problems_.AddMember(member.name, "not the contract in the key; make the two agree",
                        Fault::kKeyMismatch);
  }
}

void BodyWriter::TakeSymbol(Member& member) {
  const std::string_view routed = input_.route.symbol;
  member.taken = member.text == routed;
  if (!member.taken && contract_) {
    const std::optional<Contract> named = ParseOcc(member.text);
    member.taken = named && named->padded == contract_->padded;
  }
  // A signal may be keyed by its own name, and a record with a bad key has been counted for that.
  if (!member.taken && settings_.kind != Kind::kFields && !routed.empty()) {
    problems_.Count(Fault::kKeyMismatch);
  }
}

void BodyWriter::ReportDisputes() {
  for (uint32_t left = claims_.disputed() & kTypedSlots; left != 0; left &= left - 1) {
    problems_.AddMember(claims_.Best(static_cast<Slot>(std::countr_zero(left))).name, kRepeated);
  }
}

}  // namespace tickgate::market
