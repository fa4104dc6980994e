#include "gateway/grpc/engine.h"

#include <grpc/event_engine/event_engine.h>
#include <grpc/impl/channel_arg_names.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/log/log.h"
#include "base/mutex.h"
#include "gateway/grpc/poller.h"
#include "gateway/grpc/sockets.h"

namespace tickgate::gateway {
namespace {

namespace engines = grpc_event_engine::experimental;
using engines::EventEngine;
using engines::SliceBuffer;
using Task = absl::AnyInvocable<void()>;
using Callback = absl::AnyInvocable<void(absl::Status)>;

// Input up to this size, which is mostly pings and window updates, is handled on the poller's
// thread. More is a handshake or a request, and might keep the poller from its other sockets.
constexpr size_t kSmallInputBytes = 96;

thread_local bool keeping = false;
thread_local std::deque<Task> kept;

// Whether it is only the ping with which grpc-go measures the link, and the window update that goes
// with it. grpc-go sends one after any response unless the last is unanswered, and answering costs
// half as much as the response. So it is left to wait for the client's next input, which comes
// before half of the window is used. Under TLS it cannot be told from a request.
bool IsWindowProbe(SliceBuffer& input) {
  using std::string_view_literals::operator""sv;
  constexpr auto kUpdateHeader = "\0\0\4\x08\0\0\0\0\0"sv;
  constexpr size_t kUpdateBytes = kUpdateHeader.size() + 4;
  constexpr auto kPing = "\0\0\x08\6\0\0\0\0\0\2\4\x10\x10\x09\x0e\7\7"sv;
  if (input.Count() != 1) return false;
  std::string_view bytes = input[0].as_string_view();
  if (bytes.size() > kUpdateBytes && bytes.starts_with(kUpdateHeader)) {
    bytes.remove_prefix(kUpdateBytes);
  }
  return bytes == kPing;
}

struct Threads {
  EventEngine& pool;
  Poller& poller;
};

// One client's socket, with at most one read and one write waiting for it. Thread-safe.
class Connection {
 public:
  Connection(Socket socket, Threads threads) : socket_(std::move(socket)), threads_(threads) {}

  // These two return true if they are done, and then drop the callback.
  bool Read(Callback done, SliceBuffer& buffer) {
    const MutexLock lock(read_mutex_);
    buffer.Clear();
    const Outcome outcome = Receive(buffer);
    if (keeping && buffer.Length() > kSmallInputBytes) {
      Later({std::move(done), &buffer}, absl::OkStatus());
      return false;
    }
    return Begin(outcome, {std::move(done), &buffer}, reading_);
  }

  bool Write(Callback done, SliceBuffer& buffer) {
    const MutexLock lock(write_mutex_);
    sent_ = {};
    const Outcome outcome = Send(buffer);
    if (!outcome) threads_.poller.WatchOutput(socket_.fd(), true);
    return Begin(outcome, {std::move(done), &buffer}, writing_);
  }

  void OnEvents(uint32_t events) {
    const bool ended = (events & (EPOLLERR | EPOLLHUP | EPOLLRDHUP)) != 0;
    if (ended || (events & EPOLLOUT) != 0) OnWritable();
    if (ended || (events & EPOLLIN) != 0) OnReadable(ended);
  }

  void Close() {
    threads_.poller.Forget(socket_.fd());
    const MutexLock read_lock(read_mutex_);
    const MutexLock write_lock(write_mutex_);
    for (Pending* pending : {&reading_, &writing_}) {
      if (pending->done) Later(std::exchange(*pending, {}), absl::CancelledError("it was closed"));
    }
  }

 private:
  // Empty if the socket is not ready.
  using Outcome = std::optional<absl::Status>;
  struct Pending {
    Callback done;
    SliceBuffer* buffer = nullptr;
  };
  struct Progress {
    size_t slices = 0;
    size_t bytes = 0;  // Of the next slice.
  };

  static Outcome Failure() {
    return errno == EAGAIN ? Outcome() : absl::UnavailableError(strerrordesc_np(errno));
  }

  bool Begin(const Outcome& outcome, Pending pending, Pending& waiting) const {
    if (outcome && outcome->ok()) return true;
    if (outcome) {
      Later(std::move(pending), *outcome);
    } else {
      waiting = std::move(pending);
    }
    return false;
  }

