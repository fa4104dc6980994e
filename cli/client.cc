#include "cli/client.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/terminal.h"
#include "gateway/config/environment.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "tickgate/v1/market_data.grpc.pb.h"

namespace tickgate::cli {
namespace {

using Stub = v1::MarketData::Stub;

constexpr absl::Duration kTick = absl::Milliseconds(100);
// A gateway may wait 5 s for a transaction or a rebalance before its first response, and then says
// what it waited for.
constexpr absl::Duration kFirstResponseTimeout = absl::Seconds(8);

// One call, with one operation outstanding at a time.
class Call {
 public:
  Call(const std::string& authorization, absl::Duration timeout) : timeout_(timeout) {
    if (!authorization.empty()) context_.AddMetadata("authorization", authorization);
  }

  template <typename Response>
  void Unary(std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> reader,
             Response& response) {
    reader->Finish(&response, &status_, this);
    Await(timeout_);
  }

  template <typename Response>
  void Stream(std::unique_ptr<grpc::ClientAsyncReader<Response>> reader,
              Client::Handler<Response> handler) {
    Response response;
    for (bool open = Await(timeout_); open;) {
      reader->Read(&response, this);
      open = Await(handed_on_ ? timeout_ : std::max(timeout_, kFirstResponseTimeout)) &&
             !ended_by_us_ && !silent_;
      if (!open) break;
      handed_on_ = true;
      open = handler(response) && !StopRequested();
      if (!open) Cancel(ended_by_us_);
    }
    reader->Finish(&status_, this);
    Await(timeout_);
  }

  grpc::ClientContext* context() { return &context_; }
  grpc::CompletionQueue* queue() { return &queue_; }
  const grpc::Status& status() const { return status_; }
  bool ended_by_us() const { return ended_by_us_; }
  bool silent() const { return silent_; }
  absl::Duration silence() const { return silence_; }
  bool handed_on() const { return handed_on_; }

 private:
  // Silence is counted in ticks, so that time spent suspended by Ctrl-Z is not taken for it.
  bool Await(absl::Duration timeout) {
    void* tag = nullptr;
    bool ok = false;
    for (absl::Duration waited;
         queue_.AsyncNext(&tag, &ok,
                          std::chrono::system_clock::now() + absl::ToChronoMilliseconds(kTick)) ==
         grpc::CompletionQueue::TIMEOUT;) {
      waited += kTick;
      if (StopRequested()) Cancel(ended_by_us_);
      if (waited >= timeout && !silent_) {
        silence_ = timeout;
        Cancel(silent_);
      }
    }
    return ok;
  }

  void Cancel(bool& reason) {
    reason = true;
    context_.TryCancel();
  }

  const absl::Duration timeout_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  grpc::Status status_;
  bool ended_by_us_ = false;
  bool silent_ = false;
  absl::Duration silence_;  // The time-out that passed.
  bool handed_on_ = false;
};

class GrpcClient : public Client {
 public:
  struct Settings {
    std::vector<std::string> addresses;
    std::shared_ptr<grpc::ChannelCredentials> credentials;
    bool tls = false;
    std::string authorization;
    absl::Duration timeout;
  };

  explicit GrpcClient(Settings settings) : settings_(std::move(settings)) {}

  absl::Status Subscribe(const v1::SubscribeRequest& request,
                         Handler<v1::SubscribeResponse> handler) override {
    return Try([&](Stub& stub, Call& call) {
      call.Stream(stub.AsyncSubscribe(call.context(), request, call.queue(), &call), handler);
    });
  }

  absl::Status GetSnapshot(const v1::GetSnapshotRequest& request,
                           Handler<v1::GetSnapshotResponse> handler) override {
    return Try([&](Stub& stub, Call& call) {
      call.Stream(stub.AsyncGetSnapshot(call.context(), request, call.queue(), &call), handler);
    });
  }

  absl::StatusOr<v1::ListSymbolsResponse> ListSymbols(
      const v1::ListSymbolsRequest& request) override {
    return Ask(&Stub::AsyncListSymbols, request);
  }

  absl::StatusOr<v1::GetStatusResponse> GetStatus() override {
    return Ask(&Stub::AsyncGetStatus, {});
  }

  bool reached() const override { return reached_; }

 private:
  template <typename Request, typename Response>
  absl::StatusOr<Response> Ask(std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> (
                                   Stub::*method)(grpc::ClientContext*, const Request&,
                                                  grpc::CompletionQueue*),
                               const Request& request) {
    Response response;
    absl::Status status = Try([&](Stub& stub, Call& call) {
      call.Unary((stub.*method)(call.context(), request, call.queue()), response);
    });
    if (!status.ok()) return status;
    return response;
  }

  absl::Status Try(absl::FunctionRef<void(Stub&, Call&)> run) {
    for (size_t left = settings_.addresses.size();;) {
      if (channel_ == nullptr) Connect();
      Call call(settings_.authorization, settings_.timeout);
      run(*v1::MarketData::NewStub(channel_), call);
      absl::Status status = Explain(call);
      if (!absl::IsUnavailable(status)) return status;
      // A new channel neither trusts a dead connection nor waits out gRPC's back-off.
      channel_ = nullptr;
      current_ = (current_ + 1) % settings_.addresses.size();
      if (--left == 0 || call.handed_on()) return status;
    }
  }

