// Wires the parts together, and starts and stops them in order.
#include "gateway/gateway.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <future>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/access/grpc_credentials.h"
#include "gateway/config/kafka_settings.h"
#include "gateway/grpc/grpc_peers.h"
#include "gateway/grpc/grpc_server.h"
#include "gateway/history/cache_service.h"
#include "gateway/history/replay_pool.h"
#include "gateway/ingest/checkpointer.h"
#include "gateway/ingest/committer.h"
#include "gateway/ingest/lag.h"
#include "gateway/ingest/ownership.h"
#include "gateway/ops/http_server.h"
#include "gateway/registry/intake_reader.h"
#include "gateway/registry/schema_registry.h"
#include "gateway/role.h"
#include "gateway/sizing.h"
#include "gateway/status_report.h"
#include "state/memory.h"

namespace tickgate::gateway {
namespace {

constexpr absl::Duration kWatchInterval = absl::Milliseconds(250);
constexpr int64_t kWatchesPerReload = 4;
constexpr int64_t kWatchesPerPositions = 20;
constexpr int kLastingGroupFailures = 5;
constexpr int kLargeJobsNice = 5;
// So many slow look-ups by time can be under way before a quick one has to wait.
constexpr int kLookUpThreads = 16;
// The member is told when topics have changed, several times since it may ask a broker that lags.
constexpr int kMemberRefreshesPerChange = 3;
constexpr absl::Duration kMemberTopicRefresh = absl::Seconds(30);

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
  RunningGateway(Options options, MakeTopic make_topic)
      : options_(std::move(options)), make_topic_(std::move(make_topic)) {}
  ~RunningGateway() override;

  absl::Status Start(AdminFactory make_admin);
  void Drain() override;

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
  Troubles CurrentTroubles() const;
  absl::Duration WatchGroup();
  absl::Duration WatchCalls();
  void Checkpoint(absl::Duration timeout);

  Options options_;  // Constant once `registry_` is made.
  const MakeTopic make_topic_;
  const std::shared_ptr<SchemaRegistry> registry_ = SchemaRegistry::ConnectFor(options_);
  const Sizing sizing_ = Sizing::For(options_);
  const int64_t start_time_ns_ = absl::GetCurrentTimeNanos();
  std::atomic<bool> started_ = false;  // Every part exists.
  std::atomic<bool> closing_ = false;
  std::atomic<int64_t> rebalances_ = 0;
  std::atomic<int> member_refreshes_due_ = 0;

  const Clock clock_{};
  dispatch::Resources resources_{
      .buffered_bytes = dispatch::Budget(options_.limits.buffered_bytes),
      .rows = dispatch::Budget(options_.limits.rows),
      .row_bytes = dispatch::Budget(options_.limits.row_bytes),
      .held_bytes = dispatch::Budget(options_.limits.row_bytes),
      .stream_bytes = dispatch::Budget(options_.limits.streams * dispatch::kStreamBytes),
      .max_lag_ns = absl::ToInt64Nanoseconds(options_.max_lag),
      .time_skew_ns = absl::ToInt64Nanoseconds(options_.time_skew)};
  const ReaderFactory make_reader_ = [this](const kafka::Reader::Options& reader) {
    return WithIntake(kafka::Reader::Create(options_.kafka, reader), options_);
  };
  const ReaderFactory make_time_reader_ = [this](const kafka::Reader::Options& reader) {
    return kafka::Reader::Create(ForReplays(options_.kafka), reader);
  };
  const ReaderFactory make_replay_reader_ = [this](const kafka::Reader::Options& reader) {
    return WithIntake(make_time_reader_(reader), options_);
  };
  std::unique_ptr<Authenticator> authenticator_;
  AuditLog audit_;
  std::unique_ptr<kafka::Admin> admin_;
  std::unique_ptr<ClusterWatch> cluster_;
  Directory directory_;
  const Role role_ = Role::For(options_, directory_);
  std::string group_;

