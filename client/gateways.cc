#include "client/gateways.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/mutex.h"
#include "base/values.h"
#include "client/cursor.h"
#include "client/errors.h"
#include "client/token.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "tickgate/v1/market_data.grpc.pb.h"

namespace tickgate::client {
namespace {

using Stub = v1::MarketData::Stub;
using Names = std::vector<std::string_view>;

constexpr absl::Duration kTick = absl::Milliseconds(100);
// A gateway may wait 5 s for a transaction or a rebalance before its first response, and then says
// what it waited for.
constexpr absl::Duration kFirstResponseTimeout = absl::Seconds(8);

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const std::optional<Tls>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  if (tls->cert.empty() != tls->key.empty()) {
    return absl::InvalidArgumentError("mutual TLS needs both a cert and a key");
  }
  grpc::SslCredentialsOptions pems;
  for (const auto& [path, pem] :
       {std::pair(&tls->ca, &pems.pem_root_certs), std::pair(&tls->cert, &pems.pem_cert_chain),
        std::pair(&tls->key, &pems.pem_private_key)}) {
    if (path->empty()) continue;
    absl::StatusOr<std::string> text = ReadBinaryFile(*path);
    if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
    if (text->find("-----BEGIN") == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat(*path, " is not in PEM format"));
    }
    *pem = *std::move(text);
  }
  return grpc::SslCredentials(pems);
}

// The fields of a request that an older gateway would ignore.
template <typename Request>
Names NewerFields(const Request& request) {
  Names names;
  if (!request.where().empty()) names.push_back("where");
  if (!request.select().empty()) names.push_back("select");
  if (request.has_share()) names.push_back("share");
  return names;
}

// Hands out connections, one to a call. So a stream that is not read delays no other, and a new
// attempt neither trusts a dead socket nor waits out gRPC's back-off.
class Links {
 public:
  struct Target {
    std::string address;
    bool loopback = false;
  };
  struct Link {
    size_t index = 0;
    std::shared_ptr<grpc::Channel> channel;
    std::string token;  // For this attempt.
  };

  Links(Options options, std::vector<Target> targets)
      : options(std::move(options)), targets(std::move(targets)) {}

  // Gives `attempt` a link to one gateway after another, while it returns Unavailable.
  absl::Status TryEach(absl::FunctionRef<absl::Status(Link)> attempt) {
    absl::Status status;
    const size_t first = preferred_;
    for (size_t i = 0; i < targets.size(); ++i) {
      status = Try((first + i) % targets.size(), attempt);
      if (!absl::IsUnavailable(status)) break;
    }
    if (status.ok()) tokens_.NoteAccepted();
    return status;
  }

  // Keeps one good connection, to spare the next call the handshakes.
  void GiveBack(Link link, const absl::Status& outcome) {
    if (absl::IsUnavailable(outcome)) preferred_ = (link.index + 1) % targets.size();
    if (!outcome.ok()) return;
    const MutexLock lock(mutex_);
    std::swap(idle_, link);
  }

  const Options options;
  const std::vector<Target> targets;
  std::atomic<bool> reached = false;

 private:
  // Tries one gateway, with a fresh token each time while it refuses them and that may pass.
  absl::Status Try(size_t index, absl::FunctionRef<absl::Status(Link)> attempt) {
    for (Renewal renewal;;) {
      absl::StatusOr<std::string> token = tokens_.Fetch();
      absl::StatusOr<Link> link = token.ok() ? Take(index) : token.status();
      if (link.ok()) link->token = *std::move(token);
      absl::Status status = link.ok() ? attempt(*std::move(link)) : link.status();
      if (!absl::IsUnauthenticated(status)) return status;
      status = renewal.Await(options, status, tokens_.Grace());
      if (!status.ok()) return status;
    }
  }

  absl::StatusOr<Link> Take(size_t index) {
    {
      const MutexLock lock(mutex_);
      if (idle_.channel != nullptr && idle_.index == index) return std::exchange(idle_, {});
    }
    const auto credentials = Credentials(options.tls);
    // The files were good at first, so they are probably being replaced.
    if (!credentials.ok()) return absl::UnavailableError(credentials.status().message());
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    if (targets[index].loopback) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    if (options.tls && !options.tls->server_name.empty()) {
      arguments.SetSslTargetNameOverride(options.tls->server_name);
    }
    const std::string name = "dns:///" + targets[index].address;
    return Link{index, grpc::CreateCustomChannel(name, *credentials, arguments), ""};
  }

