#include "gateway/config/settings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/http_get.h"
#include "base/values.h"
#include "gateway/config/topic_patterns.h"

namespace tickgate::gateway {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kGiB = int64_t{1} << 30;
constexpr int64_t kBillion = 1'000'000'000;

template <typename T>
using Field = T* (*)(Options&);

absl::Status OutOfRange(std::string_view text, std::string_view least, std::string_view most) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", least, " to ", most, ", not \"", text, "\""));
}

// Builds the table. Each method adds a setting of one type.
class Builder {
 public:
  void Section(std::string section) { section_ = std::move(section); }

  void Text(const char* name, const char* placeholder, Field<std::string> field, const char* help,
            std::function<absl::Status(std::string_view)> check = nullptr) {
    Setting& setting = Add(name, placeholder, help);
    setting.parse = [field, check = std::move(check)](std::string_view text, Options& options) {
      *field(options) = text;
      return check ? check(text) : absl::OkStatus();
    };
    setting.format = [field](Options options) { return *field(options); };
  }

  void Address(const char* name, Field<std::string> field, const char* help) {
    Text(name, "HOST:PORT", field, help,
         [](std::string_view text) { return ParseAddress(text).status(); });
  }

  void Choice(const char* name, const char* choices, Field<std::string> field, const char* help) {
    Text(name, choices, field, help);
    Last().parse = [choices, field](std::string_view text, Options& options) {
      const std::vector<std::string_view> known = absl::StrSplit(choices, '|');
      *field(options) = absl::AsciiStrToLower(text);
      if (std::ranges::find(known, *field(options)) != known.end()) return absl::OkStatus();
      return absl::InvalidArgumentError(
          absl::StrCat("expected ", absl::StrJoin(known, " or "), ", not \"", text, "\""));
    };
  }

  void Switch(const char* name, Field<bool> field, const char* help) {
    Setting& setting = Add(name, "", help);
    setting.parse = [field](std::string_view text, Options& o) { return Parse(text, *field(o)); };
    setting.format = [field](Options options) { return *field(options) ? "true" : ""; };
  }

  template <typename GetField>
  void Count(const char* name, GetField field, int64_t least, int64_t most, const char* help) {
    Ranged<int64_t>(Add(name, "N", help), +field, least, most, Parse, Format);
  }

  template <typename GetField>
  void Bytes(const char* name, GetField field, int64_t least, int64_t most, const char* help) {
    Ranged<int64_t>(Add(name, "SIZE", help), +field, least, most, ParseBytes, FormatBytes);
  }

  void Duration(const char* name, Field<absl::Duration> field, absl::Duration least,
                const char* help) {
    Ranged<absl::Duration>(Add(name, "DURATION", help), field, least, absl::Hours(1), Parse,
                           Format);
  }

  Setting& Add(const char* name, const char* placeholder, const char* help) {
    return settings_.emplace_back(
        Setting{.name = name, .placeholder = placeholder, .help = help, .section = section_});
  }

  Setting& Last() { return settings_.back(); }
  std::vector<Setting> Take() { return std::move(settings_); }

 private:
  template <typename Value, typename Stored>
  static void Ranged(Setting& setting, Field<Stored> field, Value least, Value most,
                     absl::Status (*parse)(std::string_view, Value&),
                     std::string (*format)(Value)) {
    setting.parse = [=](std::string_view text, Options& options) {
      Value value{};
      if (absl::Status status = parse(text, value); !status.ok()) return status;
      if (value < least || value > most) return OutOfRange(text, format(least), format(most));
      *field(options) = static_cast<Stored>(value);
      return absl::OkStatus();
    };
    setting.format = [=](Options options) { return format(static_cast<Value>(*field(options))); };
  }

  std::string section_;
  std::vector<Setting> settings_;
};

absl::Status ParsePatterns(std::string_view text, std::vector<std::string>& patterns) {
  patterns = SplitList(text);
  const bool valid = !patterns.empty() && std::ranges::all_of(text, [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("._-*, ").find(letter) != std::string::npos;
  });
  if (valid) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("expected topic names, with * for any text, not \"", text, "\""));
}

#define FIELD(member) [](Options& options) { return &options.member; }