  void Later(Pending pending, const absl::Status& status) const {
    threads_.pool.Run([pending = std::move(pending), status]() mutable {
      if (!status.ok()) pending.buffer->Clear();
      pending.done(status);
    });
  }

  Outcome Receive(SliceBuffer& buffer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(read_mutex_) {
    if (!readable_) return std::nullopt;
    thread_local std::string bytes(size_t{64} << 10, 0);
    const ssize_t size = recv(socket_.fd(), bytes.data(), bytes.size(), 0);
    // After a short read, more input brings another event. An end that has been told does not.
    readable_ = ended_ || size == std::ssize(bytes);
    if (size < 0) return Failure();
    if (size == 0) return absl::UnavailableError("the peer closed the connection");
    buffer.Append(engines::Slice::FromCopiedBuffer(bytes.data(), size));
    return absl::OkStatus();
  }

  Outcome Send(SliceBuffer& buffer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_) {
    while (sent_.slices < buffer.Count()) {
      std::array<iovec, 256> parts;  // NOLINT(*-member-init): those that are sent are set.
      msghdr message{.msg_iov = parts.data(),
                     .msg_iovlen = std::min(parts.size(), buffer.Count() - sent_.slices)};
      for (size_t i = 0; i < message.msg_iovlen; ++i) {
        const engines::Slice& slice = buffer[sent_.slices + i];
        const size_t skip = i == 0 ? sent_.bytes : 0;
        parts[i] = {const_cast<uint8_t*>(slice.data()) + skip, slice.size() - skip};
      }
      const ssize_t size = sendmsg(socket_.fd(), &message, MSG_NOSIGNAL);
      if (size < 0) return Failure();
      sent_.bytes += size;
      while (sent_.slices < buffer.Count() && sent_.bytes >= buffer[sent_.slices].size()) {
        sent_.bytes -= buffer[sent_.slices++].size();
      }
    }
    buffer.Clear();
    return absl::OkStatus();
  }

  void OnReadable(bool ended) {
    MutexLock lock(read_mutex_);
    readable_ = true;
    ended_ |= ended;
    const Outcome outcome = reading_.done ? Receive(*reading_.buffer) : std::nullopt;
    if (!outcome || (outcome->ok() && !ended_ && IsWindowProbe(*reading_.buffer))) return;
    Pending read = std::exchange(reading_, {});
    lock.Unlock();
    if (!outcome->ok() || read.buffer->Length() > kSmallInputBytes) {
      return Later(std::move(read), *outcome);
    }
    const InlineCompletions completions;
    read.done(*outcome);
  }

  void OnWritable() {
    const MutexLock lock(write_mutex_);
    const Outcome outcome = writing_.done ? Send(*writing_.buffer) : std::nullopt;
    if (!outcome) return;
    threads_.poller.WatchOutput(socket_.fd(), false);
    Later(std::exchange(writing_, {}), *outcome);
  }

  const Socket socket_;
  const Threads threads_;

  Mutex read_mutex_;
  Pending reading_ ABSL_GUARDED_BY(read_mutex_);
  bool readable_ ABSL_GUARDED_BY(read_mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(read_mutex_) = false;

  Mutex write_mutex_;
  Pending writing_ ABSL_GUARDED_BY(write_mutex_);
  Progress sent_ ABSL_GUARDED_BY(write_mutex_);
};

// gRPC's hold on a connection, which the poller may outlast.
class Endpoint final : public EventEngine::Endpoint {
 public:
  Endpoint(std::shared_ptr<Connection> connection, SocketAddress local, SocketAddress peer)
      : connection_(std::move(connection)),
        local_(local.get(), local.size),
        peer_(peer.get(), peer.size) {}
  ~Endpoint() override { connection_->Close(); }

  bool Read(Callback on_read, SliceBuffer* buffer, ReadArgs /*args*/) override {
    return connection_->Read(std::move(on_read), *buffer);
  }
  bool Write(Callback on_writable, SliceBuffer* data, WriteArgs /*args*/) override {
    return connection_->Write(std::move(on_writable), *data);
  }
  const EventEngine::ResolvedAddress& GetPeerAddress() const override { return peer_; }
  const EventEngine::ResolvedAddress& GetLocalAddress() const override { return local_; }
  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override { return nullptr; }

 private:
  const std::shared_ptr<Connection> connection_;
  const EventEngine::ResolvedAddress local_;
  const EventEngine::ResolvedAddress peer_;
};

// Takes connections in. It tells gRPC that it has shut down when the last task lets go of it.
struct Acceptor : std::enable_shared_from_this<Acceptor> {
  explicit Acceptor(Threads threads) : threads(threads) {}
  ~Acceptor() {
    sockets.clear();
    on_shutdown(absl::OkStatus());
  }

  void AcceptAll(const Socket& listening) {
    while (true) {
      SocketAddress peer;
      absl::StatusOr<Socket> socket = listening.Accept(peer, patience_ms);
      if (absl::IsNotFound(socket.status())) return;
      const absl::Status status = socket.ok() ? Serve(*std::move(socket), peer) : socket.status();
      if (status.ok()) continue;
      LOG_EVERY_N_SEC(WARNING, 5) << "cannot accept a client's connection: " << status.message();
      // Those that wait bring no further event.
      if (retrying.exchange(true)) return;
      threads.pool.RunAfter(std::chrono::milliseconds(100), [weak = weak_from_this()] {
        const auto self = weak.lock();
        if (self == nullptr) return;
        self->retrying = false;
        for (const Socket& each : self->sockets) self->AcceptAll(each);
      });
      return;
    }
  }

  absl::Status Serve(Socket socket, const SocketAddress& peer) {
    const int fd = socket.fd();
    const SocketAddress local = socket.local();
    const auto connection = std::make_shared<Connection>(std::move(socket), threads);
    absl::Status status =
        threads.poller.Watch(fd, [connection](uint32_t events) { connection->OnEvents(events); });
    if (status.ok()) {
      on_accept(std::make_unique<Endpoint>(connection, local, peer),
                allocators->CreateMemoryAllocator("connection"));
    }
    return status;
  }

  const Threads threads;
  EventEngine::Listener::AcceptCallback on_accept;
  Callback on_shutdown;
  std::unique_ptr<engines::MemoryAllocatorFactory> allocators;
  int patience_ms = 0;
  std::deque<Socket> sockets;
  std::atomic<bool> retrying = false;
};

class Listener final : public EventEngine::Listener {
 public:
  explicit Listener(std::shared_ptr<Acceptor> acceptor) : acceptor_(std::move(acceptor)) {}
  ~Listener() override {
    for (const Socket& socket : acceptor_->sockets) acceptor_->threads.poller.Forget(socket.fd());
  }

  absl::StatusOr<int> Bind(const EventEngine::ResolvedAddress& address) override {
    absl::StatusOr<Socket> socket = Socket::Listen(address.address(), address.size());
    if (!socket.ok()) return socket.status();
    return acceptor_->sockets.emplace_back(*std::move(socket)).local().port();
  }

  absl::Status Start() override {
    absl::Status status;
    for (const Socket& socket : acceptor_->sockets) {
      status.Update(acceptor_->threads.poller.Watch(
          socket.fd(), [acceptor = acceptor_, &socket](uint32_t /*events*/) {
            acceptor->threads.pool.Run([acceptor, &socket] { acceptor->AcceptAll(socket); });
          }));
    }
    return status;
  }

 private:
  const std::shared_ptr<Acceptor> acceptor_;
};

// gRPC's own engine in all but Run and CreateListener. It offers none of that engine's extensions,
// through which gRPC would make a listener without asking.
class Engine final : public EventEngine {
 public:
  Engine(std::shared_ptr<EventEngine> stock, int threads)
      : stock_(std::move(stock)), poller_(*new Poller("tg-poll", threads)) {}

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
      Listener::AcceptCallback on_accept, Callback on_shutdown,
      const engines::EndpointConfig& config,
      std::unique_ptr<engines::MemoryAllocatorFactory> allocators) override {
    auto acceptor = std::make_shared<Acceptor>(Threads{*stock_, poller_});
    acceptor->on_accept = std::move(on_accept);
    acceptor->on_shutdown = std::move(on_shutdown);
    acceptor->allocators = std::move(allocators);
    acceptor->patience_ms = config.GetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS).value_or(0);
    return std::make_unique<gateway::Listener>(std::move(acceptor));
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

 private:
  const std::shared_ptr<EventEngine> stock_;
  Poller& poller_;
};

}  // namespace

void InstallEngine(int threads) {
  static std::once_flag once;
  std::call_once(once, [threads] {
    engines::SetDefaultEventEngine(
        std::make_shared<Engine>(engines::GetDefaultEventEngine(), threads));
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
