// Gateways as they are in production from admission to the lanes, on a ModelLog and ModelLinks.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gateway/calls/calls.h"
#include "tests/simulation/model_log.h"

namespace tickgate::simulation {

class ModelGateway;

// The gateways that divide a log between them: one is a replica, and two are a group.
struct ModelGroup {
  ModelLog log;
  std::deque<ModelGateway> members;
  std::map<std::string, size_t> owners;  // By "topic/partition". The first member, unless listed.
  size_t size = 1;
};

class ModelGateway final : private gateway::Share, private gateway::Peers {
 public:
  static constexpr uint32_t kLanes = 3;

  struct Setup {
    gateway::Limits limits;
    int page_rows = 0;
    Executor& tasks;
    Executor& writes;
    int64_t max_lag_ns = dispatch::kForeverNs;
    bool lends = true;  // Its past, to the other member. A released gateway does not.
  };

  // It owns its partitions from their beginning.
  ModelGateway(ModelGroup& group, size_t number, const Setup& setup);

  std::shared_ptr<gateway::PeerCall> Open(gateway::CallKind kind, const std::string& request,
                                          std::shared_ptr<gateway::PeerCall::Listener> listener);
  void Own(const dispatch::Partition& partition, int64_t restore_end);
  // Adds up to `most` offsets of each owned partition of the lane. One thread for each lane.
  void Poll(uint32_t lane, absl::FunctionRef<int()> most, dispatch::BatchBuilder& builder);

  // Tells the lanes where the log ends, as the lag meter does.
  void NoteEnds();

  const dispatch::Partitions& partitions() const { return partitions_; }
  dispatch::Lanes& lanes() { return lanes_; }
  gateway::Calls& open_calls() { return calls_; }
  const dispatch::Resources& resources() const { return resources_; }

 private:
  // Reads a little from Kafka for the sources that wait.
  void TakeTurn();

  bool is_everything() const override { return group_.size == 1; }
  bool known() const override { return true; }
  bool Has(const dispatch::Partition& partition) const override;
  absl::StatusOr<std::string> OwnerOf(const dispatch::Partition& partition) const override;
  void OnAssignment(const std::vector<kafka::TopicPartition>& /*assigned*/) override {}

  std::shared_ptr<gateway::PeerCall> Subscribe(
      const std::string& address, const internal::v1::SubscribeRequest& request,
      std::shared_ptr<gateway::PeerCall::Listener> listener) override;
  void FindSymbols(const std::string& address, internal::v1::FindSymbolsRequest request,
                   OnSymbols then) override;
  void ReadPast(const std::string& address, internal::v1::ReadPastRequest request,
                OnPast then) override;
  void KeepOnly(const std::vector<std::string>& /*addresses*/) override {}
  int64_t calls() const override { return 0; }

  ModelGroup& group_;
  const size_t number_;
  const bool lends_;
  Executor& tasks_;
  const gateway::Options options_;
  dispatch::Resources resources_;
  gateway::ClusterWatch cluster_;
  const dispatch::Partitions partitions_;
  std::vector<int64_t> polled_;  // By partition index.
  const dispatch::Feeders feeders_;
  dispatch::Lanes lanes_;
  dispatch::Sightings sightings_;
  gateway::Archive archive_;
  const gateway::Backend backend_;
  const std::unique_ptr<gateway::Authenticator> authenticator_;
  gateway::Writers writers_;
  gateway::AuditLog audit_;
  gateway::Calls calls_;

  Mutex mutex_;
  std::vector<std::shared_ptr<dispatch::Errand>> waiting_ ABSL_GUARDED_BY(mutex_);
  uint64_t turns_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tickgate::simulation
