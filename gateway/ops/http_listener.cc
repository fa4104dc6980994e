#include "gateway/ops/http_listener.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 128
#include <httplib.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/values.h"

namespace tickgate::gateway {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kThreads = 8;
constexpr size_t kMaxWaitingConnections = 128;
constexpr int kRequestSeconds = 2;    // To send a whole request.
constexpr int kResponseSeconds = 10;  // To have read the answer too.
constexpr int kSilentSeconds = 30;    // That the kernel keeps a connection which has sent nothing.

constexpr char kContentSecurityPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

// Replaces the library's options, whose SO_REUSEPORT would let two gateways share a port.
void SetListenerOptions(socket_t socket) {
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  // Browsers open connections ahead of need, and these should not each take a thread.
  setsockopt(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, &kSilentSeconds, sizeof(kSilentSeconds));
}

class Listener final : public HttpListener, private httplib::Server {
 public:
  explicit Listener(HttpListener::Handler handler) : handler_(std::move(handler)) {
    new_task_queue = [] {
      return new httplib::ThreadPool(kThreads, kThreads, kMaxWaitingConnections);
    };
    set_socket_options(SetListenerOptions);
    set_tcp_nodelay(true);
    set_payload_max_length(0);
    set_default_headers({{"Content-Security-Policy", kContentSecurityPolicy},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Referrer-Policy", "no-referrer"},
                         {"Cache-Control", "no-store"}});
    // Before routing, so that no request's body is ever stored.
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      Answer(request, response);
      return HandlerResponse::Handled;
    });
  }

  ~Listener() override {
    if (!acceptor_.joinable()) return;
    stop();
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    CutConnectionsDueBy(Clock::time_point::max());
    acceptor_.join();
  }

  absl::Status Listen(const Address& address) {
    errno = 0;
    int port = address.port;
    if (port == 0) {
      port = bind_to_any_port(address.host);
    } else if (!bind_to_port(address.host, port)) {
      port = -1;
    }
    if (port < 0) {
      const bool from_bind = errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES;
      return absl::UnavailableError(from_bind ? std::strerror(errno) : "no such address here");
    }
    const bool ipv6 = absl::StrContains(address.host, ':');
    address_ = absl::StrCat(ipv6 ? "[" : "", address.host, ipv6 ? "]:" : ":", port);
    acceptor_ = std::thread([this] { listen_after_bind(); });
    wait_until_ready();
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }
  void CutOverdueConnections() override { CutConnectionsDueBy(Clock::now()); }

 private:
  void Answer(const httplib::Request& request, httplib::Response& response) const {
    HttpResponse answer{.code = 405, .body = "only GET and HEAD are served\n"};
    if (request.method == "GET" || request.method == "HEAD") {
      answer = handler_({
          .path = request.path,
          .peer_ip = request.remote_addr,
          .host = request.get_header_value("Host"),
          .authorization = request.get_header_value("Authorization"),
          .forwarded = request.has_header("Forwarded") || request.has_header("X-Forwarded-For"),
      });
    }
    if (answer.code == 405) response.set_header("Allow", "GET, HEAD");
    if (answer.code == 401) response.set_header("WWW-Authenticate", "Bearer");
    response.status = answer.code;
    response.set_content(std::move(answer.body), std::string(answer.content_type));
  }

  // The library's version times each read but not their sum, and cannot be interrupted.
  bool process_and_close_socket(socket_t socket) override {
    if (Track(socket)) {
      httplib::detail::SocketStream stream(socket, kRequestSeconds, 0, kResponseSeconds, 0,
                                           kRequestSeconds * 1000, Clock::now());
      std::string peer_ip;
      int peer_port = 0;
      stream.get_remote_ip_and_port(peer_ip, peer_port);
      bool closed = false;
      process_request(stream, peer_ip, peer_port, "", 0, /*close_connection=*/true, closed, {});
      const std::lock_guard lock(mutex_);
      deadlines_.erase(socket);
    }
    shutdown(socket, SHUT_RDWR);
    return close(socket) == 0;
  }

  bool Track(socket_t socket) {
    const std::lock_guard lock(mutex_);
    if (stopping_) return false;
    deadlines_[socket] = Clock::now() + std::chrono::seconds(kResponseSeconds);
    return true;
  }

  void CutConnectionsDueBy(Clock::time_point time) {
    const std::lock_guard lock(mutex_);
    for (const auto& [socket, deadline] : deadlines_) {
      if (deadline <= time) shutdown(socket, SHUT_RDWR);
    }
  }

  const HttpListener::Handler handler_;
  std::string address_;
  std::thread acceptor_;

  std::mutex mutex_;  // Guards the rest.
  bool stopping_ = false;
  std::map<socket_t, Clock::time_point> deadlines_;  // Of the connections being served.
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpListener>> HttpListener::Start(std::string_view address,
                                                                  Handler handler) {
  const absl::StatusOr<Address> parsed = ParseAddress(address);
  if (!parsed.ok()) return At("--http-listen", parsed.status());
  auto listener = std::make_unique<Listener>(std::move(handler));
  if (const absl::Status status = listener->Listen(*parsed); !status.ok()) {
    return absl::UnavailableError(absl::StrCat("cannot serve HTTP on ", address, ": ",
                                               status.message(),
                                               "; choose another with --http-listen"));
  }
  return std::unique_ptr<HttpListener>(std::move(listener));
}

}  // namespace tickgate::gateway
