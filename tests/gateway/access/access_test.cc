#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "gateway/access/authenticator.h"
#include "gateway/access/grpc_credentials.h"
#include "gateway/access/tokens_file.h"
#include "gmock/gmock.h"

namespace tickgate::gateway {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

bool Selects(const v1::SubscribeRequest& request, const std::string& symbol) {
  return request.all_symbols() || std::ranges::count(request.symbols(), symbol) > 0 ||
         std::ranges::any_of(request.symbol_prefixes(),
                             [&](const std::string& prefix) { return symbol.starts_with(prefix); });
}

TEST(NarrowSymbols, SelectsExactlyWhatWasAskedAndIsAllowed) {
  std::vector<std::string> words = {""};
  for (size_t i = 0; i < 7; ++i) {
    for (const char* letter : {"A", "B"}) words.push_back(words[i] + letter);
  }
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  const auto some = [&] {
    std::vector<std::string> chosen;
    std::ranges::sample(words, std::back_inserter(chosen), static_cast<int>(random() % 3), random);
    return chosen;
  };
  for (int round = 0; round < 5000; ++round) {
    const Principal principal{.symbols = some(), .symbol_prefixes = some()};
    v1::SubscribeRequest asked;
    for (const std::string& symbol : some()) asked.add_symbols(symbol);
    for (const std::string& prefix : some()) asked.add_symbol_prefixes(prefix);
    asked.set_all_symbols(random() % 5 == 0 || asked.ByteSizeLong() == 0);
    const auto allowed = [&](const std::string& word) { return principal.AllowsSymbol(word); };
    const auto due = [&](const std::string& word) { return Selects(asked, word) && allowed(word); };

    v1::SubscribeRequest narrowed = asked;
    const absl::Status status = NarrowSymbols(principal, narrowed);
    if (!std::ranges::all_of(asked.symbols(), allowed) || std::ranges::none_of(words, due)) {
      ASSERT_TRUE(absl::IsPermissionDenied(status)) << round;
      continue;
    }
    ASSERT_EQ(status, absl::OkStatus()) << round;
    for (const std::string& word : words) ASSERT_EQ(Selects(narrowed, word), due(word)) << round;
  }
}

v1::GetStatusResponse FullStatus() {
  v1::GetStatusResponse status;
  status.set_not_ready_reason("restoring signals.alpha");
  status.mutable_group()->add_problems("a member lacks signals.alpha");
  v1::MemberStatus& member = *status.mutable_group()->add_members();
  for (const char* topic : {"market_data.a", "signals.alpha"}) {
    status.add_topics()->set_name(topic);
    status.add_problems()->set_topic(topic);
    member.add_partitions(absl::StrCat(topic, "/0"));
  }
  for (const char* name : {"desk", "rival", ""}) {
    v1::StreamStatus& stream = *status.add_streams();
    stream.set_principal(name);
    stream.add_topics("signals.alpha");
    stream.add_symbols("AAPL");
    stream.add_symbols("alpha");
  }
  return status;
}

TEST(Redact, HidesOtherClientsAndWhatIsNotAllowed) {
  for (const bool is_operator : {false, true}) {
    v1::GetStatusResponse status = FullStatus();
    Redact({.name = "desk",
            .topics = {"market_data.*"},
            .symbol_prefixes = {"AA"},
            .is_operator = is_operator},
           status);
    EXPECT_THAT(status.SerializeAsString(), Not(HasSubstr("alpha")));
    EXPECT_EQ(status.topics_size(), 1);
    ASSERT_EQ(status.streams_size(), is_operator ? 3 : 1);
    EXPECT_THAT(status.streams(0).symbols(), ElementsAre("AAPL"));
    EXPECT_EQ(status.group().members_size(), is_operator ? 1 : 0);
  }
  v1::GetStatusResponse status = FullStatus();
  Redact({}, status);
  EXPECT_EQ(status.SerializeAsString(), FullStatus().SerializeAsString());
  Redact({.is_operator = false}, status);
  EXPECT_THAT(status.streams(), IsEmpty());
}

class TokensFile : public testing::Test {
 protected:
  TokensFile() { std::filesystem::remove(path_); }

  static Grant GrantOf(const std::string& name) {
    Grant grant{.sha256 = HashToken(name + "-token")};
    grant.principal.name = name;
    return grant;
  }

  void Save(std::string_view text) const { std::ofstream(path_) << text; }
  std::vector<Grant> Grants() const { return ParseGrants(*ReadTextFile(path_), path_).value(); }

