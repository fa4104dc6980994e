#include "base/http_get.h"

#include <curl/curl.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "absl/strings/str_cat.h"

namespace tickgate {
namespace {

// Empty if the URL has no such part, or is none.
std::string PartOf(const std::string& url, CURLUPart part) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), part, &text, 0) != CURLUE_OK) {
    return "";
  }
  return std::unique_ptr<char, void (*)(void*)>(text, curl_free).get();
}

bool IsLoopback(const std::string& url) {
  const std::string host = PartOf(url, CURLUPART_HOST);
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

// The library's own default is a path on the machine that built it.
const char* SystemAuthorities() {
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "/etc/ssl/ca-bundle.pem";
}

struct Transfer {
  const HttpRequest& request;
  HttpResponse response;
};

size_t OnBytes(char* bytes, size_t /*size*/, size_t count, void* opaque) {
  auto& [request, response] = *static_cast<Transfer*>(opaque);
  if (response.body.size() + count > request.max_bytes) return CURL_WRITEFUNC_ERROR;
  response.body.append(bytes, count);
  return count;
}

int OnProgress(void* opaque, curl_off_t /*expected*/, curl_off_t /*received*/,
               curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  const std::atomic<bool>* cancelled = static_cast<Transfer*>(opaque)->request.cancelled;
  return cancelled != nullptr && *cancelled ? 1 : 0;
}

}  // namespace

absl::StatusOr<HttpResponse> HttpGet(const HttpRequest& request) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owned(curl_easy_init(), curl_easy_cleanup);
  CURL* const curl = owned.get();
  if (curl == nullptr) return absl::InternalError("libcurl cannot start");
  const auto set = [curl](CURLoption option, const std::string& value) {
    if (!value.empty()) curl_easy_setopt(curl, option, value.c_str());
  };
  Transfer transfer{request};
  std::array<char, CURL_ERROR_SIZE> error{};
  set(CURLOPT_URL, request.url);
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_NOPROXY, IsLoopback(request.url) ? "*" : "");
  set(CURLOPT_CAINFO, request.ca.empty() ? SystemAuthorities() : request.ca);
  set(CURLOPT_SSLCERT, request.cert);
  set(CURLOPT_SSLKEY, request.key);
  set(CURLOPT_USERNAME, request.user);
  set(CURLOPT_PASSWORD, request.password);
  set(CURLOPT_XOAUTH2_BEARER, request.token);
  if (!request.token.empty()) curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, absl::ToInt64Milliseconds(request.timeout));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, OnProgress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_WRITE_ERROR) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the answer has over ", request.max_bytes, " bytes"));
  }
  if (code != CURLE_OK) {
    return absl::UnavailableError(error[0] != '\0' ? error.data() : curl_easy_strerror(code));
  }
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  transfer.response.status = static_cast<int>(status);
  return std::move(transfer.response);
}

absl::Status CheckUrl(const std::string& url) {
  const std::string scheme = PartOf(url, CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") {
    return absl::InvalidArgumentError("expected a URL that starts with https:// or http://");
  }
  if (!PartOf(url, CURLUPART_USER).empty() || !PartOf(url, CURLUPART_PASSWORD).empty()) {
    return absl::InvalidArgumentError("expected a URL without a user or password, as it is logged");
  }
  return absl::OkStatus();
}

bool IsPrivateUrl(const std::string& url) {
  return PartOf(url, CURLUPART_SCHEME) == "https" || IsLoopback(url);
}

}  // namespace tickgate
