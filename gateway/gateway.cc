// Wires the parts together, and starts and stops them in order.
#include "gateway/gateway.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <future>
#include <mutex>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/access/grpc_credentials.h"
#include "gateway/ingest/lag.h"
#include "gateway/ingest/ownership.h"
#include "gateway/ingest/progress.h"
#include "gateway/ops/http_server.h"
#include "gateway/serving/grpc_server.h"
#include "gateway/sizing.h"
#include "gateway/status_report.h"

namespace tickgate::gateway {
namespace {

constexpr absl::Duration kWatchInterval = absl::Milliseconds(250);
constexpr int64_t kWatchesPerReload = 4;
constexpr int64_t kWatchesPerPositions = 20;
constexpr int64_t kWatchesPerExpiry = 240;

std::string HostName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

std::string HostOf(const std::string& address) { return address.substr(0, address.rfind(':')); }

// Moves the value of `made` into `out`, if it has one.
template <typename T>
absl::Status Keep(absl::StatusOr<T> made, T& out) {
  if (made.ok()) out = std::move(*made);
  return made.status();
}

class RunningGateway final : public Gateway {
 public:
  explicit RunningGateway(Options options) : options_(std::move(options)) {}
  ~RunningGateway() override;

  absl::Status Start();

  std::string grpc_address() const override {
    return absl::StrCat(HostOf(options_.listen), ":", grpc_->port());
  }
  std::string http_address() const override { return http_->address(); }
  v1::GetStatusResponse Status() const override;

 private:
  absl::Status Listen();
  absl::Status Join();
  void StartLoops();
  absl::Status Readiness() const;
  absl::Duration WatchGroup();
  absl::Duration WatchCalls();

  const Options options_;
  const Sizing sizing_ = Sizing::For(options_);
  const int64_t start_time_ns_ = absl::GetCurrentTimeNanos();
  std::atomic<bool> started_ = false;  // Every part exists.
  std::atomic<bool> closing_ = false;

  dispatch::Resources resources_{.buffered_bytes = dispatch::Budget(options_.limits.buffered_bytes),
                                 .rows = dispatch::Budget(options_.limits.rows),
                                 .row_bytes = dispatch::Budget(options_.limits.row_bytes),
                                 .snapshot_bytes = dispatch::Budget(options_.limits.row_bytes)};
  std::unique_ptr<Authenticator> authenticator_;
  std::unique_ptr<kafka::Admin> admin_;
  std::unique_ptr<ClusterWatch> cluster_;
  Lanes lanes_{sizing_.tick_lanes, options_.limits.ring_bytes, resources_};
  Directory directory_;

  Writers writers_{sizing_.writers};
  TaskQueue plans_{"tg-plan", 4};
  TaskQueue queries_{"tg-symbols", 1};
  ReplayPool replays_{options_.kafka, static_cast<int>(options_.limits.replay_readers), resources_};
  std::unique_ptr<Peers> peers_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Calls> calls_;

  std::unique_ptr<Checkpoints> checkpoints_;
  std::unique_ptr<Ownership> ownership_;
  std::unique_ptr<Progress> progress_;
  std::unique_ptr<LagMeter> lag_;

  std::unique_ptr<GrpcServer> grpc_;
  std::unique_ptr<HttpServer> http_;

