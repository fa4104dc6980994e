#include "bench/tools/nats_connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "bench/tools/control.h"

namespace tickgate::bench {

NatsConnection::NatsConnection(int port, std::string_view commands)
    : socket_(socket(AF_INET, SOCK_STREAM, 0)), buffer_(size_t{256} << 10) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  if (socket_ < 0 || setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    Die(absl::StrCat("cannot connect to NATS on port ", port));
  }
  Write(absl::StrCat("CONNECT {\"verbose\":false,\"pedantic\":false}\r\n", commands));
  Sync();
}

NatsConnection::~NatsConnection() { close(socket_); }

void NatsConnection::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (written < 0) Die("NATS closed the connection");
    bytes.remove_prefix(written);
  }
}

void NatsConnection::Sync() {
  Write("PING\r\n");
  for (awaiting_pong_ = true; awaiting_pong_;) {
    Read();
    Parse([](std::string_view) { Die("NATS sent a message before any was published"); });
  }
}

void NatsConnection::Read() {
  const ssize_t size = read(socket_, buffer_.data() + filled_, buffer_.size() - filled_);
  if (size <= 0) Die("NATS closed the connection");
  filled_ += size;
}

void NatsConnection::Parse(const std::function<void(std::string_view)>& on_payload) {
  std::string_view input(buffer_.data(), filled_);
  for (size_t end = 0; (end = input.find("\r\n")) != std::string_view::npos;) {
    const std::string_view line = input.substr(0, end);
    size_t used = end + 2;
    if (line.starts_with("MSG ")) {
      const auto size = static_cast<size_t>(ToInt(line.substr(line.rfind(' ') + 1)));
      if (input.size() < used + size + 2) break;
      on_payload(input.substr(used, size));
      used += size + 2;
    } else if (line == "PING") {
      Write("PONG\r\n");
    } else if (line == "PONG") {
      awaiting_pong_ = false;
    } else if (line.starts_with("-ERR")) {
      Die(absl::StrCat("NATS says ", line));
    }
    input.remove_prefix(used);
  }
  std::memmove(buffer_.data(), input.data(), input.size());
  filled_ = input.size();
}

}  // namespace tickgate::bench
