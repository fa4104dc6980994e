#include "kafka/client_config.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <memory>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "kafka/token_settings.h"

namespace tickgate::kafka {
namespace {

struct Reserved {
  std::string_view name;
  std::string_view value;  // The one value that does no harm, if there is one.
  std::string_view reason;
};

constexpr auto kReserved = std::to_array<Reserved>({
    {"allow.auto.create.topics", "false", "a mistyped name would become a topic"},
    {"auto.commit.enable", "false", "only released records are committed"},
    {"auto.offset.reset", "error", "it would skip or repeat records silently"},
    {"bootstrap.servers", "", "use --brokers"},
    {"delivery.report.only.error", "false", "acknowledged records are counted"},
    {"enable.auto.commit", "false", "only released records are committed"},
    {"enable.auto.offset.store", "false", "only released records are committed"},
    {"enable.idempotence", "true", "a retry could repeat or reorder records"},
    {"enable.partition.eof", "true", "a reader must know when it has caught up"},
    {"group.id", "", "use --group"},
    {"group.protocol", "classic", "only the classic protocol is supported"},
    {"isolation.level", "read_committed", "aborted records would be served"},
    {"log.queue", "false", "the log is not polled"},
    {"metadata.broker.list", "", "use --brokers"},
    {"partitioner", "murmur2_random", "the feed is partitioned by Murmur2"},
    {"transactional.id", "", "each producer chooses its own"},
});

bool IsSecret(std::string_view name) {
  return absl::StrContains(name, "password") || absl::StrContains(name, "secret") ||
         absl::StrContains(name, "key") || absl::StartsWith(name, "sasl.oauthbearer") ||
         absl::StrContains(name, "jaas");
}

absl::Status Refuse(std::string_view name, std::string_view why) {
  return absl::InvalidArgumentError(
      absl::StrCat("Kafka setting \"", absl::CHexEscape(name), "\" ", why));
}

}  // namespace

absl::Status Validate(const ClientConfig& config) {
  if (config.brokers.find_first_not_of(" ,") == std::string::npos) {
    return absl::InvalidArgumentError("no Kafka brokers are named: use --brokers HOST:PORT");
  }
  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(
      rd_kafka_conf_new(), rd_kafka_conf_destroy);
  for (const auto& [name, value] : config.settings) {
    if (IsTokenSetting(name)) continue;
    for (const Reserved& reserved : kReserved) {
      if (absl::StripPrefix(name, "topic.") == reserved.name &&
          (reserved.value.empty() || value != reserved.value)) {
        return Refuse(name, absl::StrCat("cannot be changed: ", reserved.reason));
      }
    }
    if (name == "partition.assignment.strategy" && value != "cooperative-sticky" &&
        value != "roundrobin") {
      return Refuse(name, "must be cooperative-sticky or roundrobin");
    }
    std::array<char, 512> error{};
    const rd_kafka_conf_res_t result =
        rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size());
    if (result == RD_KAFKA_CONF_UNKNOWN) return Refuse(name, "is unknown to librdkafka");
    if (result != RD_KAFKA_CONF_OK) {
      if (IsSecret(name) && !value.empty() && absl::StrContains(error.data(), value)) {
        return Refuse(name, "has a value that librdkafka refuses");
      }
      return Refuse(name, absl::StrCat("is refused: ", absl::StripAsciiWhitespace(error.data())));
    }
  }
  return absl::OkStatus();
}

}  // namespace tickgate::kafka
