// TLS for the gRPC listener and for calls between members.
#pragma once

#include <memory>
#include <string>
#include <string_view>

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
// Also refuses a member of a group that has no way to authenticate to the others.
absl::Status CheckExposure(const Options& options);

// Certificates are reloaded when their files change. Fails on a file that is missing or bad.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ListenerCredentials(
    const AccessOptions& options);

// A client's side of TLS. With no authority it trusts the system's; the certificate is optional.
struct ClientTls {
  std::string ca;
  std::string cert;
  std::string key;
};
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ClientCredentials(const ClientTls& files);

// The value of the authorization header for a token. An error never quotes the token.
absl::StatusOr<std::string> Authorization(std::string_view token);
absl::StatusOr<std::string> AuthorizationFromFile(const std::string& path);

struct PeerCredentials {
  std::shared_ptr<grpc::ChannelCredentials> channel;
  std::string authorization;  // The header's value, or empty.
};
absl::StatusOr<PeerCredentials> CredentialsForPeers(const AccessOptions& options);

Credentials CredentialsOf(const grpc::ServerContextBase& context);

}  // namespace tickgate::gateway