  TaskQueue writes_{"tg-write", sizing_.writers};
  TaskQueue plans_{"tg-plan", 4};
  TaskQueue small_jobs_{"tg-feed", sizing_.writers};
  TaskQueue large_jobs_{"tg-bulk", sizing_.writers, kLargeJobsNice};
  TaskQueue topology_waiter_{"tg-describe", 1};
  TaskQueue bounds_waiter_{"tg-bounds", 1};
  TaskQueue time_waiters_{"tg-times", kLookUpThreads};
  TaskQueue past_jobs_{"tg-past", 2 * sizing_.writers, kLargeJobsNice};
  const dispatch::Feeders feeders_{small_jobs_, large_jobs_,
                                   [this](auto errand) { archive_->Add(std::move(errand)); }};

  mutable dispatch::Lanes lanes_{sizing_.tick_lanes, options_.limits.ring_bytes, resources_};
  Writers writers_{writes_, sizing_.writers};
  dispatch::Sightings sightings_;
  ReplayPool replays_{make_replay_reader_, static_cast<int>(options_.limits.replay_readers),
                      resources_, sightings_};
  TimeSampler sampler_{make_time_reader_};
  std::unique_ptr<Peers> peers_;
  std::unique_ptr<HistoryCache> cache_;
  std::unique_ptr<Archive> archive_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Calls> calls_;
  std::unique_ptr<Publisher> publisher_;

  std::unique_ptr<Checkpoints> checkpoints_;
  std::unique_ptr<Checkpointer> checkpointer_;
  std::unique_ptr<Ownership> ownership_;
  std::unique_ptr<Committer> committer_;
  std::unique_ptr<LagMeter> lag_;
  std::unique_ptr<CacheService> cache_service_;

  std::unique_ptr<GrpcServer> grpc_;
  std::unique_ptr<HttpServer> http_;

