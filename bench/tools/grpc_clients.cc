// Clients of a gateway, a connection each, on one completion queue.
//
//   grpc_clients clients=N first=N (symbols=N | chain=1) [resumable=1] SELECTION
//
//   connect A[,B...]   subscribes, in turn at each address, and waits for SUBSCRIBED
//   replay A FROM TO   subscribes afresh to a window of Kafka time, in nanoseconds
//   live               waits until every stream is live
//   stall, read        stops reading, and goes on
//   drop               ends every stream and connection; a resumable client keeps its cursor
//   report SENT        see Audience

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "bench/tools/audience.h"
#include "bench/tools/control.h"
#include "bench/tools/responses.h"
#include "bench/tools/selection.h"
#include "google/protobuf/util/time_util.h"

namespace tickgate::bench {
namespace {

using google::protobuf::util::TimeUtil;

// At most one operation is in flight, which `step` names.
struct Call : StreamState {
  enum class Step : uint8_t { kStart, kWrite, kRead, kStalled, kFinish };

  grpc::ClientContext context;  // It owns the channel.
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::ByteBuffer buffer;
  grpc::Status status;
  Step step = Step::kStart;
};

struct Client {
  size_t number = 0;
  v1::SubscribeRequest request;
  std::unique_ptr<Call> call;  // Null between streams.
};

// Commands run on the main thread, and Receive on another. The audience's mutex guards all.
class Clients {
 public:
  Clients(const Arguments& arguments, Audience& audience)
      : audience_(audience), resumable_(arguments.Int("resumable", 0) != 0) {
    for (int i = 0; i < arguments.Int("clients", 1); ++i) {
      Selection selection = Select(arguments, audience.feed(), i);
      audience.Join(std::move(selection.rows), selection.terms);
      clients_.push_back({.number = clients_.size(), .request = std::move(selection.request)});
    }
  }

  void Connect(const std::string& address_list) {
    const std::vector<std::string> addresses = absl::StrSplit(address_list, ',');
    Each([&](Client& client) { Start(client, addresses[client.number % addresses.size()]); });
    AwaitNone("streams got no SUBSCRIBED", [](const Call& call) { return !call.subscribed; });
  }

  void Replay(const std::string& address, int64_t from_ns, int64_t to_ns) {
    Each([&](Client& client) {
      audience_.StartOver(client.number);
      *client.request.mutable_start_time() = TimeUtil::NanosecondsToTimestamp(from_ns);
      *client.request.mutable_end_time() = TimeUtil::NanosecondsToTimestamp(to_ns);
    });
    Connect(address);
    audience_.Await(
        "replays never ended", [&] { return CountCalls([](auto&) { return true; }); },
        /*while_receiving=*/true);
  }

  void AwaitLive() {
    AwaitNone("streams never became live", [](const Call& call) { return !call.live; });
  }

  void SetStalled(bool stalled) {
    Each([&](Client& client) {
      stalled_ = stalled;
      if (client.call && client.call->step == Call::Step::kStalled) Read(client);
    });
  }

  void Drop() {
    Each([&](Client& client) {
      if (client.call) client.call->context.TryCancel();
    });
    SetStalled(false);
    AwaitNone("streams never ended", [](const Call&) { return true; });
  }

  void Receive() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      const int64_t now_ns = NowNs();
      const std::scoped_lock lock(audience_.mutex());
      Advance(*static_cast<Client*>(tag), ok, now_ns);
    }
  }

 private:
  void Each(const auto& action) {
    for (Client& client : clients_) {
      const std::scoped_lock lock(audience_.mutex());
      action(client);
    }
  }

  int64_t CountCalls(const auto& matches) const {
    return std::ranges::count_if(
        clients_, [&](const Client& client) { return client.call && matches(*client.call); });
  }

  void AwaitNone(std::string_view what, const auto& matches) {
    audience_.Await(what, [&] { return CountCalls(matches); });
  }

  void Start(Client& client, const std::string& address) {
    if (client.call) Die("already connected");
    grpc::ChannelArguments settings;
    settings.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    settings.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    grpc::GenericStub stub(
        grpc::CreateCustomChannel("ipv4:" + address, grpc::InsecureChannelCredentials(), settings));
    client.call = std::make_unique<Call>();
    Call& call = *client.call;
    call.stream = stub.PrepareCall(&call.context, "/tickgate.v1.MarketData/Subscribe", &queue_);
    call.stream->StartCall(&client);
  }

  void Advance(Client& client, bool ok, int64_t now_ns) {
    Call& call = *client.call;
    if (call.step == Call::Step::kFinish) {
      if (!call.status.ok() && call.status.error_code() != grpc::CANCELLED) {
        Die(absl::StrCat("client ", client.number, ": ", call.status.error_message()));
      }
      client.call.reset();
    } else if (!ok) {
      call.step = Call::Step::kFinish;
      call.stream->Finish(&call.status, &client);
    } else if (call.step == Call::Step::kStart) {
      const grpc::Slice request(client.request.SerializeAsString());
      call.step = Call::Step::kWrite;
      call.stream->WriteLast(grpc::ByteBuffer(&request, 1), {}, &client);
    } else {
      if (call.step == Call::Step::kRead) OnResponse(client, Flatten(call.buffer), now_ns);
      Read(client);
    }
  }

  void Read(Client& client) const {
    Call& call = *client.call;
    call.step = stalled_ ? Call::Step::kStalled : Call::Step::kRead;
    if (!stalled_) call.stream->Read(&call.buffer, &client);
  }

  // Valid until the next call.
  std::string_view Flatten(const grpc::ByteBuffer& buffer) {
    if (!buffer.Dump(&slices_).ok()) Die("cannot read a response");
    const auto view = [](const grpc::Slice& slice) {
      return std::string_view(reinterpret_cast<const char*>(slice.begin()), slice.size());
    };
    if (slices_.size() == 1) return view(slices_.front());
    joined_.clear();
    for (const grpc::Slice& slice : slices_) joined_.append(view(slice));
    return joined_;
  }

  void OnResponse(Client& client, std::string_view response, int64_t now_ns) {
    ReadResponse(response, client.number, client.request.format() == v1::FORMAT_RAW, now_ns,
                 audience_, *client.call, resumable_ ? client.request.mutable_resume() : nullptr);
  }

  Audience& audience_;
  const bool resumable_;
  grpc::CompletionQueue queue_;
  std::deque<Client> clients_;
  bool stalled_ = false;
  std::vector<grpc::Slice> slices_;
  std::string joined_;
};

// A command that answers nothing but that it is done.
Command Action(std::string_view name, size_t operands, auto action) {
  return {name, operands, [action](const std::vector<std::string>& words) {
            action(words);
            return Answer{};
          }};
}

[[noreturn]] void Run(const Arguments& arguments) {
  Audience audience(arguments);
  Clients clients(arguments, audience);
  const std::jthread receiver([&] { clients.Receive(); });
  Serve({
      Action("connect", 1, [&](const auto& words) { clients.Connect(words[0]); }),
      Action(
          "replay", 3,
          [&](const auto& words) { clients.Replay(words[0], ToInt(words[1]), ToInt(words[2])); }),
      Action("live", 0, [&](const auto&) { clients.AwaitLive(); }),
      Action("stall", 0, [&](const auto&) { clients.SetStalled(true); }),
      Action("read", 0, [&](const auto&) { clients.SetStalled(false); }),
      Action("drop", 0, [&](const auto&) { clients.Drop(); }),
      audience.ReportCommand(),
  });
}

}  // namespace
}  // namespace tickgate::bench

int main(int argc, char** argv) { tickgate::bench::Run({argc, argv}); }
