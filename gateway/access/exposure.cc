#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/values.h"
#include "gateway/access/certificates.h"
#include "gateway/access/grpc_credentials.h"

namespace tickgate::gateway {
namespace {

absl::Status CheckListener(std::string_view flag, const std::string& listen,
                           const AccessOptions& access) {
  const absl::StatusOr<Address> address = ParseAddress(listen);
  if (!address.ok()) return At(flag, address.status());
  const bool encrypted = !access.tls_cert.empty();
  const bool authenticated = !access.tokens.empty() || !access.tls_client_ca.empty();
  if (address->IsLoopback() || access.insecure || (encrypted && authenticated)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      flag, " ", listen, " is beyond loopback, which needs ",
      encrypted ? "" : "TLS (--tls-cert and --tls-key)", encrypted || authenticated ? "" : " and ",
      authenticated ? "" : "authentication (--tokens or --tls-client-ca)", ", or else --insecure"));
}

// Members share their access settings, so one that would not admit itself would be refused by all.
absl::Status CheckMembership(const AccessOptions& access) {
  Credentials own;
  if (!access.tls_client_ca.empty()) {
    const absl::StatusOr<Identity> identity = ReadIdentity(access.tls_cert, access.tls_key);
    if (!identity.ok()) return identity.status();
    if (!identity->may_be_client) {
      return absl::FailedPreconditionError(
          absl::StrCat("members show their certificates to one another, so ", access.tls_cert,
                       " needs the extended key usage clientAuth as well"));
    }
    own.certificate_name = identity->name;
  }
  if (!access.peer_token_file.empty()) {
    const absl::StatusOr<std::string> header = AuthorizationFromFile(access.peer_token_file);
    if (!header.ok()) return header.status();
    own.authorization = *header;
  }
  const auto authenticator =
      Authenticator::Create({.tls_client_ca = access.tls_client_ca, .tokens = access.tokens});
  if (!authenticator.ok()) return authenticator.status();
  const auto principal = (*authenticator)->Authenticate(own);
  if (principal.ok() && (*principal)->is_member) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "members of a --group must authenticate to one another: put a token from `tickgate token "
      "--member` in --peer-token-file",
      own.certificate_name.empty()
          ? ""
          : absl::StrCat(", or add the certificate \"", own.certificate_name, "\" as a member")));
}

}  // namespace

absl::Status CheckExposure(const Options& options) {
  absl::Status status = CheckListener("--listen", options.listen, options.access);
  status.Update(CheckListener("--http-listen", options.http_listen, options.access));
  if (status.ok() && !options.group.empty()) status = CheckMembership(options.access);
  return status;
}

absl::StatusOr<std::string> Authorization(std::string_view token) {
  token = absl::StripAsciiWhitespace(token);
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("expected a token alone, as `tickgate token` printed it");
  }
  return absl::StrCat("Bearer ", token);
}

absl::StatusOr<std::string> AuthorizationFromFile(const std::string& path) {
  const absl::StatusOr<std::string> token = ReadSecretFile(path);
  if (!token.ok()) return token.status();
  absl::StatusOr<std::string> header = Authorization(*token);
  return header.ok() ? header : At(path, header.status());
}

}  // namespace tickgate::gateway
