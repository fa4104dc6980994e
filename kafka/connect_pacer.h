#pragma once

#include "base/mutex.h"

namespace tickgate::kafka {

// Spaces a client's attempts to connect to a broker that keeps failing. librdkafka ignores
// reconnect.backoff.ms whenever a request asks for a connection, and an admin request that needs
// one broker asks again at each failure, which makes a busy loop.
//
// Each connection has a thread of its own, so attempts are counted by thread. Thread-safe.
class ConnectPacer {
 public:
  // Blocks until the calling thread may try again.
  void BeforeAttempt();
  // The calling thread's connection is usable.
  static void OnConnected();
  // Ends the waiting for good, so that the client closes promptly.
  void Stop();

 private:
  Mutex mutex_;
  CondVar stopped_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tickgate::kafka
