#include "gateway/ops/http_server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <list>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/ops/status_view.h"
#include "gmock/gmock.h"

namespace tickgate::gateway {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class FakeAuthenticator : public Authenticator {
 public:
  absl::StatusOr<std::shared_ptr<const Principal>> Authenticate(
      const Credentials& credentials) const override {
    if (credentials.authorization == "Bearer desk") {
      return std::make_shared<Principal>(Principal{.name = "desk", .is_operator = false});
    }
    if (credentials.authorization == "Bearer wrong") return absl::UnauthenticatedError("unknown");
    return std::make_shared<Principal>();
  }
  bool Reload() override { return false; }
};

class Connection {
 public:
  explicit Connection(const std::string& address) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in to = {.sin_family = AF_INET,
                            .sin_port = htons(std::stoi(address.substr(address.find(':') + 1))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&to), sizeof(to)), 0);
  }
  Connection(const Connection&) = delete;
  ~Connection() { close(socket_); }

  bool Send(std::string_view text) {
    return send(socket_, text.data(), text.size(), MSG_NOSIGNAL) >= 0;
  }
  std::string ReadToEnd() {
    std::string text;
    char buffer[4096];
    for (ssize_t n; (n = read(socket_, buffer, sizeof(buffer))) > 0;) text.append(buffer, n);
    return text;
  }

 private:
  const int socket_;
};

class HttpServerTest : public testing::Test {
 protected:
  HttpServerTest() {
    options_.http_listen = "127.0.0.1:0";
    v1::StreamStatus& stream = *status_.add_streams();
    stream.set_client_name("pricer");
    stream.set_principal("another desk");
    status_.mutable_group()->add_members()->set_address("member:50051");
    status_.add_topics()->set_name("signals.x");
  }

  absl::StatusOr<std::unique_ptr<HttpServer>> TryStart() {
    return HttpServer::Start(
        options_, authenticator_,
        {.status = [this] { return status_; },
         .readiness =
             [this] { return ready_ ? absl::OkStatus() : absl::UnavailableError("restoring"); }});
  }
  void Start() { server_ = TryStart().value(); }

  std::string Ask(std::string_view request, std::string_view headers = "") {
    Connection connection(server_->address());
    connection.Send(absl::StrCat(request, " HTTP/1.1\r\nHost: localhost\r\n", headers, "\r\n"));
    return connection.ReadToEnd();
  }

  Options options_;
  FakeAuthenticator authenticator_;
  v1::GetStatusResponse status_;
  std::atomic<bool> ready_ = false;
  std::unique_ptr<HttpServer> server_;
};

auto Answer(int code, const std::string& part = "") {
  return AllOf(StartsWith(absl::StrCat("HTTP/1.1 ", code)), HasSubstr(part));
}

TEST_F(HttpServerTest, IsAliveBeforeItIsReady) {
  Start();
  EXPECT_THAT(Ask("GET /healthz"), Answer(200));
  EXPECT_THAT(Ask("GET /readyz"), Answer(503, "restoring"));
  ready_ = true;
  EXPECT_THAT(Ask("GET /readyz"), Answer(200));
  EXPECT_THAT(Ask("HEAD /readyz"), Answer(200));
}

