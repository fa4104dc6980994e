#include "gateway/access/grpc_credentials.h"

#include <utility>

#include "gateway/access/certificates.h"
#include "grpc/grpc_security_constants.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_context.h"

namespace tickgate::gateway {
namespace {

namespace tls = grpc::experimental;

constexpr unsigned kReloadSeconds = 1;

// Any of the paths may be empty, but not all.
absl::StatusOr<std::shared_ptr<tls::CertificateProviderInterface>> Watch(const std::string& ca,
                                                                         const std::string& cert,
                                                                         const std::string& key) {
  if (cert.empty() != key.empty()) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together");
  }
  absl::Status status = cert.empty() ? absl::OkStatus() : ReadIdentity(cert, key).status();
  if (!ca.empty()) status.Update(CheckAuthority(ca));
  if (!status.ok()) return status;
  return std::make_shared<tls::FileWatcherCertificateProvider>(key, cert, ca, kReloadSeconds);
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ListenerCredentials(
    const AccessOptions& options) {
  if (options.tls_cert.empty()) return grpc::InsecureServerCredentials();
  const auto provider = Watch(options.tls_client_ca, options.tls_cert, options.tls_key);
  if (!provider.ok()) return provider.status();
  tls::TlsServerCredentialsOptions server(*provider);
  server.watch_identity_key_cert_pairs();
  if (!options.tls_client_ca.empty()) {
    server.watch_root_certs();
    server.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(server);
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ClientCredentials(
    const ClientTls& files) {
  tls::TlsChannelCredentialsOptions channel;
  if (!files.ca.empty() || !files.cert.empty() || !files.key.empty()) {
    const auto provider = Watch(files.ca, files.cert, files.key);
    if (!provider.ok()) return provider.status();
    channel.set_certificate_provider(*provider);
  }
  if (!files.ca.empty()) channel.watch_root_certs();
  if (!files.cert.empty()) channel.watch_identity_key_cert_pairs();
  return tls::TlsCredentials(channel);
}

absl::StatusOr<PeerCredentials> CredentialsForPeers(const AccessOptions& options) {
  PeerCredentials peer{.channel = grpc::InsecureChannelCredentials()};
  if (!options.tls_cert.empty()) {
    ClientTls client{.ca = options.peer_ca.empty() ? options.tls_client_ca : options.peer_ca};
    if (!options.tls_client_ca.empty()) {
      client.cert = options.tls_cert;
      client.key = options.tls_key;
    }
    auto channel = ClientCredentials(client);
    if (!channel.ok()) return channel.status();
    peer.channel = *std::move(channel);
  }
  if (!options.peer_token_file.empty()) {
    absl::StatusOr<std::string> header = AuthorizationFromFile(options.peer_token_file);
    if (!header.ok()) return header.status();
    peer.authorization = *std::move(header);
  }
  return peer;
}

Credentials CredentialsOf(const grpc::ServerContextBase& context) {
  Credentials credentials;
  const auto& metadata = context.client_metadata();
  if (const auto header = metadata.find("authorization"); header != metadata.end()) {
    credentials.authorization.assign(header->second.data(), header->second.size());
  }
  // The listener asks for a certificate only where it also verifies it.
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr) return credentials;
  for (const char* property :
       {GRPC_X509_CN_PROPERTY_NAME, GRPC_PEER_DNS_PROPERTY_NAME, GRPC_PEER_URI_PROPERTY_NAME}) {
    const std::vector<grpc::string_ref> names = peer->FindPropertyValues(property);
    if (!names.empty() && !names[0].empty()) {
      credentials.certificate_name.assign(names[0].data(), names[0].size());
      break;
    }
  }
  return credentials;
}

}  // namespace tickgate::gateway
