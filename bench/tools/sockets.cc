#include "bench/tools/sockets.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "bench/tools/control.h"

namespace tickgate::bench {

Socket::Socket(int port) : descriptor_(socket(AF_INET, SOCK_STREAM, 0)) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  if (descriptor_ < 0 || setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    Die(absl::StrCat("cannot connect to port ", port));
  }
}

Socket::~Socket() { close(descriptor_); }

void Socket::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (written < 0) Die("the server closed a connection");
    bytes.remove_prefix(written);
  }
}

size_t Socket::Read(std::span<char> buffer) const {
  const ssize_t size = recv(descriptor_, buffer.data(), buffer.size(), 0);
  if (size <= 0) Die("the server closed a connection");
  return size;
}

Poller::Poller() : descriptor_(epoll_create1(0)) {}

void Poller::Add(const Socket& socket, size_t client) const {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = client}};
  if (epoll_ctl(descriptor_, EPOLL_CTL_ADD, socket.descriptor_, &event) != 0) {
    Die("cannot poll a connection");
  }
}

void Poller::Run(absl::FunctionRef<void(size_t)> on_readable) const {
  std::array<epoll_event, 128> events{};
  while (true) {
    const int ready = epoll_wait(descriptor_, events.data(), events.size(), -1);
    if (ready < 0) continue;
    for (const epoll_event& event : std::span(events).first(ready)) on_readable(event.data.u64);
  }
}

}  // namespace tickgate::bench
