#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "kafka/admin.h"
#include "kafka/bearer_token.h"
#include "kafka/embedded_broker.h"
#include "kafka/token_command.h"

namespace tickgate::kafka {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr absl::Time kNow = absl::FromUnixSeconds(1'800'000'000);  // 2027-01-15T08:00:00Z
constexpr const char* kFile = "sasl.oauthbearer.token.file";
constexpr const char* kCommand = "sasl.oauthbearer.token.command";

std::string Jwt(const std::string& claims) {
  return absl::StrCat("eyJhbGciOiJub25lIn0.", absl::WebSafeBase64Escape(claims), ".c2ln");
}

absl::Duration LifeOf(const std::string& text) {
  const absl::StatusOr<BearerToken> token = ParseToken(text, kNow);
  EXPECT_TRUE(token.ok()) << token.status();
  return token.ok() ? token->expiry - kNow : absl::ZeroDuration();
}

absl::StatusOr<std::string> Output(const std::string& command,
                                   absl::Duration timeout = absl::Seconds(60)) {
  const std::atomic<bool> cancelled = false;
  return RunTokenCommand(command, timeout, cancelled);
}

std::string Complaint(const std::string& command) { return Output(command).status().ToString(); }

// The broker knows no SASL, so only the settings and the source of tokens are tried.
class TokenSourceTest : public testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<Admin>> Open(Settings settings) {
    settings.insert(settings.begin(),
                    {{"security.protocol", "SASL_PLAINTEXT"}, {"sasl.mechanism", "OAUTHBEARER"}});
    return Admin::Create({broker_->address(), settings});
  }
  std::string WhyNot(const Settings& settings) { return Open(settings).status().ToString(); }

  const std::unique_ptr<EmbeddedBroker> broker_ = EmbeddedBroker::Start().value();
};

std::string TempPath(const std::string& name) {
  return absl::StrCat(testing::TempDir(), "/", name, "-", getpid());
}

TEST(BearerTokenTest, ExpiresWhenItSays) {
  EXPECT_EQ(LifeOf(Jwt(R"({"a":{"exp":1},"exp":1800000300})") + "\r\n"), absl::Minutes(5));
  EXPECT_EQ(LifeOf(Jwt(R"({"exp":1800000000.5})")), absl::Milliseconds(500));
  EXPECT_EQ(LifeOf(Jwt(R"({"exp":1e300})")), absl::Hours(24 * 365));
  EXPECT_EQ(LifeOf(absl::WebSafeBase64Escape(
                "https://kafka.example/?Action=kafka-cluster%3AConnect&X-Amz-Date=20270115T075900Z"
                "&X-Amz-Expires=900&X-Amz-Signature=00")),
            absl::Minutes(14));
}

TEST(BearerTokenTest, OtherwiseIsAssumedToExpireSoon) {
  for (const std::string& text : {std::string("opaque"), std::string("a.b.c"), Jwt("{}"), Jwt("[]"),
                                  Jwt(R"({"exp":"never"})"), Jwt("{"),
                                  absl::WebSafeBase64Escape("?X-Amz-Date=x&X-Amz-Expires=900")}) {
    EXPECT_EQ(LifeOf(text), kAssumedTokenLife) << text;
  }
}

TEST(BearerTokenTest, RefusesOtherTextWithoutQuotingIt) {
  for (const char* text : {"Bearer hunter2", R"({"token":"hunter2"})", "hunter2\nhunter2"}) {
    EXPECT_THAT(ParseToken(text, kNow).status().ToString(),
                AllOf(HasSubstr("not a token"), Not(HasSubstr("hunter2"))));
  }
  EXPECT_FALSE(ParseToken(" \n", kNow).ok());
  EXPECT_FALSE(ParseToken(std::string(kMaxTokenBytes + 1, 'a'), kNow).ok());
  EXPECT_THAT(ParseToken(Jwt(R"({"exp":1800000000})"), kNow).status().ToString(),
              HasSubstr("expired at 2027-01-15T08:00:00Z"));
}

TEST(TokenCommandTest, GivesTheOutputWhateverElseTheCommandDoes) {
  EXPECT_EQ(Output("cat; echo abc").value_or(""), "abc\n");
  EXPECT_EQ(Output("head -c 1000000 /dev/zero >&2; echo abc").value_or(""), "abc\n");
  // The child that it leaves has the pipe for as long as we do.
  EXPECT_EQ(Output("echo abc; while sleep 1; do echo >&2; done &").value_or(""), "abc\n");
}

TEST(TokenCommandTest, SaysWhyItFailedAndKeepsSecrets) {
  EXPECT_THAT(Complaint("echo first >&2; echo no credentials >&2; exit 3"),
              HasSubstr("exited with status 3 (no credentials)"));
  EXPECT_THAT(Complaint("/no/such/folder/signer-2"), HasSubstr("/no/such/folder/signer-2"));
  EXPECT_THAT(Complaint("kill -PIPE $$"), HasSubstr("signal 13"));
  EXPECT_THAT(Complaint("true"), HasSubstr("printed nothing"));
  EXPECT_THAT(Complaint("yes"), HasSubstr("more than 64 KiB"));
  EXPECT_THAT(Complaint("echo hunter2; echo got hunter2 >&2; false"), HasSubstr("(got [hidden])"));
  EXPECT_THAT(Complaint(absl::StrCat("echo bad: ", Jwt("{}"), " >&2; false")),
              HasSubstr("(bad: [hidden])"));
}

TEST(TokenCommandTest, IsKilledWhenLateOrCancelled) {
  const absl::Time start = absl::Now();
  EXPECT_THAT(Output("sleep 100 | cat", absl::Milliseconds(50)).status().ToString(),
              HasSubstr("did not finish in 50ms"));
  const std::atomic<bool> cancelled = true;
  EXPECT_FALSE(RunTokenCommand("sleep 100", absl::Seconds(100), cancelled).ok());
  EXPECT_LT(absl::Now() - start, absl::Seconds(50));
}

TEST_F(TokenSourceTest, NamesSettingsThatDoNotFit) {
  EXPECT_THAT(WhyNot({}), AllOf(HasSubstr("needs a source of tokens"), HasSubstr(kCommand)));
  EXPECT_THAT(WhyNot({{kFile, "a"}, {kCommand, "true"}}), HasSubstr("keep one"));
  EXPECT_THAT(WhyNot({{kFile, "a"}, {"sasl.oauthbearer.method", "OIDC"}}), HasSubstr("keep one"));
  EXPECT_THAT(WhyNot({{kFile, "a"}, {"sasl.mechanisms", "PLAIN"}}), HasSubstr("needs sasl.mech"));
  EXPECT_THAT(WhyNot({{kFile, "a"}, {"security.protocol", "ssl"}}), HasSubstr("needs sasl.mech"));
  EXPECT_THAT(WhyNot({{kFile, "/no/such/file"}}), HasSubstr("cannot read /no/such/file"));
  EXPECT_THAT(WhyNot({{kFile, Jwt("{}")}}), HasSubstr("cannot read [hidden]"));
  EXPECT_THAT(WhyNot({{kCommand, "echo abc"}, {"sasl.oauthbearer.extensions", "pool"}}),
              HasSubstr("must be NAME=VALUE"));
  EXPECT_EQ(WhyNot({{kFile, "a"}, {kFile, ""}, {kCommand, "echo abc"}}), "OK");
  EXPECT_EQ(WhyNot({{"security.protocol", "plaintext"}}), "OK");
}

TEST_F(TokenSourceTest, RunsTheCommandOnceForAllClients) {
  const std::string runs = TempPath("runs");
  const std::string token = Jwt(R"({"exp":1e10})");
  std::vector<std::unique_ptr<Admin>> clients;
  for (int i = 0; i < 5; ++i) {
    auto client = Open({{kCommand, absl::StrCat("echo >> '", runs, "'; echo ", token)}});
    ASSERT_TRUE(client.ok()) << client.status();
    clients.push_back(*std::move(client));
  }
  EXPECT_EQ(std::filesystem::file_size(runs), 1);
  std::filesystem::remove(runs);
}

TEST_F(TokenSourceTest, ClosingDoesNotWaitForARenewal) {
  const std::string runs = TempPath("hangs");
  std::ofstream(runs).close();
  const std::string token =
      Jwt(absl::StrCat(R"({"exp":)", absl::ToUnixSeconds(absl::Now()) + 6, "}"));
  auto client =
      Open({{kCommand, absl::StrCat("f='", runs, "'; echo >> \"$f\"; ",
                                    "[ $(wc -l < \"$f\") = 1 ] || sleep 100; echo ", token)}});
  ASSERT_TRUE(client.ok()) << client.status();
  const absl::Time deadline = absl::Now() + absl::Seconds(30);
  while (std::filesystem::file_size(runs) < 2) {
    ASSERT_LT(absl::Now(), deadline);
    absl::SleepFor(absl::Milliseconds(20));
  }
  const absl::Time start = absl::Now();
  client->reset();
  EXPECT_LT(absl::Now() - start, absl::Seconds(10));
  std::filesystem::remove(runs);
}

}  // namespace
}  // namespace tickgate::kafka
