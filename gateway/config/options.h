// Everything that can be set on a gateway, with its default.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "kafka/client_config.h"
#include "market/encoder.h"
#include "market/topic.h"

namespace tickgate::gateway {

inline constexpr std::string_view kVersion = "0.2.0";

struct Limits {
  int64_t request_bytes = int64_t{4} << 20;
  int64_t symbols_per_request = 20'000;  // Symbols, prefixes and contracts together.
  int64_t streams = 10'000;
  int64_t replays = 256;  // Streams at once that asked for a start_time and are not yet live.
  int64_t replay_readers = 4;
  int64_t outbox_bytes = int64_t{8} << 20;      // Per stream.
  int64_t buffered_bytes = int64_t{256} << 20;  // All streams together.
  int64_t ring_bytes = int64_t{64} << 20;       // Recent records, for short holes.
  int64_t rows = 2'000'000;
  int64_t row_bytes = int64_t{1} << 30;
  int64_t partitions = 10'000;
  market::PayloadLimits payload;
  int64_t publish_rate = 50'000;              // Records a second, for each principal.
  int64_t publish_bytes = int64_t{32} << 20;  // That Kafka has yet to acknowledge.
  // Of updates in one response, which with its positions stays under 1 MiB. It has no flag.
  int64_t response_bytes = int64_t{768} << 10;
};

struct AccessOptions {
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string tokens;
  std::string jwt_issuer;
  std::string jwt_audience;
  std::string jwt_keys;  // A JWKS file, in place of the issuer's discovery document.
  std::string jwt_ca;
  bool insecure = false;
  // For calls to other members: the authority of their certificates, and a file with our token.
  std::string peer_ca;
  std::string peer_token_file;
};

struct RegistryOptions {
  std::string url;  // Empty if there is none.
  std::string ca;
  std::string cert;
  std::string key;
  std::string user;
  // A secret is given itself, or as a file that is read for each request.
  std::string password;
  std::string password_file;
  std::string token;
  std::string token_file;
};

struct LogOptions {
  std::string format = "text";  // Or "json".
  std::string level = "info";   // Or "debug", "warning" or "error".
};

struct Options {
  market::TopicSettings SettingsOf(const std::string& topic) const {
    const auto own = topic_settings.find(topic);
    market::TopicSettings settings =
        own != topic_settings.end() ? own->second : market::DefaultSettings(topic);
    settings.schemas = schemas;
    return settings;
  }

  kafka::ClientConfig kafka{.brokers = "127.0.0.1:9092"};
  std::string group;          // Empty for a replica, which reads everything in a group of its own.
  std::string replica_group;  // The name of that group. Empty: by the host and the port.
  std::vector<std::string> topics = {"market_data.*", "signals.*"};
  std::vector<std::string> publish_topics;
  std::string listen = "127.0.0.1:50051";      // Port 0 takes a free one.
  std::string http_listen = "127.0.0.1:9464";  // Likewise.
  std::string advertise;                       // Empty: the address that is listened on.
  int shards = 0;                              // Zero: by the number of cores.
  int lanes = 0;                               // For topics that are not bulk. Zero: likewise.
  std::string state_dir;
  int64_t history_bytes = 0;  // Of the history cache, in `state_dir`. Zero: there is none.
  absl::Duration checkpoint_interval = absl::Seconds(30);
  absl::Duration session_timeout = absl::Seconds(10);
  // How far record times may step back in a log that counts as being in order.
  absl::Duration time_skew = absl::Minutes(1);
  // An update that is this late when it is sent is not called live.
  absl::Duration max_lag = absl::Seconds(5);
  // How long Kafka may be unreachable at start before the gateway gives up.
  absl::Duration connect_timeout = absl::Seconds(10);
  std::string audit_log;  // A file, "-" for standard output, or empty for none.
  RegistryOptions registry;
  AccessOptions access;
  Limits limits;
  LogOptions log;
  // By full topic name, complete. Other topics have market::DefaultSettings.
  std::map<std::string, market::TopicSettings> topic_settings;
  // The connection to `registry`, once the program has made it.
  std::shared_ptr<market::SchemaSource> schemas;
};

}  // namespace tickgate::gateway
