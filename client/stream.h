// A subscription, read an update at a time.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "client/subscription.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::client {

// Logs a notice if it warns of something, such as a misspelt symbol or a gateway without Kafka.
void LogWarning(const v1::Notice& notice);

// Its functions run inside Next, and must not use the stream.
struct StreamOptions {
  // A saved cursor, or empty. It takes the place of resume, start_time, snapshot and depth.
  std::string resume;
  // Takes each GAP notice, and the stream goes on. If unset, a gap is an error.
  std::function<void(const v1::Notice&)> on_gap;
  // Takes every other notice.
  std::function<void(const v1::Notice&)> on_notice = LogWarning;
};

// Gives every matching record once and in its partition's order. It reconnects and fails over by
// itself, and holds a snapshot back until that is whole. For one thread; it has none of its own.
class Stream {
 public:
  // Returns once a gateway has accepted the request. Client::Subscribe calls this.
  static absl::StatusOr<Stream> Open(std::shared_ptr<Gateways> gateways,
                                     v1::SubscribeRequest request, StreamOptions options,
                                     Subscription::Rules rules);
  Stream(Stream&&) = default;
  Stream& operator=(Stream&&) = default;

  // Waits for the next update, which is valid until the next call. Null at the end, or at an error.
  const v1::Update* Next();
  // Why Next returned null. After DataLoss, which reports a gap, Next goes on behind the gap.
  const absl::Status& status() const { return status_; }

  // Of the last update.
  v1::Phase phase() const { return phase_; }
  // The place just after the last update. One from inside a snapshot gives all of that again.
  std::string cursor();

 private:
  Stream(Subscription subscription, StreamOptions options);

  bool Receive();
  // False at a gap that no function takes.
  bool Report(const v1::Notice& notice);

  Subscription subscription_;
  StreamOptions options_;
  std::deque<v1::SubscribeResponse> snapshot_;  // Rows so far, until it is whole.
  std::deque<v1::SubscribeResponse> inbox_;
  // Of the inbox's first response: how many have been handed over, and how many are in `place_`.
  int notices_read_ = 0;
  int updates_read_ = 0;
  int updates_counted_ = 0;
  v1::SubscribeRequest place_;
  v1::Phase phase_ = v1::PHASE_UNSPECIFIED;
  absl::Status status_;
};

}  // namespace tickgate::client
