// What the engine relies on in gRPC's experimental interface, against a real server. If one of
// these fails after an upgrade of gRPC, read gateway/grpc/engine.cc beside the new release.
#include "gateway/grpc/engine.h"

#include <arpa/inet.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <future>
#include <memory>
#include <random>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gateway/grpc/sockets.h"

namespace tickgate::gateway {
namespace {

using std::string_view_literals::operator""sv;

grpc::ByteBuffer BufferOf(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

std::string BytesOf(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  EXPECT_TRUE(buffer.DumpToSingleSlice(&slice).ok());
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

// The server's side of a call, which the test drives.
struct Served final : grpc::ServerGenericBidiReactor {
  void OnReadDone(bool /*ok*/) override { read.set_value(); }
  void OnWriteDone(bool /*ok*/) override { written_inline.set_value(InlineCompletions::active()); }
  void OnDone() override { done.set_value(); }

  grpc::ByteBuffer request;
  std::promise<void> read;
  std::promise<bool> written_inline;
  std::promise<void> done;
};

// A client that speaks HTTP/2 frame by frame.
class BareClient {
 public:
  explicit BareClient(int port) : fd_(socket(AF_INET, SOCK_STREAM, 0)) {
    const timeval patience{.tv_sec = 30};
    setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    const sockaddr_in to{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(fd_, reinterpret_cast<const sockaddr*>(&to), sizeof(to)), 0);
    Send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\0\4\1\0\0\0\0"sv);
    EXPECT_TRUE(Awaits("\0\0\0\4\1\0\0\0\0"sv));
    Send(Ping("greeting"));
    EXPECT_TRUE(Awaits(Answer("greeting")));
  }
  ~BareClient() { close(fd_); }

  static std::string Ping(std::string_view data) {
    return absl::StrCat("\0\0\x08\6\0\0\0\0\0"sv, data);
  }
  static std::string Answer(std::string_view data) {
    return absl::StrCat("\0\0\x08\6\1\0\0\0\0"sv, data);
  }

  void Send(std::string_view bytes, int flags = 0) const {
    EXPECT_EQ(send(fd_, bytes.data(), bytes.size(), flags), std::ssize(bytes));
  }
  void EndSending() const { shutdown(fd_, SHUT_WR); }
  bool Has(std::string_view bytes) {
    Receive(MSG_DONTWAIT);
    return absl::StrContains(received_, bytes);
  }
  bool Awaits(std::string_view bytes) {
    while (!Has(bytes)) {
      if (Receive(0) <= 0) return false;
    }
    return true;
  }
  bool AwaitsEnd() {
    ssize_t size = 1;
    while (size > 0) size = Receive(0);
    return size == 0 || errno == ECONNRESET;
  }

 private:
  ssize_t Receive(int flags) {
    std::array<char, 4096> bytes{};
    const ssize_t size = recv(fd_, bytes.data(), bytes.size(), flags);
    if (size > 0) received_.append(bytes.data(), size);
    return size;
  }

  const int fd_;
  std::string received_;
};

constexpr auto kWindowUpdate = "\0\0\4\x08\0\0\0\0\0\0\0\1\0"sv;
constexpr auto kProbe = "\2\4\x10\x10\x09\x0e\7\7"sv;

class EngineTest : public testing::Test, public grpc::CallbackGenericService {
 protected:
  EngineTest() {
    InstallEngine(1);
    server_ = Listen("127.0.0.1:0", *this, port_);
  }
  ~EngineTest() override { server_->Shutdown(); }

  static std::unique_ptr<grpc::Server> Listen(const std::string& address,
                                              grpc::CallbackGenericService& service, int& port) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    builder.RegisterCallbackGenericService(&service);
    builder.SetMaxReceiveMessageSize(-1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    return builder.BuildAndStart();
  }

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    peer_ = context->peer();
    served_.StartRead(&served_.request);
    return &served_;
  }

  // Has a stock client send `bytes`, and sends them back. Returns what the client got.
  std::string Echo(const std::string& bytes) {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 64 << 20);
    grpc::GenericStub stub(grpc::CreateCustomChannel(
        absl::StrCat("127.0.0.1:", port_), grpc::InsecureChannelCredentials(), arguments));
    grpc::ClientContext context;
    const grpc::ByteBuffer request = BufferOf(bytes);
    grpc::ByteBuffer response;
    std::promise<grpc::Status> status;
    stub.UnaryCall(&context, "/test/Echo", {}, &request, &response,
                   [&](const grpc::Status& outcome) { status.set_value(outcome); });
    served_.read.get_future().wait();
    // If another thread is still in the transport, that one makes the write.
    usleep(200'000);
    {
      const InlineCompletions completions;
      served_.StartWrite(&served_.request);
    }
    std::future<bool> written = served_.written_inline.get_future();
    const bool at_once = written.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    completed_inline_ = written.get() && at_once;
    served_.Finish(grpc::Status::OK);
    EXPECT_TRUE(status.get_future().get().ok());
    served_.done.get_future().wait();
    return BytesOf(response);
  }

  Served served_;
  std::string peer_;
  bool completed_inline_ = false;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

TEST_F(EngineTest, ASmallWriteEndsOnTheThreadThatMadeIt) {
  EXPECT_EQ(Echo("tick"), "tick");
  EXPECT_TRUE(completed_inline_);
  EXPECT_TRUE(absl::StartsWith(peer_, "ipv4:127.0.0.1:")) << peer_;
}

TEST_F(EngineTest, MoreThanASocketHoldsArrivesWholeBothWays) {
  std::mt19937 random(1);
  std::string bytes(size_t{24} << 20, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  EXPECT_TRUE(Echo(bytes) == bytes);
}

// This also shows that the server uses the engine's sockets.
TEST_F(EngineTest, AWindowProbeIsAnsweredWithTheNextInput) {
  BareClient client(port_);
  client.Send(absl::StrCat(kWindowUpdate, BareClient::Ping(kProbe)));
  const BareClient later(port_);  // The one poller has come this far.
  EXPECT_FALSE(client.Has(BareClient::Answer(kProbe)));

  client.Send(kWindowUpdate);
  EXPECT_TRUE(client.Awaits(BareClient::Answer(kProbe)));
}

TEST_F(EngineTest, AnEndThatArrivesWithAProbeClosesTheConnection) {
  BareClient client(port_);
  client.Send(BareClient::Ping(kProbe), MSG_MORE);
  client.EndSending();
  EXPECT_TRUE(client.AwaitsEnd());
}

TEST_F(EngineTest, ShuttingDownClosesIdleConnectionsAndFreesThePort) {
  BareClient client(port_);
  grpc::CallbackGenericService refused;
  int port = 0;
  EXPECT_EQ(Listen(absl::StrCat("127.0.0.1:", port_), refused, port), nullptr);

  server_->Shutdown(std::chrono::system_clock::now());
  EXPECT_TRUE(client.AwaitsEnd());
  grpc::CallbackGenericService next;
  EXPECT_NE(Listen(absl::StrCat("127.0.0.1:", port_), next, port), nullptr);
}

TEST(SocketTest, EitherWildcardTakesIpv4Clients) {
  const sockaddr_in6 any6{.sin6_family = AF_INET6};
  const sockaddr_in any4{.sin_family = AF_INET};
  for (const auto& [address, size] :
       {std::pair<const void*, socklen_t>{&any6, sizeof(any6)}, {&any4, sizeof(any4)}}) {
    const absl::StatusOr<Socket> listening =
        Socket::Listen(static_cast<const sockaddr*>(address), size);
    ASSERT_TRUE(listening.ok()) << listening.status();
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in to{AF_INET, htons(listening->local().port()), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(client, reinterpret_cast<const sockaddr*>(&to), sizeof(to)), 0);
    close(client);
  }
}

}  // namespace
}  // namespace tickgate::gateway
