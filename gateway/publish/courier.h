#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "kafka/producer.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// The name of a failed status's payload, and of the trailer, that holds a v1::PublishFailure.
inline constexpr std::string_view kPublishFailureKey = "tickgate-publish-failure-bin";

// Takes checked requests to Kafka in the order given, and answers each once all its records have
// been reported on. Its user bounds what it is given. One thread at a time calls Step and Close;
// the rest is thread-safe.
class Courier {
 public:
  using MakeProducer = std::function<absl::StatusOr<std::unique_ptr<kafka::Producer>>(
      const kafka::Producer::Options&)>;
  // A failure is Aborted if any record was or may have been written, so that no rule for retrying
  // by code repeats it. Otherwise it has the code of its cause.
  using Done = std::function<void(const absl::StatusOr<v1::PublishResponse>&)>;

  struct Parcel {
    v1::PublishRequest request;  // With the topic's full name, and at least one record.
    std::string principal;
    Done done;  // Called once.
  };

  explicit Courier(MakeProducer make_producer) : make_producer_(std::move(make_producer)) {}

  void Add(Parcel parcel);
  // Sends what has been added, and waits a moment for Kafka. Returns whether any answer is owed.
  bool Step();
  // Refuses later parcels, gives Kafka `patience`, and then answers all that are left.
  void Close(absl::Duration patience);

  int64_t records_written() const { return records_written_; }
  int64_t failures() const { return failures_; }

 private:
  enum class Fate : uint8_t { kNotWritten, kMaybeWritten, kWritten };

  struct Shipment {
    std::string sender;  // For the log.
    Done done;
    std::vector<Fate> fates;
    v1::PublishResponse response;
    int unreported = 0;
    absl::Status failure;  // The first.
  };

  void Send(Parcel parcel);
  void OnDelivery(const kafka::Producer::Delivery& delivery);
  void Answer(const Shipment& shipment);

  const MakeProducer make_producer_;
  std::atomic<int64_t> records_written_ = 0;
  std::atomic<int64_t> failures_ = 0;

  Mutex mutex_;
  std::vector<Parcel> added_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;

  std::map<uint64_t, Shipment> shipments_;  // By the tag of the first record.
  uint64_t next_tag_ = 0;
  std::unique_ptr<kafka::Producer> producer_;  // Made when it is needed.
  bool producer_has_failed_ = false;
};

}  // namespace tickgate::gateway
