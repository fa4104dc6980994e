// Finding topics and symbols, in this gateway's partitions and in those of the other members.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gateway/access/principal.h"
#include "gateway/serving/backend.h"
#include "tickgate/internal/v1/relay.pb.h"

namespace tickgate::gateway {

// For another member. Unavailable unless this gateway has restored every partition asked for.
absl::StatusOr<internal::v1::FindSymbolsResponse> FindOwnSymbols(
    const Backend& backend, const Principal& principal,
    const internal::v1::FindSymbolsRequest& request);

// These ask Kafka or the other members, so they block.

absl::StatusOr<v1::ListTopicsResponse> ListTopics(const Backend& backend,
                                                  const Principal& principal);

absl::StatusOr<v1::ListSymbolsResponse> ListSymbols(const Backend& backend,
                                                    const Principal& principal,
                                                    const v1::ListSymbolsRequest& request);

// A notice for each of the symbols that has no row, with near matches that the principal may see.
absl::StatusOr<std::vector<v1::Notice>> UnknownSymbolNotices(
    const Backend& backend, const Principal& principal, const dispatch::Partitions& partitions,
    const std::vector<std::string>& symbols);

}  // namespace tickgate::gateway
