// Keeps one request subscribed, through any number of connections.
#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/backoff.h"
#include "client/gateways.h"
#include "client/token.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::client {

// Gives whole responses as they come, in any format, and leaves gaps to the caller. A snapshot that
// is cut off starts again. Stream is the simpler way to read one. For one thread.
class Subscription {
 public:
  struct Rules {
    // A gateway that answers only to say that it is not ready gets `reconnect_for`, not `timeout`.
    bool wait_for_ready = false;
    // Until the stream has caught up, a gateway that cannot replay in time order is an error.
    bool time_order = false;
    // For a caller that waits for the whole answer. With no end_time, the end is CAUGHT_UP. An
    // outage of the gateways or their Kafka is waited out for only 30 s, or `timeout` if longer.
    bool finite = false;
  };

  // Connects at the first Next.
  Subscription(std::shared_ptr<Gateways> gateways, v1::SubscribeRequest request, Rules rules);

  // Waits for the next response, which may be a heartbeat. False at the end; status() says why.
  bool Next(v1::SubscribeResponse& response);
  const absl::Status& status() const { return status_; }

  // The request that would go on after the last response.
  const v1::SubscribeRequest& request() const { return request_; }
  // Whether the last response was the first of a connection.
  bool first() const { return first_; }
  // Whether a snapshot is owed or under way.
  bool in_snapshot() const;

 private:
  absl::Status Accept(const v1::SubscribeResponse& response);
  // Pauses before another attempt, or ends the subscription.
  void Recover(const absl::Status& failure, bool was_open);
  // Likewise, for an open stream whose token is refused.
  void Renew(const absl::Status& refusal);
  void Report(const absl::Status& failure);
  void End(absl::Status status);
  absl::Duration Patience() const;

  std::shared_ptr<Gateways> gateways_;
  std::unique_ptr<Call<v1::SubscribeResponse>> call_;
  v1::SubscribeRequest request_;
  Rules rules_;
  bool first_ = false;
  bool opened_ = false;
  bool ended_ = false;
  absl::Status status_;
  Backoff backoff_;
  Renewal renewal_;
  std::string logged_failure_;
  absl::Time lost_at_ = absl::InfinitePast();
  absl::Time source_down_since_ = absl::InfiniteFuture();
  std::string source_problem_;
};

}  // namespace tickgate::client
