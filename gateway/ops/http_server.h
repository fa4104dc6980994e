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
  // Both are thread-safe, and neither calls Kafka.
  struct Sources {
    std::function<v1::GetStatusResponse()> status;
    std::function<absl::Status()> readiness;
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
