#include "tests/simulation/model_gateway.h"

#include <algorithm>
#include <utility>

#include "dispatch/sources/replay.h"
#include "gateway/planning/symbol_search.h"
#include "tests/simulation/model_link.h"

namespace tickgate::simulation {

using dispatch::Budget;
using dispatch::Partition;

ModelGateway::ModelGateway(ModelGroup& group, size_t number, const Setup& setup)
    : group_(group),
      number_(number),
      lends_(setup.lends),
      tasks_(setup.tasks),
      options_{.limits = setup.limits},
      resources_{Budget(setup.limits.buffered_bytes),
                 Budget(setup.limits.rows),
                 Budget(setup.limits.row_bytes),
                 Budget(setup.limits.row_bytes),
                 Budget(setup.limits.streams * dispatch::kStreamBytes),
                 setup.page_rows,
                 setup.tasks,
                 setup.max_lag_ns,
                 /*time_skew_ns=*/20,
                 /*seam_ns=*/std::min(setup.max_lag_ns, kSecond)},
      cluster_(options_, kLanes - 1, group.log, {tasks_, tasks_, tasks_}, [] {}),
      partitions_((*cluster_.FreshTopology(0))->AllPartitions()),
      polled_(partitions_.size()),
      feeders_{tasks_, tasks_, [this](auto errand) { archive_.Add(std::move(errand)); }},
      lanes_(kLanes - 1, setup.limits.ring_bytes, resources_),
      archive_({lanes_, resources_, sightings_, *this, *this, tasks_, nullptr,
                [this](std::shared_ptr<dispatch::Errand> errand) {
                  const MutexLock lock(mutex_);
                  waiting_.push_back(std::move(errand));
                  tasks_.Post([this] { TakeTurn(); });
                }}),
      backend_{options_,
               cluster_,
               lanes_,
               resources_,
               *this,
               *this,
               feeders_,
               archive_,
               tasks_,
               tasks_,
               [] { return absl::OkStatus(); },
               [] { return gateway::Troubles(); }},
      authenticator_(*gateway::Authenticator::Create({})),
      writers_(setup.writes, 1),
      calls_(backend_, writers_, audit_) {
  for (const Partition* partition : partitions_) {
    if (Has(*partition)) Own(*partition, 0);
  }
}

std::shared_ptr<gateway::PeerCall> ModelGateway::Open(
    gateway::CallKind kind, const std::string& request,
    std::shared_ptr<gateway::PeerCall::Listener> listener) {
  const auto link = std::make_shared<ModelLink>(calls_, tasks_, std::move(listener));
  link->Start(kind, request, *authenticator_);
  return link;
}

void ModelGateway::Own(const Partition& partition, int64_t restore_end) {
  std::vector<std::unique_ptr<dispatch::OwnedPartition>> gained;
  gained.push_back(std::make_unique<dispatch::OwnedPartition>(
      partition, dispatch::PartitionImage{.topic_id = ModelLog::kTopicId}, restore_end,
      resources_));
  lanes_.Of(partition).Own(std::move(gained));
  polled_[partition.index] = 0;
}

void ModelGateway::Poll(uint32_t lane, absl::FunctionRef<int()> most,
                        dispatch::BatchBuilder& builder) {
  for (const Partition* partition : partitions_) {
    if (partition->lane != lane || !Has(*partition)) continue;
    const ModelPartition& log = group_.log.partitions()[partition->index];
    int64_t& next = polled_[partition->index];
    for (int i = most(); i > 0 && next < log.end; --i) {
      const ModelRecord* record = log.From(next);
      next = record != nullptr ? record->offset + 1 : log.end;
      record != nullptr ? builder.Add(*partition, record->view())
                        : builder.Pass(*partition, {next});
    }
  }
}

void ModelGateway::NoteEnds() {
  for (const Partition* partition : partitions_) {
    const int64_t end = group_.log.partitions()[partition->index].end;
    lanes_.Of(*partition).NoteEnd(*partition, end, end, tasks_.WallNs());
  }
}

void ModelGateway::TakeTurn() {
  thread_local market::Encoder encoder;
  dispatch::Replay replay(resources_, sightings_, encoder);
  MutexLock lock(mutex_);
  Random random(++turns_);
  std::erase_if(waiting_, [&](const auto& one) {
    if (!replay.ranges().empty() && !replay.Overlaps(*one)) return false;
    replay.Admit(one);
    return true;
  });
  lock.Unlock();
  dispatch::Partitions partitions = partitions_;
  std::erase_if(partitions, [&](const Partition* one) { return !replay.ranges().contains(one); });
  for (int reads = 1 + random.Below(80); reads > 0 && !replay.done(); --reads) {
    const Partition& partition = *random.Pick(partitions);
    const ModelPartition& log = group_.log.partitions()[partition.index];
    const ModelRecord* record = log.From(replay.ranges().at(&partition).at.next_offset);
    if (record == nullptr) {
      replay.OnEnd(partition, log.end);
    } else if (!replay.OnRecord(partition, record->view())) {
      replay.Flush(tasks_.NowNs());
    }
  }
  replay.Flush(tasks_.NowNs());
  replay.Finish();
}

bool ModelGateway::Has(const Partition& partition) const {
  const auto owner = group_.owners.find(partition.key);
  return (owner == group_.owners.end() ? 0 : owner->second) == number_;
}

absl::StatusOr<std::string> ModelGateway::OwnerOf(const Partition& partition) const {
  if (Has(partition)) return absl::UnavailableError("it is being taken over");
  return std::to_string(1 - number_);
}

std::shared_ptr<gateway::PeerCall> ModelGateway::Subscribe(
    const std::string& address, const internal::v1::SubscribeRequest& request,
    std::shared_ptr<gateway::PeerCall::Listener> listener) {
  return group_.members[std::stoi(address)].Open(gateway::CallKind::kRelayed,
                                                 request.SerializeAsString(), std::move(listener));
}

void ModelGateway::FindSymbols(const std::string& address, internal::v1::FindSymbolsRequest request,
                               OnSymbols then) {
  tasks_.Post([&other = group_.members[std::stoi(address)], request, then] {
    then(gateway::FindOwnSymbols(other.backend_, {}, request));
  });
}

void ModelGateway::ReadPast(const std::string& address, internal::v1::ReadPastRequest request,
                            OnPast then) {
  tasks_.Post([&other = group_.members[std::stoi(address)], request, then] {
    then(other.lends_ ? other.archive_.Answer(*other.cluster_.topology(), request)
                      : absl::UnimplementedError(""));
  });
}

}  // namespace tickgate::simulation