TEST_F(HttpServerTest, ServesItsRoutesAndNothingElse) {
  Start();
  EXPECT_THAT(Ask("GET /metrics?x=1"), Answer(200, "text/plain; version=0.0.4"));
  EXPECT_THAT(Ask("GET /"), Answer(200, "Content-Security-Policy: default-src 'none'"));
  EXPECT_THAT(Ask("GET /main.js"), Answer(200, "text/javascript"));
  EXPECT_THAT(Ask("GET /../BUILD"), Answer(404));
  EXPECT_THAT(Ask("POST /metrics", "Content-Length: 99999999999\r\n"), Answer(405));
  EXPECT_THAT(Ask("GET /" + std::string(10'000, 'a')), Answer(414));
  EXPECT_THAT(Ask("\x16\x03\x01 nonsense"), Answer(400));
}

TEST_F(HttpServerTest, RefusesAPortThatAnotherGatewayHas) {
  Start();
  options_.http_listen = server_->address();
  EXPECT_THAT(TryStart().status().message(),
              AllOf(HasSubstr(server_->address()), HasSubstr("already in use")));
}

TEST_F(HttpServerTest, TakesItsPortAgainAfterARestart) {
  Start();
  options_.http_listen = server_->address();
  Ask("GET /healthz");
  server_.reset();
  Start();
  EXPECT_THAT(Ask("GET /healthz"), Answer(200));
}

TEST_F(HttpServerTest, CutsARequestThatNeverEndsAndServesOthersMeanwhile) {
  Start();
  std::list<Connection> silent;
  for (int i = 0; i < 50; ++i) silent.emplace_back(server_->address());
  Connection slow(server_->address());
  slow.Send("GET /healthz HTTP/1.1\r\nX: ");
  EXPECT_THAT(Ask("GET /healthz"), Answer(200));
  int sent = 0;
  while (sent < 300 && slow.Send("x")) ++sent, absl::SleepFor(absl::Milliseconds(100));
  EXPECT_LT(sent, 300);
}

TEST_F(HttpServerTest, SendsAllOfAnAnswerThatIsLargerThanSocketsHold) {
  const std::string version(16 << 20, 'x');
  status_.set_version(version);
  Start();
  EXPECT_NE(Ask("GET /metrics").find(version), std::string::npos);
}

TEST_F(HttpServerTest, StopsWithoutFinishingTheAnswerToAClientThatDoesNotRead) {
  constexpr size_t kMoreThanSocketsHold = 16 << 20;
  status_.set_version(std::string(kMoreThanSocketsHold, 'x'));
  Start();
  Connection stalled(server_->address());
  stalled.Send("GET /metrics HTTP/1.1\r\n\r\n");
  Ask("GET /healthz");
  server_.reset();
  EXPECT_LT(stalled.ReadToEnd().size(), kMoreThanSocketsHold);
}

TEST_F(HttpServerTest, StatusNeedsATokenForNamesUnderAccessControl) {
  options_.access.tokens = "tokens";
  options_.access.insecure = true;
  Start();
  const auto no_names = AllOf(Not(HasSubstr("pricer")), Not(HasSubstr("member:")));
  EXPECT_THAT(Ask("GET /status.json"), AllOf(Answer(200, "signals.x"), no_names));
  EXPECT_THAT(Ask("GET /status.json", "Authorization: Bearer wrong\r\n"),
              AllOf(Answer(401), Not(HasSubstr("signals.x"))));
  EXPECT_THAT(Ask("GET /status.json", "Authorization: Bearer desk\r\n"),
              AllOf(Answer(200), no_names));
  EXPECT_THAT(Ask("GET /status.json", "Authorization: Bearer operator\r\n"),
              AllOf(Answer(200, "pricer"), HasSubstr("member:")));
}

TEST_F(HttpServerTest, StatusSurvivesANameThatIsNotUtf8) {
  status_.mutable_group()->mutable_members(0)->set_client_id("a\xff\"b");
  Start();
  EXPECT_THAT(Ask("GET /status.json"), AllOf(Answer(200, "pricer"), Not(HasSubstr("\xff"))));
}

TEST(IdentifyViewer, WithoutAccessControlTrustsOnlyThisMachine) {
  const auto known = [](const HttpRequest& request, const AccessOptions& access = {}) {
    return IdentifyViewer(access, FakeAuthenticator(), request).value() != nullptr;
  };
  EXPECT_TRUE(known({.peer_ip = "127.0.0.1", .host = "localhost:9464"}));
  EXPECT_TRUE(known({.peer_ip = "::ffff:127.0.0.1", .host = "127.0.0.1"}));
  EXPECT_TRUE(known({.peer_ip = "::1", .host = "[::1]:9464"}));
  EXPECT_FALSE(known({.peer_ip = "192.0.2.1", .host = "localhost"}));
  EXPECT_FALSE(known({.peer_ip = "127.0.0.1", .host = "127.0.0.1.example.com:9464"}));
  EXPECT_FALSE(known({.peer_ip = "127.0.0.1", .host = "localhost", .forwarded = true}));
  EXPECT_TRUE(known({.peer_ip = "192.0.2.1"}, {.insecure = true}));
  EXPECT_FALSE(known({.peer_ip = "127.0.0.1", .host = "localhost"}, {.tls_client_ca = "ca"}));
}

}  // namespace
}  // namespace tickgate::gateway
