#include "kafka/handle.h"

#include <sys/socket.h>
#include <syslog.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <future>
#include <limits>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/mutex.h"
#include "kafka/api_keys.h"
#include "kafka/connect_pacer.h"
#include "kafka/token_settings.h"
#include "kafka/token_source.h"

namespace tickgate::kafka {
namespace {

constexpr const char* kInterceptor = "tickgate";
constexpr const char* kFetchLimit = "fetch.max.bytes";
constexpr const char* kFetchWait = "fetch.wait.max.ms";
constexpr std::chrono::milliseconds kCloseTimeout(700);
// librdkafka repeats a lasting failure every 30 s, so an older one is over.
constexpr absl::Duration kCauseLifetime = absl::Seconds(45);

// Log facilities that tell of connections, or of what a returned Status says anyway.
constexpr auto kChatter = std::to_array<std::string_view>(
    {"BROKER", "COMMITFAIL", "CONFWARN", "ERROR", "FAIL", "FATAL", "GETPID", "LIBSASL", "MOCK",
     "REQTMOUT", "SASL", "SSL", "TERMINATE", "TXNERR"});

// Those in which librdkafka says that an OIDC issuer gave it no token.
constexpr auto kIssuerFailures = std::to_array<std::string_view>({"JWT", "OIDC"});

// The states of a connection that a broker has accepted and that is not yet usable.
constexpr auto kHandshakeStates = std::to_array<std::string_view>(
    {"APIVERSION_QUERY", "AUTH_HANDSHAKE", "AUTH_LEGACY", "AUTH_REQ", "REAUTH", "SSL_HANDSHAKE"});

// Each connection has a thread, which reports its states and its failures.
thread_local bool in_handshake = false;
thread_local bool in_sign_in = false;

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
  Context(void* owner, std::shared_ptr<TokenSource> tokens)
      : owner_(owner), tokens_(std::move(tokens)) {}

  void* owner() const { return owner_; }
  bool has_sent_fetch() const { return has_sent_fetch_; }
  absl::Status OnOpened(rd_kafka_t* client) {
    return tokens_ == nullptr ? absl::OkStatus() : tokens_->Add(client);
  }
  void OnClosing(rd_kafka_t* client) {
    pacer_.Stop();
    if (tokens_ != nullptr) std::exchange(tokens_, nullptr)->Remove(client);
  }

  static rd_kafka_resp_err_t Intercept(rd_kafka_t* client, const rd_kafka_conf_t* /*conf*/,
                                       void* context, char* /*error*/, size_t /*error_size*/) {
    rd_kafka_interceptor_add_on_thread_start(client, kInterceptor, &OnThreadStart, context);
    rd_kafka_interceptor_add_on_broker_state_change(client, kInterceptor, &OnState, context);
    rd_kafka_interceptor_add_on_request_sent(client, kInterceptor, &OnRequest, context);
    return rd_kafka_interceptor_add_on_response_received(client, kInterceptor, &OnResponse,
                                                         context);
  }

  // The one callback before a connection in which librdkafka holds no lock.
  static int OpenSocket(int domain, int type, int protocol, void* context) {
    static_cast<Context*>(context)->pacer_.BeforeAttempt();
    return socket(domain, type | SOCK_CLOEXEC, protocol);
  }

