#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate {

struct HttpRequest {
  std::string url;  // With http or https.
  // PEM files. Without `ca`, the system's authorities are trusted.
  std::string ca;
  std::string cert;
  std::string key;
  std::string user;  // For basic authentication.
  std::string password;
  std::string token;  // For bearer authentication.
  absl::Duration timeout = absl::Seconds(5);
  size_t max_bytes = size_t{1} << 20;
  const std::atomic<bool>* cancelled = nullptr;  // Ends the call within a second.
};

struct HttpResponse {
  int status = 0;
  std::string body;
};

// Blocks, and follows no redirection. Loopback is reached directly, and other hosts as the usual
// proxy variables say. ResourceExhausted past `max_bytes`; Unavailable if there is no answer. No
// error holds a secret.
absl::StatusOr<HttpResponse> HttpGet(const HttpRequest& request);

// Fails unless it is an http or https URL with no user or password in it.
absl::Status CheckUrl(const std::string& url);
// Whether a secret that is sent there stays private: it has TLS, or is on this host.
bool IsPrivateUrl(const std::string& url);

}  // namespace tickgate