  Loop ownership_loop_;
  Loop topics_loop_;
  Loop lag_loop_;
  Loop group_loop_;
  Loop checkpoint_loop_;
  Loop expiry_loop_;
  Loop calls_loop_;
  int group_failures_ = 0;                      // In a row. The group loop's.
  int64_t watches_ = 0;                         // The calls loop's, like the next.
  absl::Status told_ = absl::UnknownError("");  // The readiness that was last logged.
};

absl::Status RunningGateway::Start(AdminFactory make_admin) {
  absl::Status status = CheckExposure(options_);
  if (status.ok()) status = kafka::Validate(options_.kafka);
  if (status.ok()) status = Keep(Authenticator::Create(options_.access), authenticator_);
  if (status.ok()) status = audit_.Open(options_.audit_log);
  if (status.ok()) status = Keep(CreateGrpcPeers(options_.access), peers_);
  if (status.ok()) status = Keep(make_admin(options_.kafka), admin_);
  if (status.ok()) status = Listen();
  if (status.ok()) status = cluster_->FreshTopology(0, options_.connect_timeout).status();
  if (status.ok()) status = Join();
  if (!status.ok()) return status;
  LOG(INFO) << DescribeMemoryBudget(options_, sizing_);
  LOG_IF(WARNING, cluster_->topology()->topics.empty() && cluster_->topology()->withheld.empty())
      << "no topic matches --topics yet; `tickgate topics create` makes the standard ones";
  for (const auto& [topic, settings] : options_.topic_settings) {
    LOG_IF(WARNING, cluster_->topology()->Find(topic) == nullptr)
        << "topic_settings names " << topic << ", which is not served now; check its full name";
  }
  started_ = true;
  StartLoops();
  return absl::OkStatus();
}

absl::Status RunningGateway::Listen() {
  const auto on_change = [this] {
    if (!started_) return;
    member_refreshes_due_ = kMemberRefreshesPerChange;
    lag_loop_.Poke();
    ownership_loop_.Poke();
    calls_->PlanAll();
  };
  cluster_ = std::make_unique<ClusterWatch>(
      options_, sizing_.tick_lanes, *admin_,
      ClusterWatch::Waiters{topology_waiter_, bounds_waiter_, time_waiters_}, on_change);
  if (options_.history_bytes > 0) {
    cache_ = std::make_unique<HistoryCache>(std::filesystem::path(options_.state_dir) / "history",
                                            options_.history_bytes);
  }
  archive_ = std::make_unique<Archive>(
      Archive::Parts{lanes_, resources_, sightings_, *role_.share, *peers_, past_jobs_,
                     cache_.get(), std::bind_front(&ReplayPool::Add, &replays_)});
  backend_ = std::make_unique<Backend>(
      Backend{options_, *cluster_, lanes_, resources_, *role_.share, *peers_, feeders_, *archive_,
              plans_, writes_, [this] { return Readiness(); }, [this] { return CurrentTroubles(); },
              std::bind_front(&TimeSampler::Ask, &sampler_)});
  calls_ = std::make_unique<Calls>(*backend_, writers_, audit_);
  publisher_ = std::make_unique<Publisher>(options_, *cluster_, make_topic_);
  const auto status = [this] { return Status(); };
  absl::Status listening = Keep(GrpcServer::Start({*backend_, *authenticator_, *calls_, *publisher_,
                                                   audit_, status, sizing_.writers}),
                                grpc_);
  if (!listening.ok()) return listening;
  const auto on_refused = [this](const std::string& peer, const absl::Status& why) {
    audit_.Write({.rpc = "status.json", .peer = peer, .status = why});
  };
  return Keep(
      HttpServer::Start(options_, *authenticator_, {status, backend_->readiness, on_refused}),
      http_);
}

absl::Status RunningGateway::Join() {
  const std::string host = HostOf(options_.listen);
  std::string address = options_.advertise;
  if (address.empty()) {
    const bool any_host = host.empty() || host == "0.0.0.0" || host == "[::]";
    address = any_host ? absl::StrCat(HostName(), ":", grpc_->port()) : grpc_address();
  }
  const MemberName name = MemberName::Of(address, options_.topics);
  group_ = role_.group(absl::StrCat("tickgate-", HostName(), "-", grpc_->port()));
  directory_.Introduce(group_, name);

  absl::Status status = Keep(role_.open_checkpoints(address, *admin_), checkpoints_);
  if (!status.ok()) return status;
  if (checkpoints_ != nullptr) {
    checkpointer_ = std::make_unique<Checkpointer>(lanes_, *role_.share, *checkpoints_);
  }
  // Only now, as the checkpoints have claimed the folder.
  if (cache_ != nullptr) {
    cache_service_ = std::make_unique<CacheService>(*cache_, lanes_, *cluster_, *admin_,
                                                    make_replay_reader_, clock_);
  }
  const auto on_change = [this] {
    if (cache_service_ != nullptr) cache_service_->Poke();
    calls_->PlanAll();
    calls_loop_.Poke();
  };
  ownership_ = std::make_unique<Ownership>(Ownership::Parts{
      *cluster_, *role_.share, lanes_, resources_, clock_, checkpoints_.get(),
      [this] { return writers_.linger_ns(); }, on_change, [this] { ownership_loop_.Poke(); }});
  status = ownership_->Start(make_reader_, sizing_.shards);
  if (!status.ok()) return status;
  ownership_loop_.Start("tg-ownership", [this] { return ownership_->Reconcile(); });

  const auto on_assignment = [this](const std::vector<kafka::TopicPartition>& assigned) {
    ++rebalances_;
    role_.share->OnAssignment(assigned);
    ownership_loop_.Poke();
    group_loop_.Poke();
  };
  auto member =
      kafka::GroupMember::Join(options_.kafka, {.group = group_,
                                                .client_id = name.ClientId(),
                                                .topics = options_.topics,
                                                .session_timeout = options_.session_timeout,
                                                .topic_refresh = kMemberTopicRefresh,
                                                .on_assignment = on_assignment});
  if (!member.ok()) return member.status();
  committer_ = std::make_unique<Committer>(lanes_, *role_.share, *std::move(member));
  lag_ = std::make_unique<LagMeter>(*admin_, *cluster_, lanes_, clock_, options_.max_lag);
  LOG(INFO) << role_.description << group_ << ", with " << sizing_.shards << " shards in each of "
            << sizing_.tick_lanes + 1 << " lanes";
  return absl::OkStatus();
}

void RunningGateway::StartLoops() {
  topics_loop_.Start("tg-topics", [this] {
    const bool answered = cluster_->Poll().ok();
    return answered ? absl::Seconds(1) : absl::Milliseconds(200);
  });
  lag_loop_.Start("tg-lag", [this] {
    if (member_refreshes_due_ > 0) {
      --member_refreshes_due_;
      committer_->RefreshTopics();
    }
    committer_->Commit();
    for (const dispatch::Partition* stuck : lag_->Measure()) {
      if (stuck->topic->waits_for_schema()) continue;
      LOG_EVERY_N_SEC(WARNING, 5) << stuck->key
                                  << " has records that do not arrive; fetching afresh";
      ownership_->Refetch(*stuck);
    }
    return std::min(absl::Seconds(1), options_.max_lag / 4);
  });
  group_loop_.Start("tg-group", [this] { return WatchGroup(); });
  calls_loop_.Start("tg-calls", [this] { return WatchCalls(); });
  expiry_loop_.Start("tg-expiry", [this] {
    lanes_.ExpireContracts(absl::Now());
    return absl::Minutes(1);
  });
  checkpoint_loop_.Start("tg-checkpoint", [this] {
    if (ownership_->restored().ok()) Checkpoint(absl::Seconds(7));
    return options_.checkpoint_interval;
  });
}

void RunningGateway::Checkpoint(absl::Duration timeout) {
  if (checkpointer_ != nullptr) checkpointer_->Save(committer_->generation(), timeout);
}

absl::Duration RunningGateway::WatchGroup() {
  const absl::StatusOr<kafka::GroupInfo> info = admin_->DescribeGroup(group_, kKafkaTimeout);
  if (absl::IsUnimplemented(info.status())) return absl::Minutes(1);
  group_failures_ = info.ok() ? 0 : group_failures_ + 1;
  LOG_IF(WARNING, group_failures_ == kLastingGroupFailures && cluster_->health().ok())
      << info.status().message();
  if (info.ok() && directory_.Update(*info)) {
    peers_->KeepOnly(directory_.addresses());
    calls_->PlanAll();
  }
  if (group_failures_ >= kLastingGroupFailures) return role_.settled_pause;
  return directory_.settled() ? role_.settled_pause : role_.unsettled_pause;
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
  calls_->Watch(cluster_->health(), CurrentTroubles());
  ++watches_;
  if (watches_ % kWatchesPerReload == 0 && authenticator_->Reload()) {
    calls_->Reauthenticate(*authenticator_);
  }
  if (watches_ % kWatchesPerPositions == 0) {
    for (dispatch::Lane& lane : lanes_.all()) lane.PublishPositions();
  }
  return kWatchInterval;
}

absl::Status RunningGateway::Readiness() const {
  if (closing_) return absl::UnavailableError("the gateway is shutting down");
  if (!started_) return absl::UnavailableError("the gateway is connecting to Kafka");
  absl::Status status = cluster_->health();
  if (status.ok()) status = ownership_->restored();
  if (status.ok() && cache_service_ != nullptr && cache_service_->IsStarting()) {
    return absl::UnavailableError("the history cache is being checked");
  }
  return status;
}

Troubles RunningGateway::CurrentTroubles() const {
  Troubles troubles = started_ ? lag_->troubles() : Troubles();
  if (registry_ == nullptr) return troubles;
  for (auto& [topic, message] : registry_->Holdups()) {
    troubles[topic] = {Trouble::kSchemaRegistry, std::move(message)};
  }
  return troubles;
}

v1::GetStatusResponse RunningGateway::Status() const {
  v1::GetStatusResponse status;
  status.set_version(kVersion);
  status.set_start_time_ns(start_time_ns_);
  status.set_time_ns(absl::GetCurrentTimeNanos());
  status.set_max_lag_seconds(absl::ToDoubleSeconds(options_.max_lag));
  const absl::Status ready = Readiness();
  status.set_ready(ready.ok());
  status.set_not_ready_reason(ready.message());
  if (!started_) return status;

  status.set_kafka_up(cluster_->health().ok());
  status.set_lag_age_seconds(lag_->age_seconds());
  *status.mutable_group() = directory_.status();
  status.mutable_group()->set_rebalances(rebalances_);
  ReportTopics(*backend_, *lag_, status);
  ReportProblems(*backend_, status);
  if (cache_service_ != nullptr) cache_service_->Report(status);
  ReportLanes(lanes_, ownership_->stats(), status);
  calls_->Report(status);
  writers_.Report(status);
  v1::Totals& totals = *status.mutable_totals();
  ReportResources(resources_, totals);
  publisher_->Report(totals);
  audit_.Report(totals);
  totals.set_jwt_key_failures(authenticator_->key_failures());
  const ReplayPool::Stats replays = replays_.stats();
  totals.set_replay_readers(replays.readers);
  totals.set_replay_readers_busy(replays.busy);
  totals.set_replays_waiting(replays.waiting);
  if (checkpointer_ != nullptr) {
    totals.set_checkpoints(checkpointer_->saved());
    totals.set_checkpoint_failures(checkpointer_->failed());
  }
  totals.set_relay_calls(peers_->calls());
  totals.set_store_buffer_bytes(state::BufferBytes());
  if (registry_ != nullptr) {
    totals.set_schemas(registry_->schemas());
    totals.set_schema_fetch_failures(registry_->failures());
  }
  return status;
}

// With Kafka gone, each wait below is a time-out, so those that can run side by side do.
void RunningGateway::Drain() {
  if (closing_.exchange(true)) return;
  const std::array loops = {&calls_loop_,  &ownership_loop_, &expiry_loop_,
                            &topics_loop_, &lag_loop_,       &group_loop_};
  for (Loop* loop : loops) loop->RequestStop();
  checkpoint_loop_.RequestStop();
  if (admin_ != nullptr) admin_->CancelLookUps();
  calls_loop_.Stop();
  if (grpc_ != nullptr) grpc_->SetServing(false);

  // A save to disk that is under way ends soon, and the last one must come after it.
  if (!role_.checkpoints_need_kafka) checkpoint_loop_.Stop();
  // Streams go on meanwhile, and the next owner has that much less to read.
  if (started_ && (!role_.checkpoints_need_kafka || cluster_->health().ok())) {
    Checkpoint(absl::Seconds(3));
  }
  auto closed = std::async(std::launch::async, [this] {
    if (calls_ != nullptr) calls_->CloseAll(absl::Seconds(1));
    if (publisher_ != nullptr) publisher_->Stop(absl::Milliseconds(500));
    grpc_ = nullptr;
    audit_.Flush();
    for (TaskQueue* tasks : {&plans_, &small_jobs_, &large_jobs_, &past_jobs_, &topology_waiter_,
                             &bounds_waiter_, &time_waiters_}) {
      tasks->Stop();
    }
    sampler_.Stop();
    replays_.Stop();
    http_ = nullptr;
  });
  if (started_) committer_->Leave();
  closed.wait();
  for (Loop* loop : loops) loop->Stop();
  cache_service_ = nullptr;
}

RunningGateway::~RunningGateway() {
  RunningGateway::Drain();
  checkpoint_loop_.Stop();
  if (ownership_ != nullptr) ownership_->Stop();
  writes_.Stop();
  peers_ = nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Gateway>> Gateway::Start(const Options& options,
                                                        AdminFactory make_admin,
                                                        MakeTopic make_topic) {
  auto gateway = std::make_unique<RunningGateway>(options, std::move(make_topic));
  if (absl::Status status = gateway->Start(make_admin); !status.ok()) return status;
  return gateway;
}

}  // namespace tickgate::gateway
