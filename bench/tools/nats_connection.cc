#include "bench/tools/nats_connection.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "bench/tools/control.h"

namespace tickgate::bench {

NatsConnection::NatsConnection(int port, std::string_view commands)
    : socket_(port), buffer_(size_t{256} << 10) {
  Write(absl::StrCat("CONNECT {\"verbose\":false,\"pedantic\":false}\r\n", commands));
  Sync();
}

void NatsConnection::Sync() {
  Write("PING\r\n");
  for (awaiting_pong_ = true; awaiting_pong_;) {
    Read();
    Parse([](std::string_view) { Die("NATS sent a message before any was published"); });
  }
}

void NatsConnection::Read() { filled_ += socket_.Read(std::span(buffer_).subspan(filled_)); }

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
