// Who sees how much of the status over HTTP.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "gateway/access/authenticator.h"
#include "gateway/config/options.h"
#include "gateway/ops/http_listener.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// The principal behind a request, or null for an anonymous one. Fails on a token that is not known.
//
// A gateway without access control relies on loopback, which a proxy or a hostile web site can
// reach over HTTP. So it trusts only what was addressed to loopback, unless it was told to be
// insecure.
absl::StatusOr<std::shared_ptr<const Principal>> IdentifyViewer(const AccessOptions& access,
                                                                const Authenticator& authenticator,
                                                                const HttpRequest& request);

// Leaves an anonymous viewer what /metrics tells anyone: figures and topics, but no symbol, and no
// name or address of a client, member or group.
void RedactForAnonymous(v1::GetStatusResponse& status);

}  // namespace tickgate::gateway