  const std::string path_ = testing::TempDir() + "tokens.yaml";
};

TEST_F(TokensFile, KeepsAnyNameOrSymbolAsItIs) {
  Grant grant = GrantOf("a: \"b\"\n#");
  grant.principal.symbols = {"NO", "null", "0700", "BRK B", "CL:BF Q6-U6-V6", "*", "é,"};
  grant.principal.symbol_prefixes = {};
  grant.principal.max_streams = 3;
  ASSERT_EQ(AddGrant(path_, grant), absl::OkStatus());
  EXPECT_THAT(Grants(), ElementsAre(grant));
  EXPECT_TRUE(absl::IsAlreadyExists(AddGrant(path_, grant)));
}

TEST_F(TokensFile, EditsKeepCommentsAndTheMode) {
  Save(
      "version: 1\nprincipals:\n- name: a\n  certificate: a\n\n# B's own\n- {name: b, certificate: "
      "b}");
  chmod(path_.c_str(), 0640);
  ASSERT_EQ(AddGrant(path_, GrantOf("c")), absl::OkStatus());
  ASSERT_EQ(RemoveGrant(path_, "a"), absl::OkStatus());
  ASSERT_EQ(RemoveGrant(path_, "c"), absl::OkStatus());
  EXPECT_EQ(*ReadTextFile(path_),
            "version: 1\nprincipals:\n\n# B's own\n- {name: b, certificate: b}\n");
  EXPECT_EQ(std::filesystem::status(path_).permissions(),
            static_cast<std::filesystem::perms>(0640));
  EXPECT_TRUE(absl::IsNotFound(RemoveGrant(path_, "a")));
}

TEST_F(TokensFile, ALayoutThatCannotBeEditedIsLeftAlone) {
  const std::string text =
      "version: 1\nprincipals: [{name: a, certificate: a}, {name: b, certificate: b}]\n";
  Save(text);
  EXPECT_FALSE(AddGrant(path_, GrantOf("c")).ok());
  EXPECT_FALSE(RemoveGrant(path_, "b").ok());
  EXPECT_EQ(*ReadTextFile(path_), text);
}

TEST_F(TokensFile, SimultaneousAdditionsAreAllKept) {
  std::vector<std::jthread> threads(8);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] =
        std::jthread([&, i] { EXPECT_TRUE(AddGrant(path_, GrantOf(absl::StrCat(i))).ok()); });
  }
  threads.clear();
  EXPECT_EQ(Grants().size(), 8);
}

TEST_F(TokensFile, AMistakeIsAnErrorAndNeverAWiderGrant) {
  const std::map<std::string, std::string> errors = {
      {"symbol: [A]", "did you mean symbols?"},
      {"symbols: ", "symbols: expected a list"},
      {"symbol_prefixes: ['']", "has an empty item"},
      {"symbols: [A, null]", "plain or quoted"},
      {"member: true, symbols: [A]", "cannot be limited"},
      {"member: true, expires: 2027-01-31", "or expire"},
      {"sha256: abc", "either sha256 or certificate"},
      {"tg_secret: x", "unknown setting \"tg_...\""}};
  for (const auto& [text, error] : errors) {
    const auto grants =
        ParseGrants("version: 1\nprincipals:\n- {name: a, certificate: a, " + text + "}", "f");
    EXPECT_THAT(grants.status().message(), HasSubstr("f:3: "));
    EXPECT_THAT(grants.status().message(), HasSubstr(error));
  }
  EXPECT_THAT(ParseGrants("version: 2\n", "f").status().message(), HasSubstr("only version 1"));
  EXPECT_THAT(ParseGrants("", "f").status().message(), HasSubstr("no version"));
}

TEST_F(TokensFile, KeepsClaimsAndAnExpiry) {
  Grant grant{.claims = {{"groups", "a"}, {"groups", "b, c"}, {"https://firm/role", "NO"}}};
  grant.principal.name = "research";
  grant.principal.expires = absl::FromUnixSeconds(1'801'414'800);
  ASSERT_EQ(AddGrant(path_, grant), absl::OkStatus());
  EXPECT_THAT(Grants(), ElementsAre(grant));

  for (const char* text : {"2027-01-31T17:00:00Z", "2027-01-31 17:00", "2027-01-31t12:00-05:00",
                           "2027-01-31 18:00:00 +01:00"}) {
    absl::Time time;
    EXPECT_EQ(ParseExpiry(text, time), absl::OkStatus()) << text;
    EXPECT_EQ(time, grant.principal.expires) << text;
  }
  for (const std::string bad : {"claims: {}", "claims: {groups: []}", "claims: {groups: }",
                                "claims: research", "certificate: a, expires: 01/02/2027"}) {
    EXPECT_THAT(
        ParseGrants("version: 1\nprincipals:\n- {name: a, " + bad + "}", "f").status().message(),
        HasSubstr("f:3: "))
        << bad;
  }
}

TEST(KeySet, RefusesWhatIsNoPublicKeyOrNoToken) {
  for (const std::string& jwks :
       {std::string(R"({"keys": [{"kty": "oct", "k": "c2VjcmV0"}]})"),
        std::string(R"({"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}]})"),
        std::string(R"({"keys": [{"kty": "EC", "crv": "P-256", "x": "AA", "y": "AA"}, 1e999]})"),
        std::string(R"({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "!"}, null]})"),
        std::string(1'000'000, '[')}) {
    EXPECT_TRUE(KeySet::Parse(jwks).value_or(KeySet()).empty());
  }
  for (const char* token : {"", "..", "e30.e30.", "W10.W10.AA", "e30.e30.e30.e30"}) {
    EXPECT_TRUE(absl::IsUnauthenticated(KeySet().Verify(token, "i", "a", {}).status())) << token;
  }
}

