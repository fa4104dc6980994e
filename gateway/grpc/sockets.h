// TCP sockets that never block.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "absl/status/statusor.h"

namespace tickgate::gateway {

struct SocketAddress {
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  int port() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
};

class Socket {
 public:
  // Either wildcard address stands for both, where the host has IPv6. A port that is taken is an
  // error, and is never shared.
  static absl::StatusOr<Socket> Listen(const sockaddr* address, socklen_t size);

  Socket(Socket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Socket() {
    if (fd_ >= 0) close(fd_);
  }

  // NotFound if no connection waits. The connection fails once it has been unable to send for
  // `patience_ms`, unless that is zero.
  absl::StatusOr<Socket> Accept(SocketAddress& peer, int patience_ms) const;
  SocketAddress local() const;
  int fd() const { return fd_; }

 private:
  explicit Socket(int fd) : fd_(fd) {}
  void Set(int level, int option, int value) const;

  int fd_;
};

}  // namespace tickgate::gateway
