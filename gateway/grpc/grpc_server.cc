#include "gateway/grpc/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/access/grpc_credentials.h"
#include "gateway/grpc/engine.h"
#include "gateway/planning/discovery.h"
#include "gateway/planning/symbol_search.h"
#include "tickgate/internal/v1/relay.grpc.pb.h"
#include "tickgate/v1/market_data.grpc.pb.h"

namespace tickgate::gateway {
namespace {

using Context = grpc::CallbackServerContext;

// A smaller chunk is cheaper to copy than to hand over as a slice of its own.
constexpr size_t kCopyBelowBytes = 1'024;
constexpr int kMaxWaitingQueries = 256;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

Caller CallerOf(const Context& context) {
  return {CredentialsOf(context), nullptr, context.peer()};
}

// Sets the caller's principal.
absl::Status Identify(const GrpcServer::Parts& parts, Caller& caller, bool member) {
  auto principal = parts.authenticator.Authenticate(caller.credentials);
  if (!principal.ok()) return principal.status();
  caller.principal = *std::move(principal);
  caller.credentials.admitted = true;
  if (member && !caller.principal->is_member) {
    return absl::PermissionDeniedError("only members of the group may call the relay service");
  }
  return absl::OkStatus();
}

// The bytes last as long as `slice`.
absl::StatusOr<std::string_view> Flatten(const grpc::ByteBuffer& request, grpc::Slice& slice) {
  if (request.Length() > 0 && !request.DumpToSingleSlice(&slice).ok()) {
    return absl::InvalidArgumentError("the request cannot be read");
  }
  return std::string_view(reinterpret_cast<const char*>(slice.begin()), slice.size());
}

// Even a refusal has the trailer, since by its code alone it could be a broken link.
void AddPublishFailure(Context& context, const absl::Status& status) {
  context.AddTrailingMetadata(
      std::string(kPublishFailureKey),
      std::string(status.GetPayload(kPublishFailureKey).value_or(absl::Cord())));
}

class StreamReactor final : public grpc::ServerWriteReactor<grpc::ByteBuffer>, public Transport {
 public:
  StreamReactor(const GrpcServer::Parts& parts, Context& context, CallKind kind,
                const grpc::ByteBuffer& request)
      : calls_(parts.calls), context_(context) {
    Caller caller = CallerOf(context);
    const absl::Status known = Identify(parts, caller, kind == CallKind::kRelayed);
    grpc::Slice slice;
    const auto bytes = known.ok() ? Flatten(request, slice) : known;
    auto call = bytes.ok() ? calls_.Admit(kind, caller, *bytes, *this) : bytes.status();
    if (!call.ok()) {
      calls_.OnRefused(kind, caller, bytes.value_or(""), call.status());
      ServerWriteReactor::Finish(ToGrpc(call.status()));
      return;
    }
    call_ = std::move(*call);
    calls_.Start(*call_, parts.authenticator);
  }

  void Write(const dispatch::Response& response) override {
    thread_local std::string copied;
    thread_local std::vector<grpc::Slice> slices;
    for (const dispatch::ChunkRef& chunk : response.chunks) {
      const std::string& bytes = chunk->contents().bytes;
      if (bytes.size() < kCopyBelowBytes) {
        copied += bytes;
        continue;
      }
      if (!copied.empty()) slices.emplace_back(copied);
      copied.clear();
      slices.emplace_back(
          const_cast<char*>(bytes.data()), bytes.size(),
          [](void* held) { delete static_cast<dispatch::ChunkRef*>(held); },
          new dispatch::ChunkRef(chunk));
    }
    slices.emplace_back(copied += response.tail);
    grpc::ByteBuffer(slices.data(), slices.size()).Swap(&buffer_);
    copied.clear();
    slices.clear();
    const InlineCompletions completions;  // By the time it has ended, so may this call have.
    StartWrite(&buffer_);
  }

  void Finish(const absl::Status& status) override { ServerWriteReactor::Finish(ToGrpc(status)); }
  void Cancel() override { context_.TryCancel(); }

 private:
  void OnWriteDone(bool ok) override {
    buffer_.Clear();
    call_->OnWriteDone(ok, InlineCompletions::active());
  }
  void OnCancel() override {
    if (call_ != nullptr) call_->OnCancel();
  }
  void OnDone() override {
    if (call_ != nullptr) calls_.OnDone(*call_);
    delete this;
  }

  Calls& calls_;
  Context& context_;
  std::shared_ptr<Call> call_;
  grpc::ByteBuffer buffer_;
};

// Answers unary calls on threads of its own, because reactions must not block.
class Queries {
 public:
  using AddTrailers = void (*)(Context&, const absl::Status& failure);

