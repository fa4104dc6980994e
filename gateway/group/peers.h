#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tickgate/internal/v1/relay.pb.h"

namespace tickgate::gateway {

// A call to another member's Relay.Subscribe. Thread-safe. Its methods must not be called under a
// dispatch lock.
class PeerCall {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // A serialized SubscribeResponse. Returns whether to read on; after a no, Resume does.
    virtual bool OnResponse(std::string response) = 0;
    virtual void OnEnd(const absl::Status& status) = 0;
  };

  virtual ~PeerCall() = default;
  virtual void Resume() = 0;
  virtual void Cancel() = 0;
};

// Connections to the other members of the group. Thread-safe.
class Peers {
 public:
  using OnSymbols = std::function<void(absl::StatusOr<internal::v1::FindSymbolsResponse>)>;
  using OnPast = std::function<void(absl::StatusOr<internal::v1::ReadPastResponse>)>;

  // Cancels the calls, and waits for their callers to be told.
  virtual ~Peers() = default;

  // The call holds the listener until it has ended.
  virtual std::shared_ptr<PeerCall> Subscribe(const std::string& address,
                                              const internal::v1::SubscribeRequest& request,
                                              std::shared_ptr<PeerCall::Listener> listener) = 0;
  // `then` is called once, on any thread, and must not block.
  virtual void FindSymbols(const std::string& address, internal::v1::FindSymbolsRequest request,
                           OnSymbols then) = 0;
  // Likewise.
  virtual void ReadPast(const std::string& address, internal::v1::ReadPastRequest request,
                        OnPast then) = 0;
  // Lets go of the connections to all others.
  virtual void KeepOnly(const std::vector<std::string>& addresses) = 0;
  virtual int64_t calls() const = 0;
};

}  // namespace tickgate::gateway
