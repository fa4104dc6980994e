#include "kafka/handle.h"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <limits>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace tickgate::kafka {
namespace {

constexpr std::chrono::milliseconds kCloseTimeout(700);
// librdkafka repeats a lasting failure every 30 s, so an older one is over.
constexpr absl::Duration kCauseLifetime = absl::Seconds(45);

// Log facilities that tell of connections, or of what a returned Status says anyway.
constexpr auto kChatter = std::to_array<std::string_view>(
    {"BROKER", "COMMITFAIL", "CONFWARN", "ERROR", "FAIL", "FATAL", "GETPID", "LIBSASL", "MOCK",
     "REQTMOUT", "SASL", "SSL", "TERMINATE", "TXNERR"});

std::string OneLine(std::string_view text) {
  std::string line(absl::StripAsciiWhitespace(text));
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  return line;
}

bool IsUnreachable(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
      return true;
    default:
      return false;
  }
}

absl::StatusCode CodeOf(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
      return absl::StatusCode::kAlreadyExists;
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return absl::StatusCode::kNotFound;
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return absl::StatusCode::kPermissionDenied;
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return absl::StatusCode::kInvalidArgument;
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
      return absl::StatusCode::kAborted;
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
      return absl::StatusCode::kUnimplemented;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

}  // namespace

// What librdkafka's threads may touch. It lives until the client is destroyed.
class Handle::Context {
 public:
  explicit Context(void* owner) : owner_(owner) {}

  void* owner() const { return owner_; }

  static void Log(const rd_kafka_t* client, int level, const char* facility, const char* text) {
    auto* context = static_cast<Context*>(rd_kafka_opaque(client));
    if (context != nullptr && level < LOG_DEBUG && std::string_view(facility) == "FAIL") {
      context->Remember(text);
    }
    if (level == LOG_DEBUG) {  // Asked for with the "debug" setting.
      LOG(INFO) << "librdkafka " << facility << ": " << OneLine(text);
    } else if (level > LOG_WARNING || std::ranges::count(kChatter, facility) > 0) {
      VLOG(1) << "librdkafka " << facility << ": " << OneLine(text);
    } else {
      LOG_EVERY_N_SEC(WARNING, 5) << "librdkafka " << facility << ": " << OneLine(text);
    }
  }

  std::string LastCause() const {
    const std::scoped_lock lock(mutex_);
    const absl::Time now = absl::Now();
    // A host's other address, which nobody listens on, must not hide handshakes that keep failing.
    if (now - handshake_.time < absl::Seconds(2)) return handshake_.text;
    return now - last_.time < kCauseLifetime ? last_.text : "";
  }

 private:
  struct Cause {
    std::string text;
    absl::Time time = absl::InfinitePast();
  };

  // `text` is like "ssl://host:9092/bootstrap: CAUSE (after 2ms in state CONNECT)".
  void Remember(std::string_view text) {
    if (const size_t start = text.find(": "); start != std::string_view::npos) {
      text.remove_prefix(start + 2);
    }
    std::string cause = OneLine(text.substr(0, text.rfind(" (after ")));
    const bool hung_up =
        text.starts_with("Disconnected") && absl::StrContains(text, "in state APIVERSION_QUERY");
    if (hung_up) cause += " (does security.protocol match the listener?)";
    const bool handshake = hung_up || text.starts_with("SSL") || text.starts_with("SASL");
    const std::scoped_lock lock(mutex_);
    last_ = {std::move(cause), absl::Now()};
    if (handshake) handshake_ = last_;
  }

  void* const owner_;
  mutable std::mutex mutex_;  // Guards the rest.
  Cause last_;
  Cause handshake_;
};

PartitionList ToList(std::span<const PartitionPosition> positions) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(positions.size())));
  for (const auto& [partition, position] : positions) {
    rd_kafka_topic_partition_t* element =
        rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.partition);
    element->offset = position.next_offset;
    rd_kafka_topic_partition_set_leader_epoch(element, position.epoch);
  }
  return list;
}

std::span<const rd_kafka_topic_partition_t> Elements(const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<size_t>(list->cnt)};
}

int ToMillis(absl::Duration timeout) {
  const int64_t millis = absl::ToInt64Milliseconds(absl::Ceil(timeout, absl::Milliseconds(1)));
  // librdkafka turns it into microseconds in an int here and there.
  return static_cast<int>(std::clamp<int64_t>(millis, 0, std::numeric_limits<int>::max() / 1000));
}

absl::StatusOr<std::unique_ptr<Handle>> Handle::Open(rd_kafka_type_t type,
                                                     const ClientConfig& config,
                                                     const Settings& tuning,
                                                     const Callbacks& callbacks) {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::array<char, 512> error{};
  Settings settings = tuning;
  if (!config.brokers.empty()) settings.emplace_back("bootstrap.servers", config.brokers);
  settings.insert(settings.end(), config.settings.begin(), config.settings.end());
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      return absl::InvalidArgumentError(absl::StrCat("librdkafka refuses the value of ", name));
    }
  }

  auto context = std::make_unique<Context>(callbacks.owner);
  rd_kafka_conf_set_opaque(conf.get(), context.get());
  rd_kafka_conf_set_log_cb(conf.get(), &Context::Log);
  if (callbacks.on_delivery != nullptr) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), callbacks.on_delivery);
  }
  if (callbacks.on_rebalance != nullptr) {
    rd_kafka_conf_set_rebalance_cb(conf.get(), callbacks.on_rebalance);
  }

  rd_kafka_t* client = rd_kafka_new(type, conf.get(), error.data(), error.size());
  if (client == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("the Kafka settings are refused: ", OneLine(error.data())));
  }
  std::ignore = conf.release();  // The client has taken it.
  return std::unique_ptr<Handle>(new Handle(client, std::move(context), config.brokers));
}

Handle::Handle(rd_kafka_t* client, std::unique_ptr<Context> context, std::string brokers)
    : client_(client), context_(std::move(context)), brokers_(std::move(brokers)) {}

Handle::~Handle() {
  // Destroying waits for a name look-up under way, and for commits that no broker will take.
  std::packaged_task<void()> destroy([client = client_, context = std::move(context_)] {
    rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  });
  const std::future<void> destroyed = destroy.get_future();
  std::thread thread(std::move(destroy));
  if (destroyed.wait_for(kCloseTimeout) == std::future_status::ready) {
    thread.join();
  } else {
    thread.detach();
  }
}

void* Handle::OwnerOf(const rd_kafka_t* client) {
  return static_cast<Context*>(rd_kafka_opaque(client))->owner();
}

absl::Status Handle::Failure(std::string_view action, rd_kafka_resp_err_t code,
                             std::string_view detail) const {
  if (IsUnreachable(code)) {
    const std::string cause = context_->LastCause();
    return absl::UnavailableError(absl::StrCat("cannot reach Kafka at ", brokers_, " to ", action,
                                               ": ", cause.empty() ? "no answer in time" : cause));
  }
  return {CodeOf(code), absl::StrCat("cannot ", action, " at ", brokers_, ": ",
                                     OneLine(detail.empty() ? rd_kafka_err2str(code) : detail))};
}

absl::Status Handle::Failure(std::string_view action, const Error& error) const {
  return Failure(action, rd_kafka_error_code(error.get()), rd_kafka_error_string(error.get()));
}

}  // namespace tickgate::kafka
