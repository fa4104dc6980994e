#include "examples/ride_matching/matcher.h"

#include <algorithm>
#include <ctime>
#include <memory>
#include <optional>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "examples/ride_matching/drivers.h"
#include "examples/ride_matching/requests.h"
#include "kafka/producer.h"
#include "state/follower.h"

namespace ride_matching {
namespace {

namespace kafka = tickgate::kafka;
namespace state = tickgate::state;

using Matches = std::vector<std::optional<Match>>;

absl::Duration ThreadCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::DurationFromTimespec(time);
}

class Matcher {
 public:
  Matcher(const Options& options, const std::atomic<bool>& stop, state::Follower& drivers)
      : options_(options), stop_(stop), drivers_(drivers) {}

  // OK once every result is in Kafka, and Cancelled if it was stopped before.
  absl::Status Answer(const std::vector<Request>& requests) {
    const absl::StatusOr<Matches> matches = LookUp(requests);
    if (!matches.ok()) return matches.status();
    while (!stop_) {
      const absl::Status status = Publish(requests, *matches);
      if (status.ok()) return status;
      LOG(WARNING) << status.message();
      producer_.reset();
      absl::SleepFor(absl::Seconds(1));
    }
    return absl::CancelledError();
  }

  void LogCost() const {
    LOG(INFO) << absl::StrFormat(
        "Made %d look-ups, at %.1f us of CPU each", look_ups_,
        absl::ToDoubleMicroseconds(look_up_time_ / std::max<int64_t>(look_ups_, 1)));
  }

 private:
  // Catching up first is what rules out a false NO_DRIVER: every location that Kafka had when these
  // requests were read is in the view, whether the store is new, restored or merely behind.
  absl::StatusOr<Matches> LookUp(const std::vector<Request>& requests) {
    absl::StatusOr<state::Store::View> view = absl::DeadlineExceededError("");
    while (absl::IsDeadlineExceeded(view.status()) || absl::IsNotFound(view.status()) ||
           absl::IsUnavailable(view.status())) {
      if (stop_) return absl::CancelledError();
      view = drivers_.CatchUp([this] { return stop_ ? absl::ZeroDuration() : absl::Seconds(1); });
    }
    if (!view.ok()) return view.status();

    const absl::Duration started = ThreadCpuTime();
    const absl::Time heard_since = absl::Now() - options_.max_silence;
    Matches matches(requests.size());
    for (size_t i = 0; i < requests.size(); ++i) {
      if (!requests[i].point.ok()) continue;
      auto match = FindNearest(*view, *requests[i].point, heard_since);
      if (!match.ok()) return match.status();
      matches[i] = *std::move(match);
      ++look_ups_;
    }
    look_up_time_ += ThreadCpuTime() - started;
    return matches;
  }

  absl::Status Publish(const std::vector<Request>& requests, const Matches& matches) {
    constexpr absl::Duration kTimeout = absl::Seconds(10);
    if (producer_ == nullptr) {
      auto producer = kafka::Producer::Create(
          options_.kafka, {.client_id = "ride-matching", .delivery_timeout = kTimeout});
      if (!producer.ok()) return producer.status();
      producer_ = *std::move(producer);
    }
    const std::string topic = options_.topic_prefix + "match-results";
    for (size_t i = 0; i < requests.size(); ++i) {
      absl::Status status = producer_->Send(topic, requests[i].id.value_or(""),
                                            FormatResult(requests[i], matches[i]), /*time_ns=*/0);
      if (!status.ok()) return status;
    }
    return producer_->Flush(kTimeout);
  }

  const Options& options_;
  const std::atomic<bool>& stop_;
  state::Follower& drivers_;
  std::unique_ptr<kafka::Producer> producer_;
  int64_t look_ups_ = 0;
  absl::Duration look_up_time_;
};

}  // namespace

absl::Status Run(const Options& options, const std::atomic<bool>& stop) {
  const auto store = state::Store::Open({.path = options.state_dir,
                                         .label = std::string(kStoreLabel),
                                         .memory_bytes = 128 << 20,
                                         .favour_reads = true});
  if (!store.ok()) return store.status();
  const auto admin = kafka::Admin::Create(options.kafka);
  if (!admin.ok()) return admin.status();

  const std::unique_ptr<state::Follower> drivers = state::Follower::Start(
      **store, **admin,
      [&] { return kafka::Reader::Create(options.kafka, {.client_id = "ride-matching"}); },
      {.topic = options.topic_prefix + "driver-locations", .apply = ApplyLocation});

  Requests requests(options.kafka, **admin, options.topic_prefix + "ride-requests", options.group);
  absl::Status status = requests.Join();
  if (!status.ok()) return status;
  LOG(INFO) << "Joining group " << options.group << "; waiting for " << options.topic_prefix
            << "ride-requests";
  Matcher matcher(options, stop, *drivers);
  while (status.ok() && !stop) {
    const std::vector<Request> taken = requests.Take();
    if (taken.empty()) continue;
    status = matcher.Answer(taken);
    if (status.ok()) requests.Commit();
  }
  matcher.LogCost();
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace ride_matching
