#include "kafka/token_source.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "kafka/token_command.h"
#include "kafka/token_settings.h"

namespace tickgate::kafka {
namespace {

constexpr absl::Duration kCommandTimeout = absl::Seconds(20);
constexpr absl::Duration kShortestPause = absl::Seconds(1);
constexpr absl::Duration kLongestPause = absl::Hours(1);
constexpr absl::Duration kLongestBackoff = absl::Seconds(30);

struct Registry {
  Mutex mutex;
  // By file and command.
  std::map<std::pair<std::string, std::string>, std::weak_ptr<TokenSource>> sources
      ABSL_GUARDED_BY(mutex);
};

std::string Get(const rd_kafka_conf_t* conf, const char* name) {
  size_t size = 0;
  if (rd_kafka_conf_get(conf, name, nullptr, &size) != RD_KAFKA_CONF_OK || size == 0) return "";
  std::string value(size, '\0');
  rd_kafka_conf_get(conf, name, value.data(), &size);
  value.resize(value.find('\0'));
  return value;
}

absl::Status CheckFit(bool has_file, bool has_command, const rd_kafka_conf_t* conf) {
  const bool wants_tokens = Get(conf, "security.protocol").starts_with("sasl_") &&
                            Get(conf, "sasl.mechanisms") == "OAUTHBEARER";
  std::vector<std::string_view> sources;
  if (has_file) sources.push_back(kTokenFile);
  if (has_command) sources.push_back(kTokenCommand);
  if (Get(conf, "sasl.oauthbearer.method") == "oidc") {
    sources.emplace_back("sasl.oauthbearer.method=oidc");
  }
  if (Get(conf, "enable.sasl.oauthbearer.unsecure.jwt") == "true") {
    sources.emplace_back("enable.sasl.oauthbearer.unsecure.jwt");
  }
  if (wants_tokens && sources.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("sasl.mechanism=OAUTHBEARER needs a source of tokens: set ", kTokenFile, ", ",
                     kTokenCommand, " or sasl.oauthbearer.method=oidc"));
  }
  if (!has_file && !has_command) return absl::OkStatus();
  if (sources.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat("the Kafka settings ", sources[0], " and ",
                                                   sources[1], " both give tokens: keep one"));
  }
  if (!wants_tokens) {
    return absl::InvalidArgumentError(absl::StrCat(
        sources[0], " needs sasl.mechanism=OAUTHBEARER, and security.protocol=SASL_SSL or ",
        "SASL_PLAINTEXT"));
  }
  return absl::OkStatus();
}

// librdkafka reads this setting only for its own OIDC method.
absl::StatusOr<std::vector<std::string>> ExtensionsOf(const rd_kafka_conf_t* conf) {
  const std::string text = Get(conf, "sasl.oauthbearer.extensions");
  std::vector<std::string> extensions;
  for (const std::string_view pair : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> sides =
        absl::StrSplit(absl::StripAsciiWhitespace(pair), absl::MaxSplits('=', 1));
    const auto& [name, value] = sides;
    if (name.empty() || name == "auth" || !std::ranges::all_of(name, absl::ascii_isalpha) ||
        value.empty() || !std::ranges::all_of(value, absl::ascii_isprint)) {
      return absl::InvalidArgumentError(
          "sasl.oauthbearer.extensions must be NAME=VALUE,... with names of letters only, and none "
          "named auth");
    }
    extensions.insert(extensions.end(), {name, value});
  }
  return extensions;
}

void Give(const BearerToken& token, rd_kafka_t* client,
          const std::vector<std::string>& extensions) {
  std::vector<const char*> texts;
  texts.reserve(extensions.size());
  for (const std::string& text : extensions) texts.push_back(text.c_str());
  std::array<char, 256> error{};
  // Only an expired token is refused, and the client then waits for the next. The principal's name
  // is for librdkafka's log: brokers take theirs from the token.
  rd_kafka_oauthbearer_set_token(client, token.value.c_str(), absl::ToUnixMillis(token.expiry),
                                 "tickgate", texts.data(), texts.size(), error.data(),
                                 error.size());
}

}  // namespace

