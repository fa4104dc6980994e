// How a client reaches gateways, and how patient it is.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate::client {

// The paths are of PEM files, which are read again for each connection.
struct Tls {
  std::string ca;    // If empty, the system's authorities are trusted.
  std::string cert;  // With `key`, for mutual TLS.
  std::string key;
  std::string server_name;  // To expect in the gateway's certificate, if not the name dialled.
};

// Its functions run on the thread that is calling the client or reading a stream.
struct Options {
  // HOST:PORT, or several with commas, all of the same Kafka. If empty: $TICKGATE_GATEWAY, or else
  // localhost:50051.
  std::string gateways;
  // A fixed bearer token. Set at most one of these three. With none: $TICKGATE_TOKEN_FILE, or else
  // $TICKGATE_TOKEN.
  std::optional<std::string> token;
  // A file that holds the token, and is read again for each attempt at a call.
  std::string token_file;
  // Is asked for each attempt at a call, so it should cache, and must bound its own waits.
  std::function<absl::StatusOr<std::string>()> token_function;
  std::optional<Tls> tls;
  // What operators see, unless a request has a client_name.
  std::string name = "c++";
  // How long a call looks for a gateway. Each is tried at least once.
  absl::Duration timeout = absl::Seconds(10);
  // A link that brings nothing for so long is dead. At least 2 s, as heartbeats are 1 s apart.
  absl::Duration silence = absl::Seconds(6);
  // How long an open stream keeps trying.
  absl::Duration reconnect_for = absl::InfiniteDuration();
  // How long a stream or snapshot whose token has expired waits for token_file or token_function
  // to give one that is accepted.
  absl::Duration renew_for = absl::Seconds(30);
  // Is told why a stream is about to try again. If unset, each new reason is logged.
  std::function<void(const absl::Status&)> on_reconnect;
  // Is asked before each read, and ten times a second while waiting. Once it returns true, calls
  // and streams end as Cancelled.
  std::function<bool()> stop;
};

}  // namespace tickgate::client
