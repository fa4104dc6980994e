#include "cli/demo_feed.h"

#include <algorithm>
#include <future>
#include <string>
#include <vector>

#include "absl/memory/memory.h"
#include "cli/feed/simulated_feed.h"
#include "cli/terminal.h"
#include "market/topic.h"

namespace tickgate::cli {
namespace {

constexpr int kPartitions = 4;
constexpr absl::Duration kLongestFlush = absl::Seconds(30);
// The feed starts this far in the past, so that there are ticks to replay at once. At a high rate
// it is less, or the start would be slow.
constexpr absl::Duration kHeadStart = absl::Minutes(2);
constexpr double kMostHeadStartRecords = 240'000;

// All at once, because the broker can take a second to notice a request.
absl::Status CreateTopics(kafka::EmbeddedBroker& broker) {
  std::vector<std::future<absl::Status>> creations;
  for (const std::string_view topic : market::StandardTopics()) {
    creations.push_back(std::async(std::launch::async, &kafka::EmbeddedBroker::CreateTopic, &broker,
                                   std::string(topic), kPartitions));
  }
  absl::Status status;
  for (std::future<absl::Status>& creation : creations) status.Update(creation.get());
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DemoFeed>> DemoFeed::Start(const market::SimulatorOptions& options) {
  auto feed = absl::WrapUnique(new DemoFeed);
  auto broker = kafka::EmbeddedBroker::Start();
  if (!broker.ok()) return broker.status();
  feed->broker_ = *std::move(broker);
  if (absl::Status status = CreateTopics(*feed->broker_); !status.ok()) return status;
  // The broker walks all of a partition's batches at each fetch, so they had better be few.
  kafka::ClientConfig config = feed->config();
  config.settings.emplace_back("linger.ms", "40");
  auto producer = kafka::Producer::Create(config, {.client_id = "tickgate-demo"});
  if (!producer.ok()) return producer.status();
  feed->producer_ = *std::move(producer);
  feed->thread_ = std::thread(&DemoFeed::Run, feed.get(), options);
  feed->has_history_.WaitForNotification();
  return feed;
}

DemoFeed::~DemoFeed() { Stop().IgnoreError(); }

absl::Status DemoFeed::Stop() {
  stop_ = true;
  if (thread_.joinable()) thread_.join();
  return status_;
}

void DemoFeed::Run(const market::SimulatorOptions& options) {
  const absl::Duration head_start =
      std::min(kHeadStart, absl::Seconds(kMostHeadStartRecords / options.records_per_second));
  const absl::Status fed =
      RunSimulatedFeed(options, /*backfill=*/true, head_start, *producer_, [this] {
        if (!has_history_.HasBeenNotified()) {
          status_ = producer_->Flush(kLongestFlush);
          has_history_.Notify();
        }
        return status_.ok() && !stop_;
      });
  status_.Update(fed);
  if (!status_.ok()) RequestStop();
  if (!has_history_.HasBeenNotified()) has_history_.Notify();
}

}  // namespace tickgate::cli