absl::StatusOr<std::shared_ptr<TokenSource>> TokenSource::For(const Settings& settings,
                                                              const rd_kafka_conf_t* conf) {
  std::string file;
  std::string command;
  for (const auto& [name, value] : settings) {
    if (name == kTokenFile) file = value;
    if (name == kTokenCommand) command = value;
  }
  if (absl::Status fit = CheckFit(!file.empty(), !command.empty(), conf); !fit.ok()) return fit;
  if (file.empty() && command.empty()) return nullptr;

  static absl::NoDestructor<Registry> shared;
  Registry& registry = *shared;
  // Held through the first renewal, so that clients which open together run the command once.
  const MutexLock lock(registry.mutex);
  std::weak_ptr<TokenSource>& known = registry.sources[{file, command}];
  if (std::shared_ptr<TokenSource> source = known.lock()) return source;
  std::shared_ptr<TokenSource> source(new TokenSource(file, command));
  if (absl::Status status = source->Renew(); !status.ok()) return status;
  source->loop_.Start("tg-kafka-token", [self = source.get()] { return self->Step(); });
  known = source;
  return source;
}

TokenSource::TokenSource(std::string file, std::string command)
    : file_(std::move(file)), command_(std::move(command)) {}

TokenSource::~TokenSource() {
  stopping_ = true;
  loop_.Stop();
}

absl::Status TokenSource::Add(rd_kafka_t* client) {
  absl::StatusOr<std::vector<std::string>> extensions = ExtensionsOf(rd_kafka_conf(client));
  if (!extensions.ok()) return extensions.status();
  const MutexLock lock(mutex_);
  Give(token_, client, *extensions);
  clients_[client] = *std::move(extensions);
  return absl::OkStatus();
}

void TokenSource::Remove(rd_kafka_t* client) {
  const MutexLock lock(mutex_);
  clients_.erase(client);
}

std::string TokenSource::Problem() const {
  const MutexLock lock(mutex_);
  if (absl::Now() < token_.expiry) return "";
  return absl::StrCat(
      "the token for Kafka has expired, and ", file_.empty() ? kTokenCommand : kTokenFile,
      failing_ ? " gives no other; the log says why" : " has not yet given another");
}

absl::StatusOr<BearerToken> TokenSource::Fetch() const {
  const auto failure = [](const auto&... why) {
    return absl::UnavailableError(absl::StrCat("no token for Kafka: ", why...));
  };
  const bool from_file = !file_.empty();
  const absl::StatusOr<std::string> text =
      from_file ? ReadTextFile(file_) : RunTokenCommand(command_, kCommandTimeout, stopping_);
  if (!text.ok() && from_file) {
    // The "path" may be the token itself.
    return failure(HideTokens(text.status().message()), "; ", kTokenFile,
                   " must name a file that holds the token");
  }
  if (!text.ok()) return failure(kTokenCommand, " ", text.status().message());
  absl::StatusOr<BearerToken> token = ParseToken(*text, absl::Now());
  if (token.ok()) return token;
  if (from_file) return failure(kTokenFile, " ", file_, " holds ", token.status().message());
  return failure(kTokenCommand, " printed ", token.status().message());
}

absl::Status TokenSource::Renew() {
  const absl::StatusOr<BearerToken> fetched = Fetch();
  const absl::Time now = absl::Now();
  const MutexLock lock(mutex_);
  LOG_IF(INFO, fetched.ok() && failing_) << "there is a token for Kafka again";
  failing_ = !fetched.ok();
  if (fetched.ok()) {
    // Clients that were added after the expiry have nothing, even if the value is the same.
    const bool is_news = fetched->value != token_.value || token_.expiry <= now;
    token_ = *fetched;
    if (is_news) {
      VLOG(1) << "a new token for Kafka expires in " << token_.expiry - now;
      for (const auto& [client, extensions] : clients_) Give(token_, client, extensions);
    }
    backoff_ = absl::ZeroDuration();
  } else {
    backoff_ = std::clamp(2 * backoff_, kShortestPause, kLongestBackoff);
  }
  absl::Duration pause = fetched.ok() ? kLongestPause : backoff_;
  if (now < token_.expiry) pause = std::min(pause, (token_.expiry - now) / 2);
  due_ = now + (file_.empty() ? std::max(pause, kShortestPause) : kShortestPause);
  return fetched.status();
}

absl::Duration TokenSource::Step() {
  if (absl::Now() >= due_) {
    if (const absl::Status status = Renew(); !status.ok() && !stopping_) {
      const std::string_view meanwhile = Problem().empty() ? "; the last one is still valid" : "";
      LOG_EVERY_N_SEC(WARNING, 30) << status.message() << meanwhile;
    }
  }
  // Expiry is by the wall clock, which may jump, as when a machine wakes.
  return std::min(due_ - absl::Now(), kShortestPause);
}

}  // namespace tickgate::kafka
