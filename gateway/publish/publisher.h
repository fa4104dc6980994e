#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/threads.h"
#include "gateway/access/principal.h"
#include "gateway/audit/audit_log.h"
#include "gateway/config/options.h"
#include "gateway/ingest/cluster_watch.h"
#include "gateway/publish/allowance.h"
#include "gateway/publish/courier.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// The Publish RPC. Only its own threads wait for Kafka. Thread-safe.
class Publisher {
 public:
  // May create a topic that is not known, by the name that its publisher gave. It may block.
  using MakeTopic = std::function<absl::Status(const std::string& name)>;

  // The first two outlive it. `make_topic` may be null.
  Publisher(const Options& options, ClusterWatch& cluster, MakeTopic make_topic);

  // `bytes` is a serialized v1::PublishRequest. `done` is called once, on any thread, and `call`
  // and `tasks` must last until then. A failure without a payload wrote nothing. `call` has the
  // principal, and is told what was asked and whether any of it may have been written.
  void Publish(AuditEntry& call, std::string_view bytes, Executor& tasks,
               const Courier::Done& done);
  // As Courier::Close. One thread calls it.
  void Stop(absl::Duration patience);

  void Report(v1::Totals& totals) const;

 private:
  // Asks Kafka for its topics afresh, as this one may have just been created.
  void LookFor(const std::string& topic, Executor& tasks,
               const ClusterWatch::Then<TopologyRef>& then);
  void Write(AuditEntry& call, v1::PublishRequest request,
             const absl::StatusOr<const market::Schema*>& schema, const Clock& clock,
             const Courier::Done& done);

  const Options& options_;
  ClusterWatch& cluster_;
  const MakeTopic make_topic_;
  TaskQueue topic_maker_{"tg-create", make_topic_ ? 1 : 0};
  Allowance allowance_;
  Courier courier_;
  Loop loop_;
};

}  // namespace tickgate::gateway
