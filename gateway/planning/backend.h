#pragma once

#include <functional>
#include <utility>

#include "base/threads.h"
#include "dispatch/lanes/lanes.h"
#include "dispatch/sources/feeders.h"
#include "gateway/config/options.h"
#include "gateway/group/peers.h"
#include "gateway/group/share.h"
#include "gateway/history/archive.h"
#include "gateway/history/time_sampler.h"
#include "gateway/ingest/cluster_watch.h"
#include "gateway/ingest/lag.h"

namespace tickgate::gateway {

// Where the answers to requests are: in this gateway's lanes, in Kafka, or with other members.
struct Backend {
  const Options& options;
  ClusterWatch& cluster;
  dispatch::Lanes& lanes;
  dispatch::Resources& resources;
  const Share& share;
  Peers& peers;
  const dispatch::Feeders& feeders;
  Archive& archive;
  Executor& plans;   // Nothing on it waits for Kafka or a member.
  Executor& relays;  // For the short calls that steer a relayed stream.
  // Unavailable, with the reason, while the gateway should take no new request.
  std::function<absl::Status()> readiness;
  std::function<Troubles()> troubles;
  // As TimeSampler::Ask.
  std::function<void(TimeSamples, std::function<bool()>, OnSamples)> sample_times;
};

// A callback, for any thread, that has `step` take the answer on `tasks`.
template <typename Step>
auto On(Executor& tasks, Step step) {
  return [&tasks, step = std::move(step)](auto answer) {
    tasks.Post([step, answer = std::move(answer)]() mutable { step(std::move(answer)); });
  };
}

}  // namespace tickgate::gateway
