// TLS for the gRPC listener and for calls between members.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gateway/access/authenticator.h"
#include "gateway/config/options.h"

namespace grpc {
class ChannelCredentials;
class ServerContextBase;
class ServerCredentials;
}  // namespace grpc

namespace tickgate::gateway {

// Refuses to listen beyond loopback without TLS and authentication, unless told to be insecure.
absl::Status CheckExposure(const Options& options);

// Certificates are reloaded when their files change. Fails on a file that is missing or bad.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ListenerCredentials(
    const AccessOptions& options);

struct PeerCredentials {
  std::shared_ptr<grpc::ChannelCredentials> channel;
  std::string authorization;  // The header's value, or empty.
};
absl::StatusOr<PeerCredentials> CredentialsForPeers(const AccessOptions& options);

Credentials CredentialsOf(const grpc::ServerContextBase& context);

}  // namespace tickgate::gateway
