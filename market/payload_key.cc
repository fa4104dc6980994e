#include "market/payload_key.h"

#include <optional>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "market/decoding/json_reader.h"
#include "market/decoding/problems.h"
#include "market/input.h"
#include "market/occ.h"
#include "market/spellings.h"

namespace tickgate::market {
namespace {

absl::StatusOr<std::string> TextOf(std::span<const Member> members, std::string_view name) {
  const auto refuse = [name](std::string_view problem) {
    return absl::InvalidArgumentError(absl::StrCat("member ", Excerpt(name), ": ", problem));
  };
  const Member* found = nullptr;
  for (const Member& member : members) {
    if (!absl::EqualsIgnoreCase(member.name, name)) continue;
    if (found != nullptr && found->text != member.text) return refuse(kRepeated);
    found = &member;
  }
  if (found == nullptr) {
    return absl::NotFoundError(absl::StrCat("no key: member ", Excerpt(name), " has no value"));
  }
  if (found->type != Member::Type::kString && found->type != Member::Type::kInteger) {
    return refuse("cannot be a key; write a string");
  }
  if (found->text.size() > kMaxKeyBytes) {
    return refuse(absl::StrCat("too long for a key, which has at most ", kMaxKeyBytes, " bytes"));
  }
  return std::string(found->text);
}

}  // namespace

struct KeyFinder::Scratch {
  absl::StatusOr<std::span<const Member>> Read(std::string_view payload) {
    padded.assign(payload).append(kPayloadPadding, ' ');
    const Members members =
        reader.Read({padded.data(), payload.size()}, spellings, PayloadLimits().max_depth);
    switch (members.error) {
      case Members::Error::kNone:
        return members.list;
      case Members::Error::kNotUtf8:
        return absl::InvalidArgumentError("not JSON: invalid UTF-8 or a broken escape");
      case Members::Error::kTooDeep:
        return absl::InvalidArgumentError(
            absl::StrCat("JSON nested more than ", PayloadLimits().max_depth, " deep"));
      case Members::Error::kNotObject:
        break;
    }
    return absl::InvalidArgumentError("not a JSON object");
  }

  Spellings spellings{TopicSettings()};  // Of open fields, which flatten nothing.
  JsonReader reader;
  std::string padded;
};

KeyFinder::KeyFinder() : scratch_(std::make_unique<Scratch>()) {}
KeyFinder::~KeyFinder() = default;

absl::StatusOr<std::string> KeyFinder::FindMember(std::string_view payload, std::string_view name) {
  return FindKey(Kind::kFields, payload, name);
}

absl::StatusOr<std::string> KeyFinder::FindKey(Kind kind, std::string_view payload,
                                               std::string_view member) {
  const absl::StatusOr<std::span<const Member>> members = scratch_->Read(payload);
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
