#include "gateway/ops/http_listener.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 128
#include <httplib.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/values.h"

namespace tickgate::gateway {
namespace {

constexpr size_t kThreads = 8;
constexpr size_t kMaxWaitingConnections = 128;
constexpr int64_t kRequestNs = 2 * kSecond;    // To send a whole request.
constexpr int64_t kResponseNs = 10 * kSecond;  // To have read the answer too.
constexpr int kStopCheckMs = 50;
constexpr int kSilentSeconds = 30;  // That the kernel keeps a connection which has sent nothing.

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

// The library's own stream times each read and write but not their sum, and cannot be interrupted.
class TimedStream final : public httplib::Stream {
 public:
  TimedStream(socket_t socket, const std::atomic<bool>& stopping)
      : socket_(socket), stopping_(stopping) {}

  bool is_readable() const override { return !unread_.empty(); }
  bool wait_readable() const override { return Wait(POLLIN, kRequestNs); }
  bool wait_writable() const override { return Wait(POLLOUT, kResponseNs); }
  ssize_t read(char* to, size_t size) override {
    if (unread_.empty()) {
      const ssize_t got =
          wait_readable() ? recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT) : -1;
      if (got <= 0) return got;
      unread_ = std::string_view(buffer_.data(), got);
    }
    size = unread_.copy(to, size);
    unread_.remove_prefix(size);
    return static_cast<ssize_t>(size);
  }
  ssize_t write(const char* from, size_t size) override {
    for (size_t sent = 0; sent < size;) {
      const ssize_t more =
          wait_writable() ? send(socket_, from + sent, size - sent, MSG_DONTWAIT | MSG_NOSIGNAL)
                          : -1;
      if (more < 0) return more;
      sent += more;
    }
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& ip, int& /*port*/) const override {
    sockaddr_storage storage{};
    auto* peer = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof(storage);
    std::array<char, NI_MAXHOST> text{};
    if (getpeername(socket_, peer, &size) != 0) return;
    getnameinfo(peer, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    ip = text.data();
  }
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }
  time_t duration() const override { return (MonotonicNs() - start_ns_) / kMillisecond; }

 private:
  bool Wait(int16_t event, int64_t limit_ns) const {
    pollfd wanted{.fd = socket_, .events = event};
    while (!stopping_ && MonotonicNs() - start_ns_ < limit_ns) {
      if (poll(&wanted, 1, kStopCheckMs) > 0) return true;
    }
    return false;
  }

  const socket_t socket_;
  const std::atomic<bool>& stopping_;
  const int64_t start_ns_ = MonotonicNs();
  std::array<char, 4096> buffer_{};
  std::string_view unread_;
};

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
    stopping_ = true;
    stop();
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

  bool process_and_close_socket(socket_t socket) override {
    TimedStream stream(socket, stopping_);
    std::string peer_ip;
    int peer_port = 0;
    stream.get_remote_ip_and_port(peer_ip, peer_port);
    bool closed = false;
    process_request(stream, peer_ip, peer_port, "", 0, /*close_connection=*/true, closed, {});
    shutdown(socket, SHUT_RDWR);
    return close(socket) == 0;
  }

  const HttpListener::Handler handler_;
  std::string address_;
  std::thread acceptor_;
  std::atomic<bool> stopping_ = false;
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
