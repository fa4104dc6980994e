// Single calls to gateways: TLS, tokens, failover and the detection of a dead link. Only
// gateways.cc includes gRPC.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/options.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::client {

// One streaming call, for one thread. Destroying it cancels it.
template <typename Response>
class Call {
 public:
  virtual ~Call() = default;

  // Waits for the next response. False at the end, and then status() says why. Only the time spent
  // in here counts as silence.
  virtual bool Read(Response& response) = 0;
  virtual absl::Status status() const = 0;
};

// Each method tries every address once, from the one that last answered, until one is not
// Unavailable. If a token that can be renewed is refused, it tries fresh ones for at most 4 s.
// Thread-safe.
class Gateways {
 public:
  template <typename Response>
  using Opened = absl::StatusOr<std::unique_ptr<Call<Response>>>;

  // Checks the options, and dials nothing.
  static absl::StatusOr<std::shared_ptr<Gateways>> Create(Options options);
  virtual ~Gateways() = default;

  // Both return once the first response has come, for which a gateway gets at least 8 s. They are
  // Unimplemented if that shows that the gateway has ignored a field of the request.
  virtual Opened<v1::SubscribeResponse> Subscribe(const v1::SubscribeRequest& request) = 0;
  virtual Opened<v1::GetSnapshotResponse> GetSnapshot(const v1::GetSnapshotRequest& request) = 0;

  virtual absl::StatusOr<v1::ListTopicsResponse> ListTopics() = 0;
  virtual absl::StatusOr<v1::ListSymbolsResponse> ListSymbols(
      const v1::ListSymbolsRequest& request) = 0;
  virtual absl::StatusOr<v1::GetStatusResponse> GetStatus() = 0;

  virtual const Options& options() const = 0;
  // Whether any gateway has ever answered, if only to say that it is not ready.
  virtual bool reached() const = 0;
  // The addresses to which the token would cross a network unencrypted.
  virtual std::vector<std::string> exposed() const = 0;
};

}  // namespace tickgate::client
