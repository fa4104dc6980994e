#include "gateway/ops/status_view.h"

#include <string>
#include <string_view>

#include "absl/strings/strip.h"
#include "base/values.h"

namespace tickgate::gateway {
namespace {

bool IsLoopback(std::string_view host) {
  return Address{.host = std::string(absl::StripPrefix(host, "::ffff:"))}.IsLoopback();
}

// The Host header matters because any web site can point a name of its own at 127.0.0.1.
bool IsLocal(const HttpRequest& request) {
  std::string_view host = request.host;
  const char end = absl::ConsumePrefix(&host, "[") ? ']' : ':';
  host = host.substr(0, host.find(end));
  return !request.forwarded && IsLoopback(request.peer_ip) && IsLoopback(host);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Principal>> IdentifyViewer(const AccessOptions& access,
                                                                const Authenticator& authenticator,
                                                                const HttpRequest& request) {
  const bool controlled = !access.tokens.empty() || !access.tls_client_ca.empty();
  const bool anonymous =
      controlled ? request.authorization.empty() : !access.insecure && !IsLocal(request);
  if (anonymous) return std::shared_ptr<const Principal>();
  return authenticator.Authenticate({.authorization = request.authorization});
}

void RedactForAnonymous(v1::GetStatusResponse& status) {
  status.clear_streams();
  status.clear_group();
  for (v1::TopicStatus& topic : *status.mutable_topics()) topic.clear_examples();
  if (!status.history().problem().empty()) {
    status.mutable_history()->set_problem("an operator can see why");
  }
}

}  // namespace tickgate::gateway
