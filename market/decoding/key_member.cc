#include "market/decoding/key_member.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "market/decoding/problems.h"
#include "market/input.h"

namespace tickgate::market {

absl::StatusOr<const Member*> FindKeyMember(std::span<const Member> members,
                                            std::string_view name) {
  const auto refuse = [name](std::string_view problem) {
    return absl::InvalidArgumentError(absl::StrCat("member ", Excerpt(name), ": ", problem));
  };
  const bool as_written =
      name.size() == 1 ||
      (name != "symbol" && std::ranges::count(members, name, &Member::name) > 0);
  const Member* found = nullptr;
  for (const Member& member : members) {
    if (as_written ? member.name != name : !absl::EqualsIgnoreCase(member.name, name)) continue;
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
  return found;
}

}  // namespace tickgate::market
