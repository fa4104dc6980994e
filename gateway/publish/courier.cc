#include "gateway/publish/courier.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/text.h"

namespace tickgate::gateway {
namespace {

constexpr std::string_view kPrincipalHeader = "tickgate-principal";
// The longest that a new parcel waits while the thread listens for Kafka's answers to others.
constexpr absl::Duration kPollTime = absl::Milliseconds(2);
constexpr size_t kMaxClientNameBytes = 128;

absl::Status Stopping() { return absl::UnavailableError("the gateway is shutting down"); }

}  // namespace

void Courier::Add(Parcel parcel) {
  MutexLock lock(mutex_);
  if (!closed_) return added_.push_back(std::move(parcel));
  lock.Unlock();
  parcel.done(Stopping());
}

bool Courier::Step() {
  // A producer may stay failed: after a fatal error, or with what it remembers of a topic that was
  // denied or deleted. Replacing it only when it is idle keeps the order of records.
  if (shipments_.empty() && std::exchange(producer_has_failed_, false)) producer_ = nullptr;
  MutexLock lock(mutex_);
  std::vector<Parcel> parcels = std::exchange(added_, {});
  lock.Unlock();
  for (Parcel& parcel : parcels) Send(std::exchange(parcel, {}));
  if (producer_ != nullptr) producer_->Poll(shipments_.empty() ? absl::ZeroDuration() : kPollTime);
  return !shipments_.empty();
}

void Courier::Close(absl::Duration patience) {
  MutexLock lock(mutex_);
  closed_ = true;
  const std::vector<Parcel> unsent = std::exchange(added_, {});
  lock.Unlock();
  for (const Parcel& parcel : unsent) parcel.done(Stopping());
  const int64_t deadline_ns = MonotonicNs() + absl::ToInt64Nanoseconds(patience);
  while (!shipments_.empty() && MonotonicNs() < deadline_ns) producer_->Poll(kPollTime);
  for (auto& [tag, shipment] : std::exchange(shipments_, {})) {
    shipment.failure.Update(Stopping());
    Answer(shipment);
  }
}

void Courier::Send(Parcel parcel) {
  const v1::PublishRequest& request = parcel.request;
  if (producer_ == nullptr) {
    auto made = make_producer_({.client_id = "tickgate-publisher",
                                .on_delivery = std::bind_front(&Courier::OnDelivery, this)});
    if (!made.ok()) return parcel.done(absl::UnavailableError(made.status().message()));
    producer_ = *std::move(made);
  }
  Shipment shipment{
      .sender = absl::StrCat(JsonString(parcel.principal), ", client ",
                             JsonString(request.client_name().substr(0, kMaxClientNameBytes))),
      .done = std::move(parcel.done),
      .fates = std::vector<Fate>(request.records_size(), Fate::kNotWritten)};
  const uint64_t first_tag = next_tag_;
  const std::array<kafka::Producer::Header, 1> headers = {{{kPrincipalHeader, parcel.principal}}};
  for (const v1::PublishRecord& record : request.records()) {
    shipment.failure = producer_->Offer(
        request.topic(),
        {.key = record.symbol(), .value = record.payload(), .headers = headers, .tag = next_tag_});
    if (!shipment.failure.ok()) break;
    ++next_tag_;
    shipment.fates[shipment.unreported++] = Fate::kMaybeWritten;
    shipment.response.add_positions();
  }
  if (shipment.unreported == 0) return Answer(shipment);
  shipments_.emplace(first_tag, std::move(shipment));
}

void Courier::OnDelivery(const kafka::Producer::Delivery& delivery) {
  const auto found = std::prev(shipments_.upper_bound(delivery.tag));
  Shipment& shipment = found->second;
  const auto index = static_cast<int>(delivery.tag - found->first);
  if (delivery.status.ok()) {
    ++records_written_;
    shipment.fates[index] = Fate::kWritten;
    v1::PublishPosition& position = *shipment.response.mutable_positions(index);
    position.set_partition(delivery.partition);
    position.set_offset(delivery.offset);
  } else {
    shipment.fates[index] = delivery.in_doubt ? Fate::kMaybeWritten : Fate::kNotWritten;
    shipment.failure.Update(delivery.status);
  }
  if (--shipment.unreported == 0) Answer(shipments_.extract(found).mapped());
}

void Courier::Answer(const Shipment& shipment) {
  if (shipment.failure.ok()) return shipment.done(shipment.response);
  ++failures_;
  producer_has_failed_ = true;
  const std::vector<Fate>& fates = shipment.fates;
  const auto bits_of = [&fates](Fate fate) {
    std::string bits((fates.size() + 7) / 8, '\0');
    for (size_t i = 0; i < fates.size(); ++i) {
      if (fates[i] == fate) bits[i / 8] = static_cast<char>(bits[i / 8] | (1 << (i % 8)));
    }
    return bits;
  };
  v1::PublishFailure report;
  report.set_written(bits_of(Fate::kWritten));
  report.set_maybe_written(bits_of(Fate::kMaybeWritten));
  const int64_t written = std::ranges::count(fates, Fate::kWritten);
  const int64_t maybe = std::ranges::count(fates, Fate::kMaybeWritten);
  absl::Status status = shipment.failure;
  if (written + maybe > 0) {
    status =
        absl::AbortedError(absl::StrCat(status.message(), "; of ", fates.size(), " records, ",
                                        written, " were written and ", maybe, " may have been"));
  }
  LOG_EVERY_N_SEC(WARNING, 5) << "publishing failed for " << shipment.sender << ": "
                              << status.message();
  status.SetPayload(kPublishFailureKey, absl::Cord(report.SerializeAsString()));
  shipment.done(status);
}

}  // namespace tickgate::gateway
