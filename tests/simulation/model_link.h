// A stand-in for gRPC.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gateway/calls/calls.h"

namespace tickgate::simulation {

// A listener that also learns of each response as the gateway sends it.
struct Wiretap : gateway::PeerCall::Listener {
  virtual void OnSent(const std::string& response) = 0;
};

// One call, from the gateway's Transport to a client or to another member. Each response arrives in
// a task of its own. Thread-safe.
class ModelLink final : public gateway::PeerCall,
                        public gateway::Transport,
                        public std::enable_shared_from_this<ModelLink> {
 public:
  ModelLink(gateway::Calls& calls, Executor& tasks, std::shared_ptr<Listener> listener)
      : calls_(calls), tasks_(tasks), listener_(std::move(listener)) {}

  void Start(gateway::CallKind kind, const std::string& request,
             const gateway::Authenticator& authenticator) {
    auto call = calls_.Admit(kind, {.principal = *authenticator.Authenticate({})}, request, *this);
    if (!call.ok()) return Finish(call.status());
    call_ = *call;
    alive_ = shared_from_this();
    calls_.Start(*call_, authenticator);
  }

  void Resume() override {
    const MutexLock lock(mutex_);
    ++credit_;
    Pump();
  }
  void Cancel() override {
    tasks_.Post([self = shared_from_this()] {
      if (self->call_ != nullptr) self->call_->OnCancel();
    });
    const MutexLock lock(mutex_);
    cancelled_ = true;
    Pump();
  }

  void Write(const dispatch::Response& response) override {
    std::string bytes;
    for (const dispatch::ChunkRef& chunk : response.chunks) bytes += chunk->contents().bytes;
    bytes += response.tail;
    if (auto* tap = dynamic_cast<Wiretap*>(listener_.get())) tap->OnSent(bytes);
    const MutexLock lock(mutex_);
    in_flight_ = std::move(bytes);
    Pump();
  }
  void Finish(const absl::Status& status) override {
    tasks_.Post([self = shared_from_this(), status] {
      if (self->call_ != nullptr) self->calls_.OnDone(*self->call_);
      std::exchange(self->listener_, nullptr)->OnEnd(status);
      self->alive_ = nullptr;
    });
  }

 private:
  void Pump() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!in_flight_ || (credit_ <= 0 && !cancelled_)) return;
    tasks_.Post([self = shared_from_this(), ok = !cancelled_,
                 bytes = *std::exchange(in_flight_, std::nullopt)] {
      if (ok && !self->listener_->OnResponse(bytes)) {
        const MutexLock lock(self->mutex_);
        --self->credit_;
      }
      self->call_->OnWriteDone(ok, /*within_write=*/false);
    });
  }

  gateway::Calls& calls_;
  Executor& tasks_;
  std::shared_ptr<Listener> listener_;
  std::shared_ptr<gateway::Call> call_;
  std::shared_ptr<ModelLink> alive_;

  Mutex mutex_;
  std::optional<std::string> in_flight_ ABSL_GUARDED_BY(mutex_);
  int credit_ ABSL_GUARDED_BY(mutex_) = 1;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tickgate::simulation
