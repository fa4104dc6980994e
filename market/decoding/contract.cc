#include "market/decoding/contract.h"

#include "market/decoding/claims.h"
#include "market/decoding/values.h"

namespace tickgate::market {

std::optional<Contract> FindContract(const TopicSettings& settings, std::string_view root,
                                     std::span<Member> members) {
  const Claims claims(members);
  if (auto named = claims.FindContract(); named || claims.Has(kChainSlot)) return named;
  const Member* expiry = claims.Winner(kExpirySlot);
  const Member* strike = claims.Winner(kStrikeSlot);
  const Member* side = claims.Winner(kPutOrCallSlot);
  if (expiry == nullptr || strike == nullptr || side == nullptr) return std::nullopt;
  const std::optional<int32_t> date = ReadExpiry(*expiry).value;
  const std::optional<PutOrCall> right = ReadPutOrCall(*side).value;
  const std::optional<double> price =
      ReadPrice(*strike, {settings.price_scale, claims.Has(kRtypeSlot)}).value;
  if (!date || !right || !price) return std::nullopt;
  return MakeContract(root, *date, right == PutOrCall::kCall, *price);
}

}  // namespace tickgate::market
