#pragma once

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "market/decoding/members.h"

namespace tickgate::market {

// The member of this name, if it can be a key. A name of one letter matches only as it is written.
// A longer one matches in any case, though as written is preferred unless it is "symbol". NotFound
// if it has no value.
absl::StatusOr<const Member*> FindKeyMember(std::span<const Member> members, std::string_view name);

}  // namespace tickgate::market
