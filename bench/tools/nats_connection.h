#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "bench/tools/sockets.h"

namespace tickgate::bench {

// A connection to a NATS server on loopback, in its text protocol. Any failure ends the tool.
class NatsConnection {
 public:
  // Returns once the server has acted on `commands`.
  NatsConnection(int port, std::string_view commands);

  const Socket& socket() const { return socket_; }
  void Write(std::string_view bytes) const { socket_.Write(bytes); }
  // Returns once the server has acted on all that was written. Only while no message is due.
  void Sync();

  // Waits for input and takes what is there.
  void Read();
  // Hands on the payload of each whole message that has been read.
  void Parse(const std::function<void(std::string_view)>& on_payload);

 private:
  const Socket socket_;
  std::vector<char> buffer_;
  size_t filled_ = 0;
  bool awaiting_pong_ = false;
};

}  // namespace tickgate::bench
