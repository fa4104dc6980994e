// Blocking TCP on loopback, for the clients that do without a client library. Any failure ends the
// tool.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace tickgate::bench {

class Socket {
 public:
  explicit Socket(int port);
  ~Socket();
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  void Write(std::string_view bytes) const;
  // Waits for at least one byte.
  size_t Read(std::span<char> buffer) const;

 private:
  friend class Poller;
  const int descriptor_;
};

class Poller {
 public:
  Poller();

  void Add(const Socket& socket, size_t client) const;
  [[noreturn]] void Run(absl::FunctionRef<void(size_t client)> on_readable) const;

 private:
  const int descriptor_;
};

}  // namespace tickgate::bench