  void Connect() {
    const std::string& address = settings_.addresses[current_];
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    if (ParseAddress(address)->IsLoopback()) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel_ = grpc::CreateCustomChannel("dns:///" + address, settings_.credentials, arguments);
  }

  absl::Status Explain(const Call& call) {
    const std::string& address = settings_.addresses[current_];
    const bool connected = call.handed_on() || channel_->GetState(false) == GRPC_CHANNEL_READY;
    reached_ = reached_ || connected;
    if (call.ended_by_us() || call.status().ok()) return absl::OkStatus();
    if (call.silent()) {
      return absl::UnavailableError(
          absl::StrCat(address, " has sent nothing for ", Format(call.silence())));
    }
    const std::string message = call.status().error_message();
    const auto code = static_cast<absl::StatusCode>(call.status().error_code());
    if (code == absl::StatusCode::kUnavailable && !connected) return Unreachable(address, message);
    if (code == absl::StatusCode::kInvalidArgument) return UsageError(message);
    if (code == absl::StatusCode::kUnauthenticated && settings_.authorization.empty()) {
      return {code, message + " (set TICKGATE_TOKEN or --token-file)"};
    }
    // These two are how a proxy's reset, or a gateway that is stopping, can look.
    if (code == absl::StatusCode::kCancelled || absl::StrContains(message, "RST_STREAM")) {
      return absl::UnavailableError(absl::StrCat(address, " cut the call: ", message));
    }
    return {code, message.empty() ? absl::StatusCodeToString(code) : message};
  }

  absl::Status Unreachable(const std::string& address, std::string_view message) const {
    std::string_view cause = message;
    std::string_view remedy =
        settings_.tls
            ? "check --tls-ca, the name in its certificate, and whether it needs --tls-cert"
            : "if it uses TLS, pass --tls or --tls-ca";
    if (absl::StrContains(message, "Connection refused")) {
      cause = "connection refused";
      remedy = "is it running? --gateway names another";
    } else if (absl::StrContains(message, "wrong version number")) {
      cause = "it does not speak TLS";
      remedy = "leave out the --tls flags";
    } else if (absl::StrContains(message, "resolv")) {
      cause = "the name does not resolve";
      remedy = "check --gateway";
    } else if (const size_t at = message.find(": ", message.find("ipv")); at != std::string::npos) {
      cause = message.substr(at + 2);
    }
    return absl::UnavailableError(
        absl::StrCat("cannot reach a gateway at ", address, " (", cause, "); ", remedy));
  }

  const Settings settings_;
  size_t current_ = 0;
  std::shared_ptr<grpc::Channel> channel_;
  bool reached_ = false;
};

}  // namespace

void AddClientFlags(CLI::App& command, ClientFlags* flags) {
  AddFlag(command, "--json", "", &flags->json, "Print JSON Lines");
  const auto flag = [&command](const char* name, const char* placeholder, auto* target,
                               const char* help) {
    AddFlag(command, name, placeholder, target, help)->group("Connection");
  };
  flag("--gateway", "HOST:PORT,...", &flags->gateways, "The gateway, or several to try in turn");
  flag("--timeout", "DURATION", &flags->timeout, "How long a silence counts as a dead link");
  flag("--token-file", "FILE", &flags->token_file, "Holds the token; or set TICKGATE_TOKEN");
  flag("--tls", "", &flags->tls, "Use TLS, and trust the system's authorities");
  flag("--tls-ca", "FILE", &flags->tls_files.ca, "Use TLS, and trust this authority");
  flag("--tls-cert", "FILE", &flags->tls_files.cert, "A client certificate, for mutual TLS");
  flag("--tls-key", "FILE", &flags->tls_files.key, "Its private key");
  flags->token = gateway::ProcessEnvironment()[std::string(kTokenVariable)];
}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const ClientFlags& flags) {
  const gateway::ClientTls& files = flags.tls_files;
  GrpcClient::Settings settings{
      .addresses = SplitList(flags.gateways),
      .credentials = grpc::InsecureChannelCredentials(),
      .tls = flags.tls || !files.ca.empty() || !files.cert.empty() || !files.key.empty(),
      .timeout = flags.timeout};
  if (settings.addresses.empty()) return UsageError("--gateway is empty");
  if (flags.timeout < absl::Seconds(2)) {
    return UsageError("--timeout must be 2s or more, as heartbeats are a second apart");
  }
  if (settings.tls) {
    auto credentials = gateway::ClientCredentials(files);
    if (!credentials.ok()) return UsageError(credentials.status().message());
    settings.credentials = *std::move(credentials);
  }
  if (!flags.token_file.empty() || !flags.token.empty()) {
    absl::StatusOr<std::string> header = flags.token_file.empty()
                                             ? gateway::Authorization(flags.token)
                                             : gateway::AuthorizationFromFile(flags.token_file);
    if (!header.ok()) return UsageError(header.status().message());
    settings.authorization = *std::move(header);
  }
  for (const std::string& text : settings.addresses) {
    const absl::StatusOr<Address> address = ParseAddress(text);
    if (!address.ok()) return UsageError(At("--gateway", address.status()).message());
    if (!settings.tls && !settings.authorization.empty() && !address->IsLoopback()) {
      Note(absl::StrCat("tickgate: the token goes to ", text, " unencrypted; --tls protects it"));
    }
  }
  return std::make_unique<GrpcClient>(std::move(settings));
}

}  // namespace tickgate::cli
