#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "market/decoding/members.h"
#include "market/occ.h"
#include "market/topic.h"

namespace tickgate::market {

// The contract that an option record's members name, or describe by its parts. `root` is the key.
std::optional<Contract> FindContract(const TopicSettings& settings, std::string_view root,
                                     std::span<Member> members);

}  // namespace tickgate::market
