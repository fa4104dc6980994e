#pragma once

#include <functional>
#include <string>

#include "dispatch/resources.h"
#include "gateway/config/options.h"
#include "gateway/group/directory.h"
#include "gateway/group/peers.h"
#include "gateway/ingest/cluster_watch.h"
#include "gateway/ingest/lag.h"
#include "gateway/ingest/lanes.h"

namespace tickgate::gateway {

// Where the answers to requests are: in this gateway's lanes, in Kafka, or with other members.
struct Backend {
  const Options& options;
  ClusterWatch& cluster;
  Lanes& lanes;
  dispatch::Resources& resources;
  Directory& directory;
  Peers& peers;
  // Unavailable, with the reason, while the gateway should take no new request.
  std::function<absl::Status()> readiness;
  std::function<Troubles()> troubles;

  // For a partition that the lanes lack: the address of the member that has it.
  absl::StatusOr<std::string> OtherOwner(const dispatch::Partition& partition) const {
    if (!options.group.empty()) return directory.OwnerOf(partition);
    return absl::UnavailableError(partition.key + " is being restored");
  }
};

}  // namespace tickgate::gateway