TEST_F(TokensFile, ShortTopicNamesGrantOnlyTheTopicsMeant) {
  Save("version: 1\nprincipals:\n- {name: a, certificate: a, topics: [equity.*], symbols: []}");
  const Principal principal = Grants().at(0).principal;
  EXPECT_TRUE(principal.AllowsTopic("market_data.equity.tbbo"));
  EXPECT_FALSE(principal.AllowsTopic("signals.equity.alpha"));
  EXPECT_FALSE(principal.AllowsSymbol("AAPL"));
  EXPECT_FALSE(principal.is_operator || principal.is_member);
}

TEST_F(TokensFile, AuthenticatesByTokenOrElseByCertificate) {
  Save("version: 1\nprincipals:\n  - {name: host, certificate: host.example}\n");
  ASSERT_EQ(AddGrant(path_, GrantOf("desk")), absl::OkStatus());
  const auto authenticator = Authenticator::Create({.tokens = path_}).value();
  const auto name = [&](const Credentials& credentials) {
    const auto found = authenticator->Authenticate(credentials);
    return found.ok() ? (*found)->name : absl::StatusCodeToString(found.status().code());
  };
  EXPECT_EQ(name({"bearer  desk-token", "host.example"}), "desk");
  EXPECT_EQ(name({"", "host.example"}), "host");
  for (const Credentials& refused : std::vector<Credentials>{{},
                                                             {"Bearer "},
                                                             {"desk-token"},
                                                             {"Bearer " + HashToken("desk-token")},
                                                             {"", "desk"},
                                                             {"Bearer wrong", "host.example"}}) {
    EXPECT_EQ(name(refused), "UNAUTHENTICATED") << refused.authorization;
  }

  EXPECT_FALSE(authenticator->Reload());
  ASSERT_EQ(RemoveGrant(path_, "host"), absl::OkStatus());
  EXPECT_TRUE(authenticator->Reload());
  EXPECT_EQ(name({"", "host.example"}), "UNAUTHENTICATED");
  Save("version: [");
  EXPECT_FALSE(authenticator->Reload());
  EXPECT_EQ(name({"Bearer desk-token"}), "desk");
}

TEST_F(TokensFile, AMemberNeedsAMembersToken) {
  Grant member = GrantOf("member");
  member.principal.is_member = true;
  ASSERT_EQ(AddGrant(path_, member), absl::OkStatus());
  ASSERT_EQ(AddGrant(path_, GrantOf("desk")), absl::OkStatus());
  Options options{.group = "g", .access = {.tokens = path_}};
  EXPECT_THAT(CheckExposure(options).message(), HasSubstr("--peer-token-file"));
  options.access.peer_token_file = path_ + ".peer";
  std::ofstream(options.access.peer_token_file) << "desk-token\n";
  EXPECT_FALSE(CheckExposure(options).ok());
  std::ofstream(options.access.peer_token_file) << "member-token\r\n";
  EXPECT_EQ(CheckExposure(options), absl::OkStatus());
}

TEST(Tokens, AreLongAndNew) {
  EXPECT_EQ(NewToken()->size(), 46);
  EXPECT_NE(*NewToken(), *NewToken());
  EXPECT_EQ(HashToken("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Authenticator, WithOnlyAnAuthorityAnyVerifiedCertificateHasEverything) {
  const auto authenticator = Authenticator::Create({.tls_client_ca = "ca.pem"}).value();
  EXPECT_EQ(*authenticator->Authenticate({.certificate_name = "a"}).value(),
            Principal{.name = "a"});
  EXPECT_FALSE(authenticator->Authenticate({.authorization = "Bearer x"}).ok());
}

TEST(CheckExposure, BeyondLoopbackNeedsTlsAndAuthentication) {
  EXPECT_EQ(CheckExposure({}), absl::OkStatus());
  for (Options options : {Options{.listen = "0.0.0.0:1"}, Options{.http_listen = "[::]:1"}}) {
    const auto error = [&](const AccessOptions& access) {
      options.access = access;
      return std::string(CheckExposure(options).message());
    };
    EXPECT_THAT(error({}), HasSubstr("--insecure"));
    EXPECT_THAT(error({.tls_cert = "c"}), HasSubstr("needs authentication"));
    EXPECT_THAT(error({.tokens = "t"}), HasSubstr("needs TLS"));
    EXPECT_EQ(error({.tls_cert = "c", .tokens = "t"}), "");
    EXPECT_EQ(error({.tls_cert = "c", .tls_client_ca = "a"}), "");
    EXPECT_EQ(error({.insecure = true}), "");
  }
}

}  // namespace
}  // namespace tickgate::gateway
