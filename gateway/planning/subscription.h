// A client's request, checked and in the forms that the gateway works with.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dispatch/shapes/selection.h"
#include "dispatch/streams/stream.h"
#include "gateway/access/principal.h"
#include "gateway/config/options.h"
#include "gateway/ingest/topology.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

enum class CallKind : uint8_t { kSubscribe, kSnapshot, kRelayed };

struct Subscription {
  bool resumes() const;
  bool is_replay() const { return (request.has_start_time() || stream.recalled) && !resumes(); }

  CallKind kind = CallKind::kSubscribe;
  v1::SubscribeRequest request;            // Narrowed to the caller's entitlements.
  std::vector<std::string> named_symbols;  // By the client itself, sorted.
  std::vector<kafka::TopicPartition> relayed_partitions;
  bool rows_leave = false;  // It is owed left_view.
  std::shared_ptr<const dispatch::Selection> selection;
  dispatch::Stream::Options stream;
  // Of start_time. After a snapshot the selection does not filter by it, as a record that is
  // earlier and lies past the cut would then be in neither.
  int64_t start_ns = dispatch::Selection::kNoStart;
  int64_t max_delay_ns = dispatch::kForeverNs;
};

// From the serialized request of that kind of call. It makes every check that needs no Kafka.
absl::StatusOr<Subscription> ParseSubscription(CallKind kind, std::string_view bytes,
                                               const Principal& principal, const Limits& limits,
                                               absl::Time now);

// The request's fields that decide which rows and columns it gets, by their names in `applied`.
std::vector<std::string> ViewFields(const v1::SubscribeRequest& request);

// InvalidArgument if a condition does not fit the type of its field on one of the topics. A topic
// with no typed fields may have anything under that name, so naming one allows it.
absl::Status CheckConditions(const Subscription& subscription,
                             const dispatch::Partitions& partitions);

// An estimate of what a stream holds for as long as it lasts, apart from updates.
int64_t HeldBytes(const Subscription& subscription, const Topology& topology,
                  const Principal& principal);

// The full name of a topic as a client may write it. NotFound lists the topics that there are.
// One that is withheld is refused with the cause.
absl::StatusOr<std::string> ResolveTopic(std::string_view name, const Topology& topology,
                                         const Principal& principal);

}  // namespace tickgate::gateway