  Queries(const GrpcServer::Parts& parts, const std::string& name, bool for_members,
          AddTrailers add_trailers = nullptr)
      : parts_(parts), for_members_(for_members), add_trailers_(add_trailers), tasks_(name, 2) {}

  // `answer` is given the call's entry for the audit log, which has the principal; the threads; and
  // a function to call once with the outcome. A success is logged if it gives the entry an event.
  template <typename Message, typename Answer>
  grpc::ServerUnaryReactor* Post(std::string_view rpc, Context& context, Message& response,
                                 Answer answer) {
    grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
    Caller caller = CallerOf(context);
    absl::Status admitted = Identify(parts_, caller, for_members_);
    if (admitted.ok() && ++waiting_ > kMaxWaitingQueries) {
      --waiting_;
      admitted = absl::ResourceExhaustedError("too many requests are waiting; try again later");
    }
    const auto entry = std::make_shared<AuditEntry>(
        AuditEntry{.rpc = rpc, .principal = caller.principal, .peer = std::move(caller.peer)});
    if (!admitted.ok()) {
      Finish(context, *reactor, *entry, admitted);
      return reactor;
    }
    tasks_.Post([this, &context, &response, reactor, answer, entry] {
      const auto done = [this, &context, &response, reactor,
                         entry](absl::StatusOr<Message> outcome) {
        if (outcome.ok()) response = std::move(*outcome);
        --waiting_;
        Finish(context, *reactor, *entry, outcome.status());
      };
      context.IsCancelled() ? done(absl::CancelledError()) : answer(*entry, tasks_, done);
    });
    return reactor;
  }

 private:
  void Finish(Context& context, grpc::ServerUnaryReactor& reactor, AuditEntry entry,
              const absl::Status& status) {
    if (!status.ok() && add_trailers_ != nullptr) add_trailers_(context, status);
    entry.status = status;
    if (entry.event != AuditEntry::Event::kRefusal) {
      parts_.audit.Write(std::move(entry));
    } else if (!status.ok() && !absl::IsCancelled(status)) {
      parts_.calls.OnRefused(std::move(entry));
    }
    reactor.Finish(ToGrpc(status));
  }

