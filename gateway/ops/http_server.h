#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gateway/access/authenticator.h"
#include "gateway/config/options.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// Serves /metrics, /healthz, /readyz and the status page, on threads of its own.
class HttpServer {
 public:
  // All are thread-safe, and none calls Kafka.
  struct Sources {
    std::function<v1::GetStatusResponse()> status;
    std::function<absl::Status()> readiness;
    // Is told of a viewer's token that was refused. It may be null.
    std::function<void(const std::string& peer, const absl::Status&)> on_refused;
  };

  // `authenticator` outlives the server. Fails, in one line, if the port is taken.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Options& options,
                                                           const Authenticator& authenticator,
                                                           Sources sources);
  // Returns within a second or two, whatever clients do.
  virtual ~HttpServer() = default;

  // As bound: "host:port".
  virtual std::string address() const = 0;
};

}  // namespace tickgate::gateway
