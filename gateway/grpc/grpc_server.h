#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gateway/access/authenticator.h"
#include "gateway/calls/calls.h"
#include "gateway/planning/backend.h"
#include "gateway/publish/publisher.h"

namespace tickgate::gateway {

// The MarketData and Relay services, with health and reflection. Thread-safe.
class GrpcServer {
 public:
  // All of it outlives the server.
  struct Parts {
    const Backend& backend;
    const Authenticator& authenticator;
    Calls& calls;
    Publisher& publisher;
    AuditLog& audit;
    std::function<v1::GetStatusResponse()> status;
    int pollers = 1;  // Threads that read from clients.
  };

  // It starts as not serving. Fails, in one line, if the port is taken.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(Parts parts);
  // After Calls::CloseAll and Publisher::Stop.
  virtual ~GrpcServer() = default;

  virtual int port() const = 0;
  virtual void SetServing(bool serving) = 0;
};

}  // namespace tickgate::gateway
