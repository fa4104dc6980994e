#include "client/client.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "client/cursor.h"
#include "client/errors.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "tickgate/v1/market_data.grpc.pb.h"

namespace tickgate::client {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr grpc::StatusCode kRefused = grpc::StatusCode::UNAUTHENTICATED;

template <typename Message = v1::SubscribeRequest>
Message Text(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

// Parts of responses, in protobuf's text format. All are of the partition "t/0".
std::string Update(int offset) { return absl::StrCat("updates {topic: 't' offset: ", offset, "}"); }
std::string Row(int offset) { return Update(offset) + "phase: PHASE_SNAPSHOT"; }
std::string Notice(const char* kind) {
  return absl::StrCat("notices {kind: NOTICE_KIND_", kind, "}");
}
std::string Place(int next) {
  return absl::StrCat("cursor {positions {key: 't/0' value {topic_id: 'id' next_offset: ", next,
                      "}}}");
}
std::string Subscribed(int next) { return Notice("SUBSCRIBED") + Place(next); }

// What a gateway does with one call.
struct Turn {
  std::vector<std::string> responses;
  grpc::StatusCode end = grpc::StatusCode::OK;
  bool hang = false;  // In place of ending.
};

class ScriptedGateway : public v1::MarketData::Service {
 public:
  // The last turn is repeated.
  explicit ScriptedGateway(std::vector<Turn> turns) : turns_(std::move(turns)) {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_)
                  .RegisterService(this)
                  .BuildAndStart();
  }
  ~ScriptedGateway() override { server_->Shutdown(); }

  std::string address() const { return absl::StrCat("127.0.0.1:", port_); }
  // The offset that each Subscribe went on from, or -1.
  std::vector<int64_t> resumed() {
    const MutexLock lock(mutex_);
    return resumed_;
  }

  // The authorization header of each call.
  std::vector<std::string> headers() {
    const MutexLock lock(mutex_);
    return headers_;
  }

  grpc::Status Subscribe(grpc::ServerContext* context, const v1::SubscribeRequest* request,
                         grpc::ServerWriter<v1::SubscribeResponse>* writer) override {
    {
      const MutexLock lock(mutex_);
      const auto& positions = request->resume().positions();
      resumed_.push_back(positions.empty() ? -1 : positions.at("t/0").next_offset());
    }
    return Play(*context, *writer);
  }

  grpc::Status GetSnapshot(grpc::ServerContext* context, const v1::GetSnapshotRequest*,
                           grpc::ServerWriter<v1::GetSnapshotResponse>* writer) override {
    return Play(*context, *writer);
  }

 private:
  template <typename Response>
  grpc::Status Play(grpc::ServerContext& context, grpc::ServerWriter<Response>& writer) {
    const auto& metadata = context.client_metadata();
    if (const auto header = metadata.find("authorization"); header != metadata.end()) {
      const MutexLock lock(mutex_);
      headers_.emplace_back(header->second.data(), header->second.size());
    }
    const Turn& turn = turns_[std::min(calls_++, turns_.size() - 1)];
    for (const std::string& response : turn.responses) writer.Write(Text<Response>(response));
    while (turn.hang && !context.IsCancelled()) absl::SleepFor(absl::Milliseconds(10));
    return {turn.end, "scripted"};
  }

  const std::vector<Turn> turns_;
  std::atomic<size_t> calls_ = 0;
  Mutex mutex_;
  std::vector<int64_t> resumed_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> headers_ ABSL_GUARDED_BY(mutex_);
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

Client To(const ScriptedGateway& gateway, Options options = {}) {
  options.gateways = gateway.address();
  return Client::Connect(options).value();
}

std::vector<int64_t> ReadAll(Stream& stream) {
  std::vector<int64_t> offsets;
  while (const v1::Update* update = stream.Next()) offsets.push_back(update->offset());
  return offsets;
}

v1::SubscribeRequest Loaded(const std::string& cursor) {
  v1::SubscribeRequest request;
  EXPECT_EQ(LoadCursor(cursor, request), absl::OkStatus());
  return request;
}

int64_t NextOffset(const std::string& cursor) {
  return Loaded(cursor).resume().positions().at("t/0").next_offset();
}

TEST(Stream, ResumesAfterAllThatALostGatewayLooksLike) {
  ScriptedGateway gateway({{{Subscribed(0), Update(0) + Place(1)}, grpc::StatusCode::UNAVAILABLE},
                           {{Subscribed(1), Update(1) + Place(2)}, grpc::StatusCode::INTERNAL},
                           {{Subscribed(2), Update(2) + Place(3)}, grpc::StatusCode::UNKNOWN},
                           {{Subscribed(3), Update(3) + Place(4)}, grpc::StatusCode::CANCELLED},
                           {{}, grpc::StatusCode::RESOURCE_EXHAUSTED},
                           {{}, grpc::StatusCode::PERMISSION_DENIED}});
  Stream stream = To(gateway).Subscribe({}).value();
  EXPECT_THAT(ReadAll(stream), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(stream.status().code(), absl::StatusCode::kPermissionDenied);
  EXPECT_THAT(gateway.resumed(), ElementsAre(-1, 1, 2, 3, 4, 4));
}

TEST(Stream, EndsWhenItIsDisconnectedForBeingSlow) {
  ScriptedGateway gateway({{{Subscribed(0)}, grpc::StatusCode::UNAVAILABLE},
                           {{Subscribed(0)}, grpc::StatusCode::RESOURCE_EXHAUSTED},
                           {{Update(0)}}});
  Stream stream = To(gateway).Subscribe({}).value();
  EXPECT_THAT(ReadAll(stream), IsEmpty());
  EXPECT_EQ(stream.status().code(), absl::StatusCode::kResourceExhausted);
}

TEST(Stream, GivesUpOnAGatewayThatOnlyEverGreets) {
  ScriptedGateway gateway({{{Subscribed(0)}, grpc::StatusCode::INTERNAL}});
  Stream stream = To(gateway, {.reconnect_for = absl::Milliseconds(1)}).Subscribe({}).value();
  EXPECT_THAT(ReadAll(stream), IsEmpty());
  EXPECT_EQ(stream.status().code(), absl::StatusCode::kUnavailable);
}

TEST(Stream, FailsOverFromASilentGateway) {
  ScriptedGateway frozen({{.responses = {Subscribed(0), Update(0) + Place(1)}, .hang = true}});
  ScriptedGateway other({{{Subscribed(1), Update(1) + Place(2)}}});
  std::string reason;
  const auto md = Client::Connect(
      {.gateways = frozen.address() + "," + other.address(),
       .silence = absl::Seconds(2),
       .on_reconnect = [&](const absl::Status& failure) { reason = failure.message(); }});
  Stream stream = md->Subscribe({}).value();
  EXPECT_THAT(ReadAll(stream), ElementsAre(0, 1));
  EXPECT_THAT(reason, HasSubstr("has sent nothing for 2s"));
  EXPECT_THAT(other.resumed(), ElementsAre(1));
}

TEST(Stream, StopsWhenAsked) {
  ScriptedGateway gateway({{.responses = {Subscribed(0)}, .hang = true}});
  bool stop = false;
  Stream stream = To(gateway, {.stop = [&] { return stop; }}).Subscribe({}).value();
  stop = true;
  EXPECT_EQ(stream.Next(), nullptr);
  EXPECT_EQ(stream.status().code(), absl::StatusCode::kCancelled);
}

TEST(Stream, GivesASnapshotOnceAndItsPlaceOnlyAfterTheLastRow) {
  ScriptedGateway gateway(
      {{{Notice("SUBSCRIBED"), Row(1)}, grpc::StatusCode::UNAVAILABLE},
       {{Notice("SUBSCRIBED"), Row(5), Row(2), Notice("SNAPSHOT_END") + Place(9)}}});
  Stream stream = To(gateway).Subscribe(Text("snapshot: true")).value();
  EXPECT_EQ(stream.Next()->offset(), 5);
  EXPECT_EQ(stream.phase(), v1::PHASE_SNAPSHOT);
  EXPECT_EQ(Loaded(stream.cursor()).DebugString(), Text("snapshot: true").DebugString());
  EXPECT_EQ(stream.Next()->offset(), 2);
  EXPECT_EQ(NextOffset(stream.cursor()), 9);
  EXPECT_THAT(ReadAll(stream), IsEmpty());
}

TEST(Stream, ItsCursorIsJustAfterTheLastUpdate) {
  ScriptedGateway gateway({{{Subscribed(3), Update(4) + Update(6) + Place(8)}}});
  Stream stream = To(gateway).Subscribe({}).value();
  EXPECT_EQ(NextOffset(stream.cursor()), 3);
  stream.Next();
  const std::string saved = stream.cursor();
  EXPECT_EQ(Loaded(saved).resume().positions().at("t/0").topic_id(), "id");
  stream.Next();
  EXPECT_EQ(NextOffset(stream.cursor()), 8);
  EXPECT_TRUE(To(gateway).Subscribe({}, {.resume = saved}).ok());
  EXPECT_THAT(gateway.resumed(), ElementsAre(-1, 5));
}

TEST(Stream, AGapIsAnErrorUnlessAFunctionTakesIt) {
  ScriptedGateway gateway({{{Subscribed(0), Notice("GAP") + Place(7), Update(7) + Place(8)}}});
  Stream strict = To(gateway).Subscribe({}).value();
  EXPECT_THAT(ReadAll(strict), IsEmpty());
  EXPECT_EQ(strict.status().code(), absl::StatusCode::kDataLoss);
  EXPECT_THAT(ReadAll(strict), ElementsAre(7));
  EXPECT_EQ(strict.status(), absl::OkStatus());

  int gaps = 0;
  Stream told = To(gateway).Subscribe({}, {.on_gap = [&](const v1::Notice&) { ++gaps; }}).value();
  EXPECT_THAT(ReadAll(told), ElementsAre(7));
  EXPECT_EQ(gaps, 1);
}

TEST(Client, TakesASnapshotAgainIfItIsCutOff) {
  ScriptedGateway gateway(
      {{{Row(1)}, grpc::StatusCode::UNKNOWN}, {{Row(2), Notice("SNAPSHOT_END") + Place(3)}}});
  const Answer answer = To(gateway).Snapshot({}).value();
  ASSERT_EQ(answer.updates.size(), 1);
  EXPECT_EQ(answer.updates[0].offset(), 2);
  EXPECT_EQ(NextOffset(answer.cursor), 3);
}

TEST(Client, AHistoryEndsAtThePresentAndNeedsTimeOrder) {
  ScriptedGateway gateway({{.responses = {Subscribed(0) + "applied: 'time_order'",
                                          Update(0) + Place(1), Notice("CAUGHT_UP"), Update(1)},
                            .hang = true},
                           {{Subscribed(0)}}});
  const v1::SubscribeRequest request = Text("start_time {seconds: 1}");
  const Answer answer = To(gateway).History(request).value();
  EXPECT_EQ(answer.updates.size(), 1);
  EXPECT_EQ(NextOffset(answer.cursor), 1);
  EXPECT_EQ(IgnoredBy(To(gateway).History(request).status()), "time_order");
}

// Gives each answer in turn, and repeats the last.
auto Tokens(std::vector<absl::StatusOr<std::string>> answers) {
  return [answers = std::move(answers), next = size_t{0}]() mutable {
    return answers[std::min(next++, answers.size() - 1)];
  };
}

TEST(Token, AStreamResumesWithAFreshOneThoughItsSourceIsLateOrFails) {
  ScriptedGateway gateway({{{Subscribed(0), Update(0) + Place(1)}, kRefused},
                           {{}, kRefused},
                           {{Subscribed(1), Update(1) + Place(2)}, kRefused},
                           {{Subscribed(2), Update(2) + Place(3)}}});
  const auto tokens = Tokens({"a", "a", absl::InternalError("down"), "", "b\n", "c"});
  Stream stream = To(gateway, {.token_function = tokens}).Subscribe({}).value();
  EXPECT_THAT(ReadAll(stream), ElementsAre(0, 1, 2));
  EXPECT_EQ(stream.status(), absl::OkStatus());
  EXPECT_THAT(gateway.resumed(), ElementsAre(-1, 1, 1, 2));
  EXPECT_THAT(gateway.headers(), ElementsAre("Bearer a", "Bearer a", "Bearer b", "Bearer c"));
}

TEST(Token, AFixedOneFailsAtOnce) {
  ScriptedGateway gateway({{{Subscribed(0)}, kRefused}});
  Stream stream = To(gateway, {.token = "a"}).Subscribe({}).value();
  EXPECT_THAT(ReadAll(stream), IsEmpty());
  EXPECT_EQ(stream.status().code(), absl::StatusCode::kUnauthenticated);
  EXPECT_THAT(gateway.headers(), SizeIs(1));
}

TEST(Token, AStreamFailsWithTheCauseOnceTheTimeIsUp) {
  ScriptedGateway gateway({{{Subscribed(0), Update(0) + Place(1)}, kRefused}});
  const auto tokens =
      Tokens({"secret", absl::InternalError("got secret and eyJ" + std::string(40, 'a') + "!")});
  Stream stream = To(gateway, {.token_function = tokens, .renew_for = absl::Milliseconds(200)})
                      .Subscribe({})
                      .value();
  EXPECT_THAT(ReadAll(stream), ElementsAre(0));
  EXPECT_EQ(stream.status(),
            absl::UnauthenticatedError("cannot get a token: got <token> and <token>!"));
  EXPECT_EQ(NextOffset(stream.cursor()), 1);
}

TEST(Token, AGatewayThatOnlyGreetsDoesNotExtendTheTime) {
  ScriptedGateway gateway({{{Subscribed(0)}, kRefused}});
  Stream stream = To(gateway, {.token_function = Tokens({"a"}), .renew_for = absl::ZeroDuration()})
                      .Subscribe({})
                      .value();
  EXPECT_THAT(ReadAll(stream), IsEmpty());
  EXPECT_EQ(stream.status().code(), absl::StatusCode::kUnauthenticated);
}

TEST(Token, OnlyAJwtIsWaitedForAtTheStart) {
  const std::vector<Turn> turns = {{{}, kRefused}, {{}, kRefused}, {{Subscribed(0)}}};
  ScriptedGateway wrong(turns);
  EXPECT_EQ(To(wrong, {.token_function = Tokens({"tg_a"})}).Subscribe({}).status().code(),
            absl::StatusCode::kUnauthenticated);
  ScriptedGateway rotating(turns);
  EXPECT_TRUE(To(rotating, {.token_function = Tokens({"eyJa.b.c"})}).Subscribe({}).ok());
}

TEST(Token, AFileIsReadForEachCallAndASnapshotStartsAgain) {
  const std::string path = testing::TempDir() + "token";
  std::ofstream(path) << "a\n";
  ScriptedGateway gateway({{{Row(1)}, kRefused}, {{Row(2), Notice("SNAPSHOT_END") + Place(3)}}});
  const Client md = To(gateway, {.token_file = path});
  EXPECT_THAT(md.Snapshot({}).value().updates, SizeIs(1));
  std::ofstream(path) << "b\r\n";
  EXPECT_TRUE(md.Snapshot({}).ok());
  EXPECT_THAT(gateway.headers(), ElementsAre("Bearer a", "Bearer a", "Bearer b"));
}

TEST(Token, OneThatIsGivenAsAPathIsNotQuoted) {
  EXPECT_THAT(Client::Connect({.token_file = "tg_" + std::string(43, 'a')}).status().message(),
              HasSubstr("cannot read <token>"));
}

TEST(Client, RefusesBadOptions) {
  for (const Options& options :
       {Options{.gateways = "no port"}, Options{.gateways = ","}, Options{.token = "two words"},
        Options{.tls = Tls{.cert = "alone.pem"}}, Options{.tls = Tls{.ca = "missing.pem"}},
        Options{.token = "a", .token_function = Tokens({"b"})},
        Options{.silence = absl::Seconds(1)}}) {
    EXPECT_EQ(Client::Connect(options).status().code(), absl::StatusCode::kInvalidArgument);
  }
}

TEST(Cursor, IsThePythonClientsString) {
  const std::string from_python =
      "tg1.eJxFjUEKgzAQRe8y6ymdUZOYXEUkBBtRkCR04kq8u9mU_"
      "t3jPfjTBfVN4CZLZNjaTg1mIGt77BHCi2HGFnALCNN5HAgw38hGs9Y8EnHXD0qb0eIaDok_Q_"
      "8xXvCJpW7gFELJstc9J7_kM1VwHYKkUGTLDer3jO0ul30RH8Tn1ScBZ-75AeWVLyk";
  const v1::SubscribeRequest expected = Text(R"(
      snapshot: true depth: 5 start_time {seconds: 1761661000 nanos: 1}
      resume {
        positions {key: 't/0' value {next_offset: 9007199254740993 leader_epoch: 3 topic_id: 'a-1'}}
        positions {key: 't/1' value {}}
        as_of_ns: 1761661800123456789 all_topics: false position_count: 2 topics_as_of_ns: 7
      })");
  EXPECT_EQ(Loaded(from_python + "\n").DebugString(), expected.DebugString());
  EXPECT_EQ(Loaded(SaveCursor(expected)).DebugString(), expected.DebugString());

  v1::SubscribeRequest untouched;
  for (size_t size = 1; size < from_python.size(); ++size) {
    EXPECT_FALSE(LoadCursor(from_python.substr(0, size), untouched).ok()) << size;
  }
  const std::string owes_rows =
      "tg1.eJyLrq7VMdTJK83JgRDVSvnlqSlKVtFKjkqxOkrFeYkFxRn5JUpWaYk5xam1sQCQFhCP";
  EXPECT_THAT(LoadCursor(owes_rows, untouched).message(), HasSubstr("only Python"));
  EXPECT_EQ(untouched.ByteSizeLong(), 0);
}

}  // namespace
}  // namespace tickgate::client