  const GrpcServer::Parts& parts_;
  const bool for_members_;
  const AddTrailers add_trailers_;
  std::atomic<int> waiting_ = 0;
  TaskQueue tasks_;
};

using Generated = v1::MarketData;
class MarketDataService final
    : public Generated::WithRawCallbackMethod_Subscribe<
          Generated::WithRawCallbackMethod_GetSnapshot<Generated::WithCallbackMethod_ListTopics<
              Generated::WithCallbackMethod_ListSymbols<Generated::WithCallbackMethod_GetStatus<
                  Generated::WithRawCallbackMethod_Publish<Generated::Service>>>>>> {
 public:
  explicit MarketDataService(const GrpcServer::Parts& parts) : parts_(parts) {}

 private:
  grpc::ServerWriteReactor<grpc::ByteBuffer>* Subscribe(Context* context,
                                                        const grpc::ByteBuffer* request) override {
    return new StreamReactor(parts_, *context, CallKind::kSubscribe, *request);
  }

  grpc::ServerWriteReactor<grpc::ByteBuffer>* GetSnapshot(
      Context* context, const grpc::ByteBuffer* request) override {
    return new StreamReactor(parts_, *context, CallKind::kSnapshot, *request);
  }

  grpc::ServerUnaryReactor* ListTopics(Context* context, const v1::ListTopicsRequest* /*request*/,
                                       v1::ListTopicsResponse* response) override {
    return listings_.Post("ListTopics", *context, *response,
                          [this](const AuditEntry& call, Executor& tasks, auto done) {
                            gateway::ListTopics({parts_.backend, *call.principal, tasks}, done);
                          });
  }

  grpc::ServerUnaryReactor* ListSymbols(Context* context, const v1::ListSymbolsRequest* request,
                                        v1::ListSymbolsResponse* response) override {
    return listings_.Post("ListSymbols", *context, *response,
                          [this, request](const AuditEntry& call, Executor& tasks, auto done) {
                            gateway::ListSymbols({parts_.backend, *call.principal, tasks}, *request,
                                                 done);
                          });
  }

  grpc::ServerUnaryReactor* GetStatus(Context* context, const v1::GetStatusRequest* /*request*/,
                                      v1::GetStatusResponse* response) override {
    return statuses_.Post("GetStatus", *context, *response,
                          [this](const AuditEntry& call, Executor&, auto done) {
                            v1::GetStatusResponse status = parts_.status();
                            Redact(*call.principal, status);
                            done(std::move(status));
                          });
  }

  // Raw, so that only a caller who may publish has its records parsed.
  grpc::ServerUnaryReactor* Publish(Context* context, const grpc::ByteBuffer* request,
                                    grpc::ByteBuffer* response) override {
    return publications_.Post(
        "Publish", *context, *response,
        [this, request](AuditEntry& call, Executor& tasks, auto done) {
          grpc::Slice slice;
          const absl::StatusOr<std::string_view> bytes = Flatten(*request, slice);
          if (!bytes.ok()) return done(bytes.status());
          parts_.publisher.Publish(call, *bytes, tasks,
                                   [done](const absl::StatusOr<v1::PublishResponse>& outcome) {
                                     if (!outcome.ok()) return done(outcome.status());
                                     const grpc::Slice answer(outcome->SerializeAsString());
                                     done(grpc::ByteBuffer(&answer, 1));
                                   });
        });
  }

  const GrpcServer::Parts& parts_;
  Queries publications_{parts_, "tg-check", false, &AddPublishFailure};
  Queries listings_{parts_, "tg-list", false};
  Queries statuses_{parts_, "tg-status", false};  // Apart, so that listings do not delay it.
};

using GeneratedRelay = internal::v1::Relay;
class RelayService final
    : public GeneratedRelay::WithRawCallbackMethod_Subscribe<
          GeneratedRelay::WithCallbackMethod_FindSymbols<
              GeneratedRelay::WithCallbackMethod_ReadPast<GeneratedRelay::Service>>> {
 public:
  explicit RelayService(const GrpcServer::Parts& parts) : parts_(parts) {}

 private:
  grpc::ServerWriteReactor<grpc::ByteBuffer>* Subscribe(Context* context,
                                                        const grpc::ByteBuffer* request) override {
    return new StreamReactor(parts_, *context, CallKind::kRelayed, *request);
  }

  grpc::ServerUnaryReactor* FindSymbols(Context* context,
                                        const internal::v1::FindSymbolsRequest* request,
                                        internal::v1::FindSymbolsResponse* response) override {
    return queries_.Post("Relay.FindSymbols", *context, *response,
                         [this, request](const AuditEntry& call, Executor&, auto done) {
                           done(FindOwnSymbols(parts_.backend, *call.principal, *request));
                         });
  }

  grpc::ServerUnaryReactor* ReadPast(Context* context, const internal::v1::ReadPastRequest* request,
                                     internal::v1::ReadPastResponse* response) override {
    return readings_.Post("Relay.ReadPast", *context, *response,
                          [this, request](const AuditEntry& call, Executor&, auto done) {
                            done(ReadOwnPast(parts_.backend, *call.principal, *request));
                          });
  }

  const GrpcServer::Parts& parts_;
  Queries queries_{parts_, "tg-member", true};
  Queries readings_{parts_, "tg-lend", true};  // Apart, as they may wait for the disk.
};

class RunningServer final : public GrpcServer {
 public:
  explicit RunningServer(Parts parts) : parts_(std::move(parts)) {}

  ~RunningServer() override {
    if (server_ != nullptr)
      server_->Shutdown(absl::ToChronoTime(absl::Now() + absl::Milliseconds(500)));
  }

  absl::Status Listen() {
    const Options& options = parts_.backend.options;
    const auto credentials = ListenerCredentials(options.access);
    if (!credentials.ok()) return credentials.status();
    InstallEngine(parts_.pollers);

    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(options.listen, *credentials, &port_);
    builder.RegisterService(&market_data_);
    builder.RegisterService(&relay_);
    builder.SetMaxReceiveMessageSize(static_cast<int>(options.limits.request_bytes));
    // Clients may ping often, to notice a dead link. We are more patient with them.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 300'000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 300'000);
    builder.AddChannelArgument("grpc.http2.ping_timeout_ms", 300'000);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    // A gateway receives next to nothing, so it need not measure the link to widen its window.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr || port_ == 0) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on ", options.listen,
                       ": the port is in use, or the address is not this host's; change --listen"));
    }
    SetServing(false);
    return absl::OkStatus();
  }

  int port() const override { return port_; }

  void SetServing(bool serving) override {
    for (const char* service : {"", Generated::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(service, serving);
    }
  }

 private:
  const Parts parts_;
  MarketDataService market_data_{parts_};
  RelayService relay_{parts_};
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Parts parts) {
  auto server = std::make_unique<RunningServer>(std::move(parts));
  if (absl::Status status = server->Listen(); !status.ok()) return status;
  return server;
}

}  // namespace tickgate::gateway
