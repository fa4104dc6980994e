#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "dispatch/resources.h"
#include "gateway/access/principal.h"
#include "gateway/config/options.h"

namespace tickgate::gateway {

// The limits on open streams. A request is charged before any work is done on it, and refusals are
// ResourceExhausted and name the limit. Thread-safe, as are its tickets.
class Admission {
 public:
  // One stream's part of each limit.
  class Ticket {
   public:
    Ticket(Admission& admission, const Principal& principal)
        : admission_(admission), principal_(principal.name), quota_(principal.max_streams) {}
    ~Ticket() { Return(); }

    // Once the request has been read: what it will really hold.
    absl::Status Settle(int64_t bytes, bool is_replay);
    void EndReplay();
    void Return();

   private:
    friend class Admission;
    Admission& admission_;
    const std::string principal_;
    const int64_t quota_;
    // Under the Admission's mutex.
    int64_t bytes_ = 0;  // Zero unless it counts as a stream.
    bool is_replay_ = false;
  };

  Admission(const Limits& limits, dispatch::Resources& resources)
      : limits_(limits), budget_(resources.stream_bytes) {}

  // For a request of this size that is yet to be read.
  absl::StatusOr<std::shared_ptr<Ticket>> Admit(const Principal& principal, size_t request_bytes);

 private:
  struct Usage {
    int64_t streams = 0;
    int64_t bytes = 0;
  };

  absl::Status Charge(Ticket& ticket, int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Limits& limits_;
  dispatch::Budget& budget_;

  Mutex mutex_;
  int64_t streams_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t replays_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<std::string, Usage> by_principal_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