void AddKafka(Builder& table) {
  table.Section("Kafka");
  table.Text("brokers", "HOST:PORT,...", FIELD(kafka.brokers), "Kafka's bootstrap servers");
  table.Last().list = true;
  Setting& topics = table.Add("topics", "PATTERN,...",
                              "Topics to serve, including those created later; * matches any text");
  topics.list = true;
  topics.parse = [](std::string_view text, Options& o) { return ParsePatterns(text, o.topics); };
  topics.format = [](const Options& options) { return absl::StrJoin(options.topics, ","); };
  table.Duration("connect-timeout", FIELD(connect_timeout), absl::Milliseconds(100),
                 "How long to wait for Kafka at start before exiting");
  table.Duration("time-skew", FIELD(time_skew), absl::ZeroDuration(),
                 "How far Kafka timestamps may go backwards within a partition; raise it if "
                 "producers' clocks differ by more");
}

void AddRegistry(Builder& table) {
  table.Section("Schema registry");
  table.Text("schema-registry", "URL", FIELD(registry.url),
             "A Confluent-compatible registry, for Avro, Protobuf and JSON Schema");
  table.Text("schema-registry-ca", "FILE", FIELD(registry.ca),
             "CA certificate for verifying the registry; if unset, the system's CAs");
  table.Text("schema-registry-cert", "FILE", FIELD(registry.cert),
             "Client certificate to present to the registry");
  table.Text("schema-registry-key", "FILE", FIELD(registry.key),
             "Private key of --schema-registry-cert");
  table.Text("schema-registry-user", "NAME", FIELD(registry.user),
             "User name for basic authentication to the registry");
  table.Text(
      "schema-registry-password", "SECRET", FIELD(registry.password),
      "Password for the registry; other users can see a flag, so prefer the variable or a file");
  table.Text("schema-registry-password-file", "FILE", FIELD(registry.password_file),
             "File with the registry's password, reread for each request");
  table.Text("schema-registry-token", "SECRET", FIELD(registry.token),
             "Bearer token for the registry; other users can see a flag, so prefer the variable or "
             "a file");
  table.Text("schema-registry-token-file", "FILE", FIELD(registry.token_file),
             "File with the registry's bearer token, reread for each request");
}

void AddServing(Builder& table) {
  table.Section("Serving");
  table.Address("listen", FIELD(listen), "Address for gRPC; port 0 picks a free port");
  table.Address("http-listen", FIELD(http_listen),
                "Address for metrics, health probes and the status page");
  table.Duration("max-lag", FIELD(max_lag), absl::Milliseconds(500),
                 "How late a stream's updates may be before it is told that it is not live");
  table.Count("shards", FIELD(shards), 0, 256,
              "Decoding threads in each lane; 0 chooses by the number of cores");
  table.Count("lanes", FIELD(lanes), 0, 64,
              "Independent paths from Kafka to the streams, besides the one for bulk topics; 0 "
              "chooses by the number of cores");
  table.Choice("log-format", "text|json", FIELD(log.format), "Format of the log on standard error");
  table.Choice("log-level", "debug|info|warning|error", FIELD(log.level),
               "Lowest level to log; debug includes gRPC's own log");
}

void AddGroup(Builder& table) {
  table.Section("Group");
  table.Text("group", "NAME", FIELD(group),
             "Join this group of gateways, which divide the partitions; if unset, run as a "
             "replica, which reads them all");
  table.Text("replica-group", "NAME", FIELD(replica_group),
             "Kafka consumer group of a replica; if unset, tickgate-HOST-PORT");
  table.Address("advertise", FIELD(advertise),
                "Address at which other members reach this one; if unset, that of --listen");
  table.Text("state-dir", "DIR", FIELD(state_dir),
             "Folder for local checkpoints and the history cache");
  table.Bytes("history-bytes", FIELD(history_bytes), 0, 1024 * 1024 * kGiB,
              "Disk space for the history cache, in --state-dir; 0 turns the cache off");
  table.Duration("checkpoint-interval", FIELD(checkpoint_interval), absl::Milliseconds(100),
                 "How often changed rows are saved; a shorter interval leaves less to reread at a "
                 "restart or takeover");
  table.Duration("session-timeout", FIELD(session_timeout), absl::Seconds(1),
                 "How long an unresponsive member keeps its partitions; brokers set a minimum");
}

