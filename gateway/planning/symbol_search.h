// Finding symbols, in this gateway's partitions and in those of the other members.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "gateway/access/principal.h"
#include "gateway/planning/backend.h"
#include "tickgate/internal/v1/relay.pb.h"

namespace tickgate::gateway {

inline constexpr int kMaxPageSize = 10'000;
inline constexpr size_t kMaxSymbolsWithSuggestions = 20;

struct FoundSymbol : dispatch::SymbolSummary {
  std::string remark;  // Why its records make no row, if that was asked.
};
using FoundSymbols = std::map<std::string, FoundSymbol, std::less<>>;

// A query for the symbols with this prefix that the principal may see.
internal::v1::FindSymbolsRequest Visible(const Principal& principal, const std::string& prefix);

// Searches these partitions, whatever those of the query. Calls `then` once, on any thread.
void FindSymbols(const Backend& backend, const dispatch::Partitions& partitions,
                 const internal::v1::FindSymbolsRequest& query,
                 std::function<void(absl::StatusOr<FoundSymbols>)> then);

// For another member. Unavailable unless this gateway has restored every partition asked for.
absl::StatusOr<internal::v1::FindSymbolsResponse> FindOwnSymbols(
    const Backend& backend, const Principal& principal,
    const internal::v1::FindSymbolsRequest& request);

void AppendInfos(const FoundSymbols& found,
                 google::protobuf::RepeatedPtrField<v1::SymbolInfo>& out);

}  // namespace tickgate::gateway
