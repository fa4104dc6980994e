// The C++ client of tickgate. See docs/cpp.md.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/gateways.h"
#include "client/options.h"
#include "client/stream.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::client {

struct Answer {
  std::vector<v1::Update> updates;
  std::vector<v1::Notice> notices;  // SNAPSHOT_END says since when the rows are complete.
  // For StreamOptions::resume, to go on from here. Empty after a history that has an end_time.
  std::string cursor;
};

// Thread-safe, and cheap to copy. Its streams may outlive it. errors.h describes its errors.
class Client {
 public:
  // Checks the options, and dials on first use.
  static absl::StatusOr<Client> Connect(Options options = {});

  // The stream gets every matching record that is written after this returns.
  absl::StatusOr<Stream> Subscribe(v1::SubscribeRequest request, StreamOptions options = {}) const;

  // One that is cut off is taken again.
  absl::StatusOr<Answer> Snapshot(v1::GetSnapshotRequest request) const;

  // The records from start_time to end_time or the present, in order of Kafka time.
  absl::StatusOr<Answer> History(v1::SubscribeRequest request, StreamOptions options = {}) const;

  // For listings, the status, and a Subscription of whole responses.
  const std::shared_ptr<Gateways>& gateways() const { return gateways_; }

 private:
  explicit Client(std::shared_ptr<Gateways> gateways) : gateways_(std::move(gateways)) {}

  std::shared_ptr<Gateways> gateways_;
};

}  // namespace tickgate::client