void AddAccess(Builder& table) {
  table.Section("Access");
  table.Text("tls-cert", "FILE", FIELD(access.tls_cert),
             "The gateway's PEM certificate chain; turns TLS on");
  table.Text("tls-key", "FILE", FIELD(access.tls_key), "Private key of --tls-cert");
  table.Text("tls-client-ca", "FILE", FIELD(access.tls_client_ca),
             "Require client certificates signed by this CA");
  table.Text("tokens", "FILE", FIELD(access.tokens),
             "Admit only the tokens and certificates listed in this file");
  table.Text(
      "jwt-issuer", "URL", FIELD(access.jwt_issuer),
      "Also admit JWTs from this OIDC issuer; the --tokens file maps their claims to rights");
  table.Text("jwt-audience", "NAME", FIELD(access.jwt_audience),
             "Value that a JWT's aud claim must contain");
  table.Text("jwt-keys", "FILE", FIELD(access.jwt_keys),
             "JWKS file with the issuer's keys; if unset, they are fetched by OIDC discovery");
  table.Text("jwt-ca", "FILE", FIELD(access.jwt_ca),
             "CA certificate for verifying the issuer; if unset, the system's CAs");
  table.Text("audit-log", "FILE", FIELD(audit_log),
             "File that records who received what, as JSON Lines; - is standard output");
  table.Switch("insecure", FIELD(access.insecure),
               "Allow listening beyond loopback without TLS and authentication");
  table.Text("peer-ca", "FILE", FIELD(access.peer_ca),
             "CA certificate for verifying other members; if unset, --tls-client-ca, or else the "
             "system's CAs");
  table.Text("peer-token-file", "FILE", FIELD(access.peer_token_file),
             "File with the token that this member presents to other members");
}

void AddPublishing(Builder& table) {
  table.Section("Publishing");
  Setting& topics =
      table.Add("publish-topics", "PATTERN,...",
                "Served topics that clients may publish to; if unset, publishing is off");
  topics.list = true;
  topics.parse = [](std::string_view text, Options& options) {
    options.publish_topics.clear();
    absl::Status status =
        text.empty() ? absl::OkStatus() : ParsePatterns(text, options.publish_topics);
    for (std::string& pattern : options.publish_topics) pattern = FullTopicPattern(pattern);
    return status;
  };
  topics.format = [](const Options& options) { return absl::StrJoin(options.publish_topics, ","); };
  table.Count("max-publish-rate", FIELD(limits.publish_rate), 1, kBillion,
              "Records per second that each authenticated caller may publish");
  table.Bytes("max-publish-bytes", FIELD(limits.publish_bytes), kKiB, 1024 * kGiB,
              "Memory for published records that Kafka has not yet acknowledged");
}

void AddLimits(Builder& table) {
  table.Section("Limits");
  table.Bytes("max-request-bytes", FIELD(limits.request_bytes), kKiB, kGiB,
              "Size of the largest request that is accepted");
  table.Count("max-symbols-per-request", FIELD(limits.symbols_per_request), 1, kBillion,
              "Symbols, prefixes and contracts in one request");
  table.Count("max-streams", FIELD(limits.streams), 1, kBillion, "Streams open at once");
  table.Count("max-replays", FIELD(limits.replays), 1, kBillion,
              "Streams open at once that asked for past records and are not yet live");
  table.Count("replay-readers", FIELD(limits.replay_readers), 1, 256,
              "Kafka readers that streams share to catch up; raise it if replays wait");
  table.Bytes("max-outbox-bytes", FIELD(limits.outbox_bytes), kKiB, kGiB,
              "Unsent updates that one stream may have before it counts as slow");
  table.Bytes("max-buffered-bytes", FIELD(limits.buffered_bytes), kKiB, 1024 * kGiB,
              "Memory for the unsent updates of all streams together");
  table.Bytes("max-ring-bytes", FIELD(limits.ring_bytes), 0, 1024 * kGiB,
              "Memory for recent records, so that a short catch-up need not read Kafka");
  table.Count("max-rows", FIELD(limits.rows), 1, kBillion,
              "Latest rows to keep; beyond this, the oldest are evicted");
  table.Bytes("max-row-bytes", FIELD(limits.row_bytes), kKiB, 1024 * kGiB,
              "Memory for latest rows; beyond this, the oldest are evicted");
  table.Count("max-partitions", FIELD(limits.partitions), 1, kBillion,
              "Total partitions to serve; a topic that would exceed this is not served");
  table.Bytes("max-payload-bytes", FIELD(limits.payload.max_bytes), 64, kGiB,
              "A larger update is sent without its body; gRPC clients accept 4MiB by default");
  table.Count("max-payload-depth", FIELD(limits.payload.max_depth), 1, 1000,
              "Deepest nesting allowed in a payload");
}

