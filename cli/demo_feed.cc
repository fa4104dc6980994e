#include "cli/demo_feed.h"

#include <algorithm>
#include <string>

#include "absl/functional/bind_front.h"
#include "absl/memory/memory.h"
#include "absl/time/clock.h"
#include "cli/terminal.h"
#include "market/topic.h"

namespace tickgate::cli {
namespace {

constexpr int kPartitions = 4;
constexpr absl::Duration kStep = absl::Milliseconds(20);
// After a laptop's sleep the feed catches up in pieces, so that it can still be stopped.
constexpr absl::Duration kLongestStep = absl::Seconds(5);

}  // namespace

DemoFeed::DemoFeed(const market::SimulatorOptions& options)
    : simulator_(options, absl::GetCurrentTimeNanos()) {}

DemoFeed::~DemoFeed() { Stop().IgnoreError(); }

absl::StatusOr<std::unique_ptr<DemoFeed>> DemoFeed::Start(const market::SimulatorOptions& options) {
  auto feed = absl::WrapUnique(new DemoFeed(options));
  if (absl::Status status = feed->Prepare(); !status.ok()) return status;
  feed->thread_ = std::thread(&DemoFeed::Run, feed.get());
  return feed;
}

absl::Status DemoFeed::Stop() {
  if (thread_.joinable()) {
    stop_.Notify();
    thread_.join();
  }
  return status_;
}

absl::Status DemoFeed::Prepare() {
  auto broker = kafka::EmbeddedBroker::Start();
  if (!broker.ok()) return broker.status();
  broker_ = *std::move(broker);
  for (const std::string_view topic : market::StandardTopics()) {
    status_.Update(broker_->CreateTopic(std::string(topic), kPartitions));
  }
  auto producer = kafka::Producer::Create(config(), {.client_id = "tickgate-demo"});
  if (!producer.ok()) return producer.status();
  producer_ = *std::move(producer);
  simulator_.Backfill(absl::bind_front(&DemoFeed::Send, this));
  return status_.ok() ? producer_->Flush(absl::Seconds(30)) : status_;
}

void DemoFeed::Send(std::string_view topic, std::string_view key, std::string_view payload,
                    int64_t time_ns) {
  if (status_.ok()) status_ = producer_->Send(std::string(topic), key, payload, time_ns);
}

void DemoFeed::Run() {
  for (absl::Time time = absl::Now();
       status_.ok() && !stop_.WaitForNotificationWithTimeout(kStep);) {
    time = std::min(absl::Now(), time + kLongestStep);
    simulator_.Advance(absl::ToUnixNanos(time), absl::bind_front(&DemoFeed::Send, this));
  }
  if (!status_.ok()) RequestStop();
}

}  // namespace tickgate::cli
