#include "cli/client.h"

#include "absl/strings/str_cat.h"
#include "cli/terminal.h"
#include "client/errors.h"
#include "client/token.h"
#include "gateway/config/environment.h"

namespace tickgate::cli {
namespace {

std::string_view Remedy(client::Obstacle obstacle, bool tls) {
  switch (obstacle) {
    case client::Obstacle::kRefused:
      return "is it running? --gateway names another";
    case client::Obstacle::kUnresolved:
      return "check --gateway";
    case client::Obstacle::kNotTls:
      return "leave out the --tls flags";
    case client::Obstacle::kOther:
      break;
  }
  return tls ? "check --tls-ca, the name in its certificate, and whether it needs --tls-cert"
             : "if it uses TLS, pass --tls or --tls-ca";
}

absl::Status SetToken(const ClientFlags& flags, client::Options& options) {
  if (flags.token_file.empty()) {
    options.token = flags.token;
    return flags.token.empty() ? absl::OkStatus() : gateway::Authorization(flags.token).status();
  }
  // Resolved here, since a pipe can be read only once and its errors are not those of --gateway.
  client::Options resolved = {.token_file = flags.token_file};
  absl::Status status = client::ResolveToken(resolved);
  options.token_function = resolved.token_function;
  if (!options.token_function) options.token = resolved.token;
  return status;
}

template <typename Response>
absl::Status Drain(const client::Gateways::Opened<Response>& call,
                   Client::Handler<Response> handler) {
  if (!call.ok()) return call.status();
  for (Response response; (*call)->Read(response);) {
    if (!handler(response)) break;
  }
  return (*call)->status();
}

template <typename Response>
absl::StatusOr<Response> Explained(const Client& client, absl::StatusOr<Response> response) {
  if (response.ok() || absl::IsCancelled(response.status())) return response;
  return client.Explain(response.status());
}

}  // namespace

void AddClientFlags(CLI::App& command, ClientFlags* flags) {
  AddFlag(command, "--json", "", &flags->json, "Print JSON Lines");
  const auto flag = [&command](const char* name, const char* placeholder, auto* target,
                               const char* help) {
    AddFlag(command, name, placeholder, target, help)->group("Connection");
  };
  flag("--gateway", "HOST:PORT,...", &flags->gateways, "The gateway, or several to try in turn");
  flag("--timeout", "DURATION", &flags->timeout, "How long a silence counts as a dead link");
  flag("--token-file", "FILE", &flags->token_file, "Holds the token; or set TICKGATE_TOKEN");
  flag("--tls", "", &flags->tls, "Use TLS, and trust the system's authorities");
  flag("--tls-ca", "FILE", &flags->tls_files.ca, "Use TLS, and trust this authority");
  flag("--tls-cert", "FILE", &flags->tls_files.cert, "A client certificate, for mutual TLS");
  flag("--tls-key", "FILE", &flags->tls_files.key, "Its private key");
  flags->token = gateway::ProcessEnvironment()[std::string(kTokenVariable)];
}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const ClientFlags& flags,
                                                       client::Options options) {
  if (SplitList(flags.gateways).empty()) return UsageError("--gateway is empty");
  if (flags.timeout < absl::Seconds(2)) {
    return UsageError("--timeout must be 2s or more, as heartbeats are a second apart");
  }
  const gateway::ClientTls& files = flags.tls_files;
  if (flags.tls || !files.ca.empty() || !files.cert.empty() || !files.key.empty()) {
    // Unlike the library, this finds a certificate that has expired or does not fit its key.
    const absl::Status checked = gateway::ClientCredentials(files).status();
    if (!checked.ok()) return UsageError(checked.message());
    options.tls = client::Tls{.ca = files.ca, .cert = files.cert, .key = files.key};
  }
  if (absl::Status status = SetToken(flags, options); !status.ok()) {
    return UsageError(status.message());
  }
  options.gateways = flags.gateways;
  options.silence = flags.timeout;
  options.timeout = absl::ZeroDuration();
  if (!options.stop) options.stop = StopRequested;
  // Only an address can still be wrong.
  auto gateways = client::Gateways::Create(std::move(options));
  if (!gateways.ok()) return UsageError(At("--gateway", gateways.status()).message());
  for (const std::string& address : (*gateways)->exposed()) {
    Note(absl::StrCat("tickgate: the token goes to ", address, " unencrypted; --tls protects it"));
  }
  return std::make_unique<Client>(*std::move(gateways));
}

absl::Status Client::Subscribe(const v1::SubscribeRequest& request,
                               Handler<v1::SubscribeResponse> handler) {
  return Explain(Drain(gateways_->Subscribe(request), handler));
}

absl::Status Client::GetSnapshot(const v1::GetSnapshotRequest& request,
                                 Handler<v1::GetSnapshotResponse> handler) {
  return Explain(Drain(gateways_->GetSnapshot(request), handler));
}

absl::StatusOr<v1::ListSymbolsResponse> Client::ListSymbols(const v1::ListSymbolsRequest& request) {
  return Explained(*this, gateways_->ListSymbols(request));
}

absl::StatusOr<v1::GetStatusResponse> Client::GetStatus() {
  return Explained(*this, gateways_->GetStatus());
}

absl::Status Client::Explain(const absl::Status& status) const {
  const client::Options& options = gateways_->options();
  if (absl::IsCancelled(status)) return absl::OkStatus();
  if (absl::IsInvalidArgument(status)) return UsageError(status.message());
  if (absl::IsUnauthenticated(status) && !client::HasToken(options)) {
    return {status.code(), absl::StrCat(status.message(), " (set TICKGATE_TOKEN or --token-file)")};
  }
  if (const auto obstacle = client::ObstacleOf(status)) {
    return {status.code(),
            absl::StrCat(status.message(), "; ", Remedy(*obstacle, options.tls.has_value()))};
  }
  if (const auto name = client::IgnoredBy(status)) {
    return {status.code(),
            absl::StrCat("the gateway is too old for --", *name == "time_order" ? "speed" : *name,
                         ": it did not apply \"", *name, "\"; upgrade it")};
  }
  return status;
}

}  // namespace tickgate::cli
