// The commands' connection to a gateway. Only client.cc includes gRPC.
#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/command.h"
#include "gateway/access/grpc_credentials.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli {

struct ClientFlags {
  std::string gateways = "127.0.0.1:50051";
  bool tls = false;
  gateway::ClientTls tls_files;
  std::string token;
  std::string token_file;
  absl::Duration timeout = absl::Seconds(10);
  bool json = false;
};

void AddClientFlags(CLI::App& command, ClientFlags* flags);

// A call that finds a gateway unavailable tries each of the others once, unless it has already
// handed on a response. Errors are lines for people, with gRPC's codes. One thread uses it.
class Client {
 public:
  // Returns whether to go on.
  template <typename Response>
  using Handler = absl::FunctionRef<bool(const Response&)>;

  // Connects at the first call.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const ClientFlags& flags);
  virtual ~Client() = default;

  // Both are OK if the handler or StopRequested() ended the call, and Unavailable if nothing comes
  // for the time-out, which is at least 8 s for the first response of a gateway that has taken the
  // call. The time that the handler takes does not count.
  virtual absl::Status Subscribe(const v1::SubscribeRequest& request,
                                 Handler<v1::SubscribeResponse> handler) = 0;
  virtual absl::Status GetSnapshot(const v1::GetSnapshotRequest& request,
                                   Handler<v1::GetSnapshotResponse> handler) = 0;

  virtual absl::StatusOr<v1::ListSymbolsResponse> ListSymbols(
      const v1::ListSymbolsRequest& request) = 0;
  virtual absl::StatusOr<v1::GetStatusResponse> GetStatus() = 0;

  // Whether any gateway has ever answered, if only to say that it is not ready.
  virtual bool reached() const = 0;
};

}  // namespace tickgate::cli
