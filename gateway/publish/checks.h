// What a Publish request must pass before any of it is written.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "gateway/access/principal.h"
#include "gateway/config/options.h"
#include "gateway/ingest/topology.h"
#include "market/encoder.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// PermissionDenied if the principal may publish nowhere, before the bytes are looked at.
absl::StatusOr<v1::PublishRequest> ReadPublishRequest(std::string_view bytes,
                                                      const Options& options,
                                                      const Principal& principal);

// The served topic of this name, which may be short, if both the gateway and the principal may
// publish to it. A refusal says nothing of other topics.
absl::StatusOr<const market::Schema*> FindPublishTopic(std::string_view name,
                                                       const Topology& topology,
                                                       const Options& options,
                                                       const Principal& principal);

// What a record counts for against the limits: its bytes, its header and its bookkeeping.
int64_t PublishedBytes(const v1::PublishRecord& record, const Principal& principal);

// Names the first record that the principal may not write, that Kafka's client would not take, or
// that a gateway would count as bad if it had the Kafka time `wall_ns`.
absl::Status CheckRecords(const v1::PublishRequest& request, const market::Schema& schema,
                          const Options& options, const Principal& principal, int64_t wall_ns);

}  // namespace tickgate::gateway