  TokenSource tokens_{options};
  std::atomic<size_t> preferred_ = 0;
  Mutex mutex_;
  Link idle_ ABSL_GUARDED_BY(mutex_);
};

// One gRPC call, with one operation outstanding at a time.
class Exchange {
 public:
  Exchange(std::shared_ptr<Links> links, Links::Link link)
      : links_(std::move(links)), link_(std::move(link)), stub_(link_.channel) {
    if (!link_.token.empty()) context_.AddMetadata("authorization", "Bearer " + link_.token);
  }

  template <typename Method, typename Request>
  auto Prepare(Method method, const Request& request) {
    return (stub_.*method)(&context_, request, &queue_);
  }

  // Waits for the operation that has `this` as its tag. False if it failed, or the call has been
  // cancelled. Silence is counted in ticks, so that time spent suspended is not taken for it.
  bool Await(absl::Duration at_least = absl::ZeroDuration()) {
    const absl::Duration limit = std::max(links_->options.silence, at_least);
    void* tag = nullptr;
    bool ok = false;
    for (absl::Duration waited;; waited += kTick) {
      if (links_->options.stop && links_->options.stop()) Cancel(StoppedError());
      if (waited >= limit) {
        Cancel(absl::UnavailableError(
            absl::StrCat(address(), " has sent nothing for ", Format(limit))));
      }
      const auto tick = std::chrono::system_clock::now() + absl::ToChronoMilliseconds(kTick);
      if (queue_.AsyncNext(&tag, &ok, tick) != grpc::CompletionQueue::TIMEOUT) break;
    }
    return ok && cancelled_.ok();
  }

  // The first reason stands.
  void Cancel(const absl::Status& reason) {
    cancelled_.Update(reason);
    context_.TryCancel();
  }

  // Takes the call's final status, and gives the link back.
  absl::Status Conclude(const grpc::Status& ended, bool answered) {
    const bool connected = answered || link_.channel->GetState(false) == GRPC_CHANNEL_READY;
    if (connected) links_->reached = true;
    absl::Status status = cancelled_;
    if (status.ok() && !ended.ok()) {
      status = CallError(address(), connected, static_cast<absl::StatusCode>(ended.error_code()),
                         ended.error_message());
    }
    links_->GiveBack(std::move(link_), status);
    return status;
  }

 private:
  const std::string& address() const { return links_->targets[link_.index].address; }

  const std::shared_ptr<Links> links_;
  Links::Link link_;
  Stub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  absl::Status cancelled_;
};

template <typename Response>
class GrpcCall final : public Call<Response> {
 public:
  GrpcCall(std::shared_ptr<Links> links, Links::Link link)
      : exchange_(std::move(links), std::move(link)) {}
  ~GrpcCall() override {
    if (reader_ != nullptr) Abort(StoppedError()).IgnoreError();
  }

  // Waits for the first response, whose `applied` must have all of `needs`.
  template <typename Method, typename Request>
  absl::Status Open(Method method, const Request& request, const Names& needs) {
    reader_ = exchange_.Prepare(method, request);
    reader_->StartCall(&exchange_);
    Response first;
    if (!exchange_.Await()) Finish();
    if (!Receive(first, kFirstResponseTimeout)) return status_;
    for (const std::string_view name : needs) {
      if (std::count(first.applied().begin(), first.applied().end(), name) == 0) {
        return Abort(TooOldError(name));
      }
    }
    first_ = std::move(first);
    return absl::OkStatus();
  }

  bool Read(Response& response) override {
    if (!first_) return Receive(response, absl::ZeroDuration());
    response = *std::move(first_);
    first_.reset();
    return true;
  }

  absl::Status status() const override { return status_; }

 private:
  bool Receive(Response& response, absl::Duration at_least) {
    if (reader_ == nullptr) return false;
    reader_->Read(&response, &exchange_);
    const bool received = exchange_.Await(at_least);
    answered_ |= received;
    if (!received) Finish();
    return received;
  }

  absl::Status Abort(const absl::Status& reason) {
    exchange_.Cancel(reason);
    Finish();
    return status_;
  }

  void Finish() {
    grpc::Status ended;
    reader_->Finish(&ended, &exchange_);
    exchange_.Await();
    reader_ = nullptr;
    status_ = exchange_.Conclude(ended, answered_);
  }