  Loop topics_loop_;
  Loop lag_loop_;
  Loop group_loop_;
  Loop checkpoint_loop_;
  Loop calls_loop_;
  int group_failures_ = 0;                      // In a row. The group loop's.
  int64_t watches_ = 0;                         // The calls loop's, like the next.
  absl::Status told_ = absl::UnknownError("");  // The readiness that was last logged.
};

absl::Status RunningGateway::Start() {
  absl::Status status = CheckExposure(options_);
  if (status.ok()) status = kafka::Validate(options_.kafka);
  if (status.ok()) status = Keep(Authenticator::Create(options_.access), authenticator_);
  if (status.ok()) status = Keep(Peers::Create(options_), peers_);
  if (status.ok()) status = Keep(kafka::Admin::Create(options_.kafka), admin_);
  if (status.ok()) status = Listen();
  if (status.ok()) status = cluster_->FreshTopology(0, options_.connect_timeout).status();
  if (status.ok()) status = Join();
  if (!status.ok()) return status;
  LOG(INFO) << DescribeMemoryBudget(options_, sizing_);
  LOG_IF(WARNING, cluster_->topology()->topics.empty())
      << "no topic matches --topics yet; `tickgate topics create` makes the standard ones";
  started_ = true;
  StartLoops();
  return absl::OkStatus();
}

absl::Status RunningGateway::Listen() {
  cluster_ = std::make_unique<ClusterWatch>(options_, sizing_.tick_lanes, *admin_, [this] {
    if (!started_) return;
    ownership_->OnTopologyChanged();
    calls_->PlanAll();
  });
  backend_ = std::make_unique<Backend>(Backend{
      options_, *cluster_, lanes_, resources_, directory_, *peers_, [this] { return Readiness(); },
      [this] { return started_ ? lag_->troubles() : Troubles(); }});
  calls_ = std::make_unique<Calls>(
      Planner::Parts{*backend_, replays_, plans_, queries_, writers_.tasks()}, writers_);
  const auto status = [this] { return Status(); };
  absl::Status listening =
      Keep(GrpcServer::Start({*backend_, *authenticator_, *calls_, status}), grpc_);
  if (!listening.ok()) return listening;
  return Keep(HttpServer::Start(options_, *authenticator_, {status, backend_->readiness}), http_);
}

absl::Status RunningGateway::Join() {
  const std::string host = HostOf(options_.listen);
  std::string address = options_.advertise;
  if (address.empty()) {
    const bool any_host = host.empty() || host == "0.0.0.0" || host == "[::]";
    address = any_host ? absl::StrCat(HostName(), ":", grpc_->port()) : grpc_address();
  }
  const MemberName name = MemberName::Of(address, options_.topics);
  // No two replicas get the same name, or they would divide the feed between them.
  const std::string group = options_.group.empty()
                                ? absl::StrCat("tickgate-", HostName(), "-", grpc_->port())
                                : options_.group;
  directory_.Introduce(group, name);

  absl::Status status = Keep(Checkpoints::Open(options_, address, *admin_), checkpoints_);
  if (!status.ok()) return status;
  ownership_ = std::make_unique<Ownership>(Ownership::Parts{options_, *cluster_, lanes_, resources_,
                                                            checkpoints_.get(),
                                                            [this] { return writers_.linger_ns(); },
                                                            [this] {
                                                              calls_->PlanAll();
                                                              calls_loop_.Poke();
                                                            }});
  status = ownership_->Start(sizing_.shards);
  if (!status.ok()) return status;
  std::unique_ptr<kafka::GroupMember> member;
  status =
      Keep(kafka::GroupMember::Join(options_.kafka, {.group = group,
                                                     .client_id = name.ClientId(),
                                                     .topics = options_.topics,
                                                     .session_timeout = options_.session_timeout,
                                                     .on_assignment =
                                                         [this](const auto& assigned) {
                                                           ownership_->OnAssignment(assigned);
                                                           group_loop_.Poke();
                                                         }}),
           member);
  if (!status.ok()) return status;
  progress_ =
      std::make_unique<Progress>(lanes_, *ownership_, std::move(member), checkpoints_.get());
  lag_ = std::make_unique<LagMeter>(*admin_, *cluster_, lanes_);
  LOG(INFO) << (options_.group.empty() ? "a replica in group " : "a member of group ") << group
            << ", with " << sizing_.shards << " shards in each of " << sizing_.tick_lanes + 1
            << " lanes";
  return absl::OkStatus();
}

void RunningGateway::StartLoops() {
  topics_loop_.Start("tg-topics", [this] {
    const bool answered = cluster_->FreshTopology(MonotonicNs()).ok();
    return answered ? absl::Seconds(1) : absl::Milliseconds(200);
  });
  lag_loop_.Start("tg-lag", [this] {
    progress_->Commit();
    for (const dispatch::Partition* stuck : lag_->Measure()) {
      LOG_EVERY_N_SEC(WARNING, 5) << stuck->key
                                  << " has records that do not arrive; fetching afresh";
      ownership_->Refetch(*stuck);
    }
    return absl::Seconds(1);
  });
  if (!options_.embedded_broker) group_loop_.Start("tg-group", [this] { return WatchGroup(); });
  calls_loop_.Start("tg-calls", [this] { return WatchCalls(); });
  if (checkpoints_ == nullptr) return;
  checkpoint_loop_.Start("tg-checkpoint", [this] {
    if (ownership_->restored().ok()) progress_->Checkpoint(absl::Seconds(7));
    return options_.checkpoint_interval;
  });
}

absl::Duration RunningGateway::WatchGroup() {
  const absl::StatusOr<kafka::GroupInfo> info =
      admin_->DescribeGroup(directory_.group(), kKafkaTimeout);
  group_failures_ = info.ok() ? 0 : group_failures_ + 1;
  LOG_IF(WARNING, group_failures_ == 5 && cluster_->health().ok()) << info.status().message();
  if (info.ok() && directory_.Update(*info) && !options_.group.empty()) {
    peers_->KeepOnly(directory_.addresses());
    calls_->PlanAll();
  }
  if (options_.group.empty()) return absl::Seconds(directory_.settled() ? 10 : 1);
  return absl::Milliseconds(directory_.settled() ? 1'000 : 100);
}

absl::Duration RunningGateway::WatchCalls() {
  const absl::Status ready = Readiness();
  if (ready.ok() != told_.ok() || absl::IsUnknown(told_)) {
    grpc_->SetServing(ready.ok());
    LOG_IF(INFO, ready.ok()) << "ready: " << cluster_->topology()->topics.size() << " topics, "
                             << resources_.rows.used() << " rows";
    LOG_IF(WARNING, told_.ok() && !closing_) << "not ready: " << ready.message();
    told_ = ready;
  }
  calls_->Watch(cluster_->health(), lag_->troubles());
  ++watches_;
  if (watches_ % kWatchesPerReload == 0 && authenticator_->Reload()) {
    calls_->Reauthenticate(*authenticator_);
  }
  if (watches_ % kWatchesPerPositions == 0) {
    for (dispatch::Lane* lane : lanes_.all()) lane->PublishPositions();
  }
  if (watches_ % kWatchesPerExpiry == 0) lanes_.ExpireContracts(absl::Now());
  return kWatchInterval;
}

absl::Status RunningGateway::Readiness() const {
  if (closing_) return absl::UnavailableError("the gateway is shutting down");
  if (!started_) return absl::UnavailableError("the gateway is connecting to Kafka");
  absl::Status status = cluster_->health();
  return status.ok() ? ownership_->restored() : status;
}

v1::GetStatusResponse RunningGateway::Status() const {
  v1::GetStatusResponse status;
  status.set_version(kVersion);
  status.set_start_time_ns(start_time_ns_);
  status.set_time_ns(absl::GetCurrentTimeNanos());
  const absl::Status ready = Readiness();
  status.set_ready(ready.ok());
  status.set_not_ready_reason(ready.message());
  if (!started_) return status;

  status.set_kafka_up(cluster_->health().ok());
  status.set_lag_age_seconds(lag_->age_seconds());
  *status.mutable_group() = directory_.status();
  status.mutable_group()->set_rebalances(ownership_->rebalances());
  ReportTopics(*backend_, *lag_, status);
  ReportLanes(lanes_, ownership_->stats(), status);
  calls_->Report(status);
  writers_.Report(status);
  v1::Totals& totals = *status.mutable_totals();
  ReportResources(resources_, totals);
  const ReplayPool::Stats replays = replays_.stats();
  totals.set_replay_readers(replays.readers);
  totals.set_replay_readers_busy(replays.busy);
  totals.set_replays_waiting(replays.waiting);
  totals.set_checkpoints(progress_->checkpoints());
  totals.set_checkpoint_failures(progress_->checkpoint_failures());
  totals.set_relay_calls(peers_->calls());
  return status;
}

// With Kafka gone, each wait below is a time-out, so those that can run side by side do.
RunningGateway::~RunningGateway() {
  closing_ = true;
  const std::array loops = {&calls_loop_, &topics_loop_, &lag_loop_, &group_loop_,
                            &checkpoint_loop_};
  for (Loop* loop : loops) loop->RequestStop();
  calls_loop_.Stop();
  if (grpc_ != nullptr) grpc_->SetServing(false);
  if (ownership_ != nullptr) ownership_->RequestStop();

  // Streams go on meanwhile, and the next owner has that much less to read.
  if (started_ && (options_.group.empty() || cluster_->health().ok())) {
    progress_->Checkpoint(absl::Seconds(3));
  }
  auto closed = std::async(std::launch::async, [this] {
    if (calls_ != nullptr) calls_->CloseAll(absl::Seconds(1));
    grpc_ = nullptr;
    plans_.Stop();
    queries_.Stop();
    replays_.Stop();
    http_ = nullptr;
  });
  if (started_) progress_->Leave();
  closed.wait();
  for (Loop* loop : loops) loop->Stop();
  if (ownership_ != nullptr) ownership_->Stop();
  writers_.tasks().Stop();
  peers_ = nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Gateway>> Gateway::Start(const Options& options) {
  auto gateway = std::make_unique<RunningGateway>(options);
  if (absl::Status status = gateway->Start(); !status.ok()) return status;
  return gateway;
}

}  // namespace tickgate::gateway
