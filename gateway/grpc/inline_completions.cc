#include "gateway/grpc/inline_completions.h"

#include <grpc/event_engine/event_engine.h>

#include <deque>
#include <memory>
#include <mutex>
#include <utility>

namespace tickgate::gateway {
namespace {

namespace engines = grpc_event_engine::experimental;
using Task = absl::AnyInvocable<void()>;

thread_local bool keeping = false;
thread_local std::deque<Task> kept;

// gRPC's own engine in all but Run.
class Engine final : public engines::EventEngine {
 public:
  explicit Engine(std::shared_ptr<EventEngine> stock) : stock_(std::move(stock)) {}

  void Run(Task task) override {
    keeping ? kept.push_back(std::move(task)) : stock_->Run(std::move(task));
  }
  void Run(Closure* closure) override {
    keeping ? kept.push_back([closure] { closure->Run(); }) : stock_->Run(closure);
  }

  TaskHandle RunAfter(Duration when, Task task) override {
    return stock_->RunAfter(when, std::move(task));
  }
  TaskHandle RunAfter(Duration when, Closure* closure) override {
    return stock_->RunAfter(when, closure);
  }
  bool Cancel(TaskHandle handle) override { return stock_->Cancel(handle); }
  absl::StatusOr<std::unique_ptr<Listener>> CreateListener(
      Listener::AcceptCallback on_accept, absl::AnyInvocable<void(absl::Status)> on_shutdown,
      const engines::EndpointConfig& config,
      std::unique_ptr<engines::MemoryAllocatorFactory> allocators) override {
    return stock_->CreateListener(std::move(on_accept), std::move(on_shutdown), config,
                                  std::move(allocators));
  }
  ConnectionHandle Connect(OnConnectCallback on_connect, const ResolvedAddress& address,
                           const engines::EndpointConfig& config,
                           engines::MemoryAllocator allocator, Duration timeout) override {
    return stock_->Connect(std::move(on_connect), address, config, std::move(allocator), timeout);
  }
  bool CancelConnect(ConnectionHandle handle) override { return stock_->CancelConnect(handle); }
  bool IsWorkerThread() override { return stock_->IsWorkerThread(); }
  absl::StatusOr<std::unique_ptr<DNSResolver>> GetDNSResolver(
      const DNSResolver::ResolverOptions& options) override {
    return stock_->GetDNSResolver(options);
  }
  void* QueryExtension(absl::string_view id) override { return stock_->QueryExtension(id); }

 private:
  const std::shared_ptr<EventEngine> stock_;
};

}  // namespace

void InlineCompletions::Install() {
  static std::once_flag once;
  std::call_once(once, [] {
    engines::SetDefaultEventEngine(std::make_shared<Engine>(engines::GetDefaultEventEngine()));
  });
}

bool InlineCompletions::active() { return keeping; }

InlineCompletions::InlineCompletions() : outermost_(!std::exchange(keeping, true)) {}

InlineCompletions::~InlineCompletions() {
  if (!outermost_) return;
  for (; !kept.empty(); kept.pop_front()) kept.front()();
  keeping = false;
}

}  // namespace tickgate::gateway