  Exchange exchange_;
  std::unique_ptr<grpc::ClientAsyncReader<Response>> reader_;  // Null once the call has ended.
  std::optional<Response> first_;                              // Until it has been read.
  bool answered_ = false;
  absl::Status status_;
};

class GrpcGateways final : public Gateways {
 public:
  explicit GrpcGateways(std::shared_ptr<Links> links) : links_(std::move(links)) {}

  Opened<v1::SubscribeResponse> Subscribe(const v1::SubscribeRequest& request) override {
    Names needs = NewerFields(request);
    if (request.depth() > 0 && !HasPlace(request.resume())) needs.push_back("depth");
    if (request.has_max_delay()) needs.push_back("max_delay");
    return Open<v1::SubscribeResponse>(&Stub::PrepareAsyncSubscribe, request, needs);
  }

  Opened<v1::GetSnapshotResponse> GetSnapshot(const v1::GetSnapshotRequest& request) override {
    Names needs = NewerFields(request);
    if (request.has_at()) needs.push_back("at");
    if (request.depth() > 0) needs.push_back("depth");
    return Open<v1::GetSnapshotResponse>(&Stub::PrepareAsyncGetSnapshot, request, needs);
  }

  absl::StatusOr<v1::ListTopicsResponse> ListTopics() override {
    return Ask<v1::ListTopicsResponse>(&Stub::AsyncListTopics, v1::ListTopicsRequest());
  }

  absl::StatusOr<v1::ListSymbolsResponse> ListSymbols(
      const v1::ListSymbolsRequest& request) override {
    return Ask<v1::ListSymbolsResponse>(&Stub::AsyncListSymbols, request);
  }

  absl::StatusOr<v1::GetStatusResponse> GetStatus() override {
    return Ask<v1::GetStatusResponse>(&Stub::AsyncGetStatus, v1::GetStatusRequest());
  }

  const Options& options() const override { return links_->options; }
  bool reached() const override { return links_->reached; }

  std::vector<std::string> exposed() const override {
    std::vector<std::string> addresses;
    if (options().tls || !HasToken(options())) return addresses;
    for (const Links::Target& target : links_->targets) {
      if (!target.loopback) addresses.push_back(target.address);
    }
    return addresses;
  }

 private:
  template <typename Response, typename Method, typename Request>
  Opened<Response> Open(Method method, const Request& request, const Names& needs) {
    std::unique_ptr<GrpcCall<Response>> call;
    absl::Status status = links_->TryEach([&](Links::Link link) {
      call = std::make_unique<GrpcCall<Response>>(links_, std::move(link));
      return call->Open(method, request, needs);
    });
    if (!status.ok()) return status;
    return call;
  }

  template <typename Response, typename Method, typename Request>
  absl::StatusOr<Response> Ask(Method method, const Request& request) {
    Response response;
    absl::Status status = links_->TryEach([&](Links::Link link) {
      Exchange exchange(links_, std::move(link));
      grpc::Status ended;
      const auto reader = exchange.Prepare(method, request);
      reader->Finish(&response, &ended, &exchange);
      exchange.Await();
      return exchange.Conclude(ended, ended.ok());
    });
    if (!status.ok()) return status;
    return response;
  }

  const std::shared_ptr<Links> links_;
};

std::string Variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Gateways>> Gateways::Create(Options options) {
  if (options.gateways.empty()) options.gateways = Variable("TICKGATE_GATEWAY", "localhost:50051");
  std::vector<Links::Target> targets;
  for (const std::string& text : SplitList(options.gateways)) {
    const absl::StatusOr<Address> address = ParseAddress(text);
    if (!address.ok()) return address.status();
    targets.push_back({text, address->IsLoopback()});
  }
  if (targets.empty()) return absl::InvalidArgumentError("gateways is empty");
  if (absl::Status status = ResolveToken(options); !status.ok()) return status;
  if (options.silence < absl::Seconds(2)) {
    return absl::InvalidArgumentError("silence must be 2s or more, as heartbeats are 1s apart");
  }
  if (absl::Status status = Credentials(options.tls).status(); !status.ok()) return status;
  return std::make_shared<GrpcGateways>(
      std::make_shared<Links>(std::move(options), std::move(targets)));
}

}  // namespace tickgate::client
