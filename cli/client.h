// The client library as the commands use it: set up by flags, and with errors that name flags.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/command.h"
#include "client/gateways.h"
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

// A call tries each gateway once. Errors are lines for people, with gRPC's codes.
class Client {
 public:
  // Returns whether to go on.
  template <typename Response>
  using Handler = absl::FunctionRef<bool(const Response&)>;

  // `options` has what no flag sets. Its `stop` is StopRequested unless it has another.
  static absl::StatusOr<std::unique_ptr<Client>> Create(const ClientFlags& flags,
                                                        client::Options options = {});
  explicit Client(std::shared_ptr<client::Gateways> gateways) : gateways_(std::move(gateways)) {}

  // Neither resumes. Both are OK if the handler or a stop ended the call.
  absl::Status Subscribe(const v1::SubscribeRequest& request,
                         Handler<v1::SubscribeResponse> handler);
  absl::Status GetSnapshot(const v1::GetSnapshotRequest& request,
                           Handler<v1::GetSnapshotResponse> handler);

  absl::StatusOr<v1::ListSymbolsResponse> ListSymbols(const v1::ListSymbolsRequest& request);
  absl::StatusOr<v1::GetStatusResponse> GetStatus();

  const std::shared_ptr<client::Gateways>& gateways() const { return gateways_; }
  // A status of the library, with the flag that is its remedy. A stop becomes OK.
  absl::Status Explain(const absl::Status& status) const;

 private:
  std::shared_ptr<client::Gateways> gateways_;
};

}  // namespace tickgate::cli
