#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tickgate::gateway {

struct HttpRequest {
  std::string path;
  std::string peer_ip;
  std::string host;           // The header's value.
  std::string authorization;  // Likewise.
  bool forwarded = false;     // A proxy says that it passed the request on.
};

struct HttpResponse {
  int code = 200;
  std::string body;
  std::string_view content_type = "text/plain; charset=utf-8";
};

// Answers GET and HEAD, one request to a connection. Its threads, its queue, and the size and time
// of a request are all bounded.
class HttpListener {
 public:
  // Called on several threads at once.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  static absl::StatusOr<std::unique_ptr<HttpListener>> Start(std::string_view address,
                                                             Handler handler);
  // Cuts open connections, and waits only for handlers that are running.
  virtual ~HttpListener() = default;

  // As bound: "host:port".
  virtual std::string address() const = 0;
};

}  // namespace tickgate::gateway
