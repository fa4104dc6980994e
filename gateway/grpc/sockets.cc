#include "gateway/grpc/sockets.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <climits>
#include <cstring>

namespace tickgate::gateway {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

bool IsWildcard(const sockaddr* address) {
  if (address->sa_family == AF_INET) {
    return reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr == INADDR_ANY;
  }
  return address->sa_family == AF_INET6 &&
         IN6_IS_ADDR_UNSPECIFIED(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

// Both families keep it in the same place.
in_port_t PortOf(const void* address) { return static_cast<const sockaddr_in*>(address)->sin_port; }

}  // namespace

int SocketAddress::port() const { return ntohs(PortOf(&storage)); }

absl::StatusOr<Socket> Socket::Listen(const sockaddr* address, socklen_t size) {
  const sockaddr_in6 any6{.sin6_family = AF_INET6, .sin6_port = PortOf(address)};
  const sockaddr_in any4{.sin_family = AF_INET, .sin_port = PortOf(address)};
  if (IsWildcard(address)) {
    const bool has_ipv6 = Socket(socket(AF_INET6, SOCK_STREAM | kFlags, 0)).fd_ >= 0;
    address = has_ipv6 ? reinterpret_cast<const sockaddr*>(&any6)
                       : reinterpret_cast<const sockaddr*>(&any4);
    size = has_ipv6 ? sizeof(any6) : sizeof(any4);
  }
  Socket listener(socket(address->sa_family, SOCK_STREAM | kFlags, 0));
  if (listener.fd_ < 0) return absl::ErrnoToStatus(errno, "socket");
  listener.Set(SOL_SOCKET, SO_REUSEADDR, 1);
  if (address->sa_family == AF_INET6) listener.Set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listener.fd_, address, size) != 0) return absl::ErrnoToStatus(errno, "bind");
  // The kernel lowers the backlog to its own limit.
  if (listen(listener.fd_, INT_MAX) != 0) return absl::ErrnoToStatus(errno, "listen");
  return listener;
}

absl::StatusOr<Socket> Socket::Accept(SocketAddress& peer, int patience_ms) const {
  while (true) {
    peer = {};
    Socket connection(accept4(fd_, peer.get(), &peer.size, kFlags));
    if (connection.fd_ >= 0) {
      connection.Set(IPPROTO_TCP, TCP_NODELAY, 1);
      connection.Set(IPPROTO_TCP, TCP_USER_TIMEOUT, patience_ms);
      return connection;
    }
    if (errno == EAGAIN) return absl::NotFoundError("");
    if (errno != EINTR && errno != ECONNABORTED)
      return absl::UnavailableError(strerrordesc_np(errno));
  }
}

SocketAddress Socket::local() const {
  SocketAddress address;
  getsockname(fd_, address.get(), &address.size);
  return address;
}

void Socket::Set(int level, int option, int value) const {
  setsockopt(fd_, level, option, &value, sizeof(value));
}

}  // namespace tickgate::gateway