  static void Log(const rd_kafka_t* client, int level, const char* facility, const char* text) {
    auto* context = static_cast<Context*>(rd_kafka_opaque(client));
    if (context != nullptr && level < LOG_DEBUG && std::string_view(facility) == "FAIL") {
      context->Remember(text);
    }
    // The text may quote the issuer's answer, which is not for clients.
    if (context != nullptr && level <= LOG_ERR &&
        std::ranges::count(kIssuerFailures, facility) > 0) {
      context->Remember("sasl.oauthbearer.token.endpoint.url gives no token; the log says why");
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
    if (tokens_ != nullptr) {
      if (std::string problem = tokens_->Problem(); !problem.empty()) return problem;
    }
    const MutexLock lock(mutex_);
    const absl::Time now = absl::Now();
    // A host's other address, which nobody listens on, must not hide handshakes that keep failing.
    const Cause& cause = now - handshake_.time < absl::Seconds(2) ? handshake_ : last_;
    if (now - cause.time >= kCauseLifetime) return "";
    if (cause.signing_in && tokens_ != nullptr) {
      return cause.text +
             " (is the token from an issuer, and for an audience, that Kafka accepts?)";
    }
    return cause.hung_up ? cause.text + " (does security.protocol match the listener?)"
                         : cause.text;
  }

  Fetched TakeFetched() {
    const MutexLock lock(mutex_);
    return std::exchange(fetched_, {});
  }

 private:
  struct Cause {
    std::string text;  // librdkafka's, for people only.
    absl::Time time = absl::InfinitePast();
    bool hung_up = false;     // The broker closed the connection at our first request.
    bool signing_in = false;  // The broker had been sent our credentials.
  };

  // librdkafka's threads block every signal, and a fault whose signal is blocked kills the process
  // without running the handler that would log it.
  static rd_kafka_resp_err_t OnThreadStart(rd_kafka_t* /*client*/, rd_kafka_thread_type_t /*type*/,
                                           const char* /*name*/, void* /*context*/) {
    sigset_t faults;
    sigemptyset(&faults);
    for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP}) {
      sigaddset(&faults, fault);
    }
    pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  static rd_kafka_resp_err_t OnState(rd_kafka_t* /*client*/, int32_t /*broker*/,
                                     const char* /*protocol*/, const char* /*host*/, int /*port*/,
                                     const char* state, void* /*context*/) {
    in_handshake = std::ranges::count(kHandshakeStates, state) > 0;
    in_sign_in = std::string_view(state) == "AUTH_REQ";
    if (std::string_view(state) == "UP") ConnectPacer::OnConnected();
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  static rd_kafka_resp_err_t OnRequest(rd_kafka_t* /*client*/, int /*socket*/,
                                       const char* /*broker_name*/, int32_t /*broker*/,
                                       int16_t api_key, int16_t /*version*/, int32_t /*request*/,
                                       size_t /*size*/, void* context) {
    if (api_key == kFetchKey) static_cast<Context*>(context)->has_sent_fetch_ = true;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  // Also called for a request whose connection has failed, after that has been logged.
  static rd_kafka_resp_err_t OnResponse(rd_kafka_t* /*client*/, int /*socket*/,
                                        const char* /*broker_name*/, int32_t broker,
                                        int16_t api_key, int16_t /*version*/, int32_t /*request*/,
                                        size_t size, int64_t /*round_trip*/,
                                        rd_kafka_resp_err_t code, void* context) {
    auto& self = *static_cast<Context*>(context);
    if (api_key == kFetchKey && code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      const auto bytes = static_cast<int64_t>(size);
      const MutexLock lock(self.mutex_);
      self.fetched_.Add({bytes, bytes, uint64_t{1} << (static_cast<uint32_t>(broker) % 64)});
    } else if (api_key == kApiVersionsKey && code == RD_KAFKA_RESP_ERR__TRANSPORT) {
      const MutexLock lock(self.mutex_);
      self.handshake_.hung_up = true;
      if (self.last_.time == self.handshake_.time) self.last_.hung_up = true;
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  void Remember(std::string_view text) {
    const MutexLock lock(mutex_);
    last_ = {.text = OneLine(text), .time = absl::Now(), .signing_in = in_sign_in};
    if (in_handshake) handshake_ = last_;
  }

  void* const owner_;
  std::shared_ptr<TokenSource> tokens_;  // May be null. librdkafka's threads do not use it.
  ConnectPacer pacer_;
  std::atomic<bool> has_sent_fetch_ = false;
  mutable Mutex mutex_;
  Cause last_ ABSL_GUARDED_BY(mutex_);
  Cause handshake_ ABSL_GUARDED_BY(mutex_);
  Fetched fetched_ ABSL_GUARDED_BY(mutex_);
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
    if (IsTokenSetting(name)) continue;
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      return absl::InvalidArgumentError(absl::StrCat("librdkafka refuses the value of ", name));
    }
  }

  absl::StatusOr<std::shared_ptr<TokenSource>> tokens = TokenSource::For(settings, conf.get());
  if (!tokens.ok()) return tokens.status();

  auto context = std::make_unique<Context>(callbacks.owner, *std::move(tokens));
  rd_kafka_conf_set_opaque(conf.get(), context.get());
  rd_kafka_conf_set_log_cb(conf.get(), &Context::Log);
  rd_kafka_conf_set_socket_cb(conf.get(), &Context::OpenSocket);
  rd_kafka_conf_interceptor_add_on_new(conf.get(), kInterceptor, &Context::Intercept,
                                       context.get());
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
  std::unique_ptr<Handle> handle(new Handle(client, std::move(context), config.brokers));
  if (absl::Status status = handle->context_->OnOpened(client); !status.ok()) return status;
  return handle;
}

Handle::Handle(rd_kafka_t* client, std::unique_ptr<Context> context, std::string brokers)
    : client_(client), context_(std::move(context)), brokers_(std::move(brokers)) {}

Handle::~Handle() {
  context_->OnClosing(client_);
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

Fetched Handle::TakeFetched() { return context_->TakeFetched(); }

int64_t Handle::fetch_limit() const { return Number(kFetchLimit); }

void Handle::SetFetchLimit(int64_t bytes) { SetNumber(kFetchLimit, bytes); }

void Handle::ExtendFetchWait(absl::Duration wait) {
  if (ToMillis(wait) > Number(kFetchWait)) SetNumber(kFetchWait, ToMillis(wait));
}

bool Handle::has_sent_fetch() const { return context_->has_sent_fetch(); }

int64_t Handle::Number(const char* setting) const {
  std::array<char, 32> text{};
  size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(client_), setting, text.data(), &size);
  int64_t value = 0;
  return absl::SimpleAtoi(text.data(), &value) ? value : 0;
}

void Handle::SetNumber(const char* setting, int64_t value) {
  // librdkafka does not promise that a running client's settings can change. But those of a fetch
  // are plain ints that it reads for each request, and a new client would cost a reconnection.
  auto* conf = const_cast<rd_kafka_conf_t*>(rd_kafka_conf(client_));  // NOLINT(*-const-cast)
  std::array<char, 128> error{};
  rd_kafka_conf_set(conf, setting, absl::StrCat(value).c_str(), error.data(), error.size());
}

}  // namespace tickgate::kafka
