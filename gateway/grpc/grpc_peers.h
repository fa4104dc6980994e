#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "gateway/config/options.h"
#include "gateway/group/peers.h"

namespace tickgate::gateway {

// Fails if the credentials that members show each other cannot be read.
absl::StatusOr<std::unique_ptr<Peers>> CreateGrpcPeers(const AccessOptions& access);

}  // namespace tickgate::gateway
