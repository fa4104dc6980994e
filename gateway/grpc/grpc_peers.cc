#include "gateway/grpc/grpc_peers.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub_callback.h>
#include <grpcpp/impl/proto_utils.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "gateway/access/grpc_credentials.h"

namespace tickgate::gateway {
namespace {

constexpr absl::Duration kAskTimeout = absl::Seconds(2);

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

class GrpcCall final : public PeerCall,
                       public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  GrpcCall(std::shared_ptr<Listener> listener, std::function<void(GrpcCall*)> on_done)
      : listener_(std::move(listener)), on_done_(std::move(on_done)) {}

  void Start(const std::shared_ptr<grpc::Channel>& channel, const std::string& authorization,
             const std::string& request) {
    if (!authorization.empty()) context_.AddMetadata("authorization", authorization);
    const grpc::Slice slice(request);
    request_ = grpc::ByteBuffer(&slice, 1);
    grpc::GenericStubCallback(channel).PrepareBidiStreamingCall(
        &context_, "/tickgate.internal.v1.Relay/Subscribe", {}, this);
    AddHold();  // Reads are started from outside reactions too.
    StartWriteLast(&request_, {});
    StartRead(&response_);
    StartCall();
  }

  void Resume() override {
    MutexLock lock(mutex_);
    resumed_ = !std::exchange(paused_, false);
    if (resumed_) return;
    lock.Unlock();
    StartRead(&response_);
  }

  void Cancel() override {
    context_.TryCancel();
    cancelled_ = true;
    Resume();  // The read then fails, which gives up the hold.
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) {
      RemoveHold();
      return;
    }
    std::vector<grpc::Slice> slices;
    std::string bytes;
    bytes.reserve(response_.Length());
    if (response_.Dump(&slices).ok()) {
      for (const grpc::Slice& slice : slices) bytes.append(slice.begin(), slice.end());
    }
    response_.Clear();
    if (!listener_->OnResponse(std::move(bytes))) {
      const MutexLock lock(mutex_);
      paused_ = !std::exchange(resumed_, false) && !cancelled_;
      if (paused_) return;
    }
    StartRead(&response_);
  }

  void OnDone(const grpc::Status& status) override {
    std::exchange(listener_, nullptr)->OnEnd(FromGrpc(status));
    std::exchange(on_done_, nullptr)(this);  // May destroy this.
  }

  std::shared_ptr<Listener> listener_;
  std::function<void(GrpcCall*)> on_done_;
  grpc::ClientContext context_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
  std::atomic<bool> cancelled_ = false;

  Mutex mutex_;
  bool paused_ ABSL_GUARDED_BY(mutex_) = false;
  bool resumed_ ABSL_GUARDED_BY(mutex_) = false;  // Resume came before the pause that it answers.
};

class GrpcPeers final : public Peers {
 public:
  explicit GrpcPeers(PeerCredentials credentials) : credentials_(std::move(credentials)) {}

  ~GrpcPeers() override {
    MutexLock lock(mutex_);
    auto calls = calls_;
    auto asks = asks_;
    lock.Unlock();
    for (const auto& [key, call] : calls) call->Cancel();
    for (const auto& context : asks) context->TryCancel();
    calls.clear();
    asks.clear();
    lock.Lock();
    while (!calls_.empty() || !asks_.empty()) call_ended_.Wait(mutex_);
  }

  std::shared_ptr<PeerCall> Subscribe(const std::string& address,
                                      const internal::v1::SubscribeRequest& request,
                                      std::shared_ptr<PeerCall::Listener> listener) override {
    auto call = std::make_shared<GrpcCall>(std::move(listener), [this](GrpcCall* ended) {
      decltype(calls_)::node_type last_reference;
      const MutexLock lock(mutex_);
      last_reference = calls_.extract(ended);
      call_ended_.NotifyAll();
    });
    {
      const MutexLock lock(mutex_);
      calls_[call.get()] = call;
    }
    call->Start(ChannelTo(address), credentials_.authorization, request.SerializeAsString());
    return call;
  }

  void FindSymbols(const std::string& address, internal::v1::FindSymbolsRequest request,
                   OnSymbols then) override {
    Ask(address, "FindSymbols", std::move(request), std::move(then));
  }

  void ReadPast(const std::string& address, internal::v1::ReadPastRequest request,
                OnPast then) override {
    Ask(address, "ReadPast", std::move(request), std::move(then));
  }

  void KeepOnly(const std::vector<std::string>& addresses) override {
    const MutexLock lock(mutex_);
    std::erase_if(channels_, [&](const auto& entry) {
      return std::ranges::find(addresses, entry.first) == addresses.end();
    });
  }

  int64_t calls() const override {
    const MutexLock lock(mutex_);
    return static_cast<int64_t>(calls_.size());
  }

 private:
  template <typename Request, typename Response>
  void Ask(const std::string& address, std::string_view method, Request request,
           std::function<void(absl::StatusOr<Response>)> then) {
    const auto context = std::make_shared<grpc::ClientContext>();
    const auto messages =
        std::make_shared<std::pair<Request, Response>>(std::move(request), Response());
    context->set_deadline(absl::ToChronoTime(absl::Now() + kAskTimeout));
    if (!credentials_.authorization.empty())
      context->AddMetadata("authorization", credentials_.authorization);
    {
      const MutexLock lock(mutex_);
      asks_.insert(context);
    }
    grpc::TemplatedGenericStubCallback<Request, Response>(ChannelTo(address))
        .UnaryCall(context.get(), absl::StrCat("/tickgate.internal.v1.Relay/", method), {},
                   &messages->first, &messages->second,
                   [this, context, messages, then = std::move(then)](grpc::Status status) {
                     status.ok() ? then(std::move(messages->second)) : then(FromGrpc(status));
                     const MutexLock lock(mutex_);
                     asks_.erase(context);
                     call_ended_.NotifyAll();
                   });
  }

  std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address) {
    const MutexLock lock(mutex_);
    std::shared_ptr<grpc::Channel>& channel = channels_[address];
    if (channel != nullptr) return channel;
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(32 << 20);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1'000);
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 5'000);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5'000);
    arguments.SetInt("grpc.http2.ping_timeout_ms", 5'000);
    // A fixed window bounds what gRPC holds for a relayed client that does not read.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 256 << 10);
    channel = grpc::CreateCustomChannel("dns:///" + address, credentials_.channel, arguments);
    return channel;
  }

  const PeerCredentials credentials_;

  mutable Mutex mutex_;
  CondVar call_ended_;
  std::map<std::string, std::shared_ptr<grpc::Channel>> channels_ ABSL_GUARDED_BY(mutex_);
  std::map<GrpcCall*, std::shared_ptr<GrpcCall>> calls_ ABSL_GUARDED_BY(mutex_);
  std::set<std::shared_ptr<grpc::ClientContext>> asks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Peers>> CreateGrpcPeers(const AccessOptions& access) {
  absl::StatusOr<PeerCredentials> credentials = CredentialsForPeers(access);
  if (!credentials.ok()) return credentials.status();
  return std::make_unique<GrpcPeers>(std::move(*credentials));
}

}  // namespace tickgate::gateway
