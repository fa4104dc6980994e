#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/mutex.h"

namespace tickgate::gateway {

// Threads that wait for sockets with epoll. They last as long as the process, and so must it.
// Thread-safe.
class Poller {
 public:
  // Told of changes, not of states. It may be called for no reason, on several threads at once,
  // and once more after Forget.
  using Handler = std::function<void(uint32_t epoll_events)>;

  Poller(const std::string& name, int threads);
  ~Poller() = delete;

  // For input and errors.
  absl::Status Watch(int socket, Handler handler);
  // Also for room to write, or no longer.
  void WatchOutput(int socket, bool wanted) const;
  void Forget(int socket);

 private:
  bool Control(int operation, int socket, bool output) const;
  void Run();

  const int epoll_;
  Mutex mutex_;
  absl::flat_hash_map<int, std::shared_ptr<Handler>> handlers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