absl::Status CheckRegistry(const RegistryOptions& registry) {
  const bool has_password = !registry.password.empty() || !registry.password_file.empty();
  const bool has_token = !registry.token.empty() || !registry.token_file.empty();
  const char* problem = nullptr;
  if (has_password == registry.user.empty()) {
    problem = "--schema-registry-user and its password go together";
  } else if (has_password && has_token) {
    problem = "give the schema registry a password or a token, not both";
  } else if (registry.cert.empty() != registry.key.empty()) {
    problem = "--schema-registry-cert and --schema-registry-key go together";
  } else if (registry.url.empty() && (has_password || has_token || !registry.ca.empty())) {
    problem = "there are settings for a schema registry, but no --schema-registry";
  }
  absl::Status status = problem == nullptr ? absl::OkStatus() : absl::InvalidArgumentError(problem);
  if (const absl::Status url = CheckUrl(registry.url); !registry.url.empty() && !url.ok()) {
    return At("--schema-registry", url);
  }
  for (const std::string& file :
       {registry.ca, registry.cert, registry.key, registry.password_file, registry.token_file}) {
    if (!file.empty()) status.Update(ReadSecretFile(file).status());
  }
  return status;
}

absl::Status CheckJwt(const AccessOptions& access) {
  const std::string& issuer = access.jwt_issuer;
  const char* problem = nullptr;
  if (issuer.empty() != access.jwt_audience.empty()) {
    problem = "--jwt-issuer and --jwt-audience go together";
  } else if (issuer.empty() && (!access.jwt_keys.empty() || !access.jwt_ca.empty())) {
    problem = "--jwt-keys and --jwt-ca need --jwt-issuer";
  } else if (!issuer.empty() && access.tokens.empty()) {
    problem = "--jwt-issuer needs --tokens, the file that says which claims may have what";
  } else if (!issuer.empty() && access.jwt_keys.empty() &&
             !(CheckUrl(issuer).ok() && IsPrivateUrl(issuer))) {
    problem = "--jwt-issuer must be an https URL, or on loopback, unless --jwt-keys has its keys";
  }
  if (problem != nullptr) return absl::InvalidArgumentError(problem);
  return access.jwt_ca.empty() ? absl::OkStatus() : ReadTextFile(access.jwt_ca).status();
}

#undef FIELD

}  // namespace

const std::vector<Setting>& Settings() {
  static const std::vector<Setting>* const settings = [] {
    Builder table;
    for (const auto add :
         {AddKafka, AddRegistry, AddServing, AddGroup, AddAccess, AddPublishing, AddLimits})
      add(table);
    return new std::vector<Setting>(table.Take());
  }();
  return *settings;
}

std::string SettingsTable() {
  std::string table = "| Setting | Default | Meaning |\n|---|---|---|\n";
  for (const Setting& setting : Settings()) {
    const std::string value = setting.format(Options());
    absl::StrAppend(&table, "| `--", setting.name, setting.placeholder.empty() ? "" : " ",
                    absl::StrReplaceAll(setting.placeholder, {{"|", "\\|"}}), "` | ",
                    value.empty() ? "" : absl::StrCat("`", value, "`"), " | ", setting.help,
                    " |\n");
  }
  return table;
}

absl::Status CheckConsistency(const Options& options) {
  const AccessOptions& access = options.access;
  const char* problem = nullptr;
  if (access.tls_cert.empty() != access.tls_key.empty()) {
    problem = "--tls-cert and --tls-key go together";
  } else if (access.tls_cert.empty() && !access.tls_client_ca.empty()) {
    problem = "--tls-client-ca needs --tls-cert and --tls-key";
  } else if (access.tls_cert.empty() && !access.peer_ca.empty()) {
    problem = "--peer-ca needs --tls-cert and --tls-key, as members use TLS all or none";
  } else if (options.history_bytes > 0 && options.state_dir.empty()) {
    problem = "--history-bytes needs --state-dir, the folder to keep the cache in";
  } else if (options.history_bytes > 0 && options.history_bytes < 64 * kKiB) {
    problem = "--history-bytes must be 0 or at least 64KiB; give a unit, as in 20GiB";
  } else if (options.kafka.brokers.empty()) {
    problem = "--brokers is empty";
  } else if (!options.group.empty() && !options.replica_group.empty()) {
    problem = "give --group for a member or --replica-group for a replica, not both";
  }
  if (problem != nullptr) return absl::InvalidArgumentError(problem);
  absl::Status status = CheckRegistry(options.registry);
  status.Update(CheckJwt(access));
  return status;
}

}  // namespace tickgate::gateway
