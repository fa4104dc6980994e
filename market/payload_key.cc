#include "market/payload_key.h"

#include <optional>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "market/decoding/key_member.h"
#include "market/decoding/payload_reader.h"
#include "market/input.h"
#include "market/occ.h"
#include "market/spellings.h"

namespace tickgate::market {
namespace {

absl::StatusOr<std::string> TextOf(std::span<const Member> members, std::string_view name) {
  const absl::StatusOr<const Member*> found = FindKeyMember(members, name);
  if (!found.ok()) return found.status();
  return std::string((*found)->text);
}

}  // namespace

struct KeyFinder::Scratch {
  absl::StatusOr<std::span<const Member>> Read(std::string_view payload, bool unwrap) {
    padded.assign(payload).append(kPayloadPadding, ' ');
    const Members members = reader.Read({padded.data(), payload.size()}, unwrap ? wrapped : plain);
    switch (members.error) {
      case Members::Error::kNone:
        return members.list;
      case Members::Error::kNotUtf8:
        return absl::InvalidArgumentError("not JSON: invalid UTF-8 or a broken escape");
      case Members::Error::kTooDeep:
        return absl::InvalidArgumentError(
            absl::StrCat("JSON nested more than ", PayloadLimits().max_depth, " deep"));
      case Members::Error::kSerializedTwice:
        return absl::InvalidArgumentError("not a JSON object, but a string that holds one");
      default:
        break;
    }
    return absl::InvalidArgumentError("not a JSON object");
  }

  // Of open fields, which flatten nothing.
  const Dialect plain{"", {}, {}};
  const Dialect wrapped{"", {.unwrap = true}, {}};
  PayloadReader reader;
  std::string padded;
};

KeyFinder::KeyFinder() : scratch_(std::make_unique<Scratch>()) {}
KeyFinder::~KeyFinder() = default;

absl::StatusOr<std::string> KeyFinder::FindMember(std::string_view payload, std::string_view name) {
  return FindKey(Kind::kFields, payload, name);
}

absl::StatusOr<std::string> KeyFinder::FindKey(Kind kind, std::string_view payload,
                                               std::string_view member) {
  absl::StatusOr<std::span<const Member>> members = scratch_->Read(payload, /*unwrap=*/false);
  if (members.ok() && absl::IsNotFound(TextOf(*members, member).status())) {
    members = scratch_->Read(payload, /*unwrap=*/true);
  }
  if (!members.ok()) return members.status();
  absl::StatusOr<std::string> key = TextOf(*members, member);
  if (kind != Kind::kOption) return key;
  std::optional<Contract> contract;
  if (absl::EqualsIgnoreCase(member, "symbol")) {
    contract = ParseOcc(TextOf(*members, "chain").value_or(""));
  }
  if (!contract && key.ok()) contract = ParseOcc(*key);
  if (contract) return std::string(contract->root());
  return key;
}

}  // namespace tickgate::market
