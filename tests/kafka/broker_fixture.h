#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "absl/time/clock.h"
#include "kafka/embedded_broker.h"
#include "kafka/producer.h"

namespace tickgate::kafka {

inline constexpr absl::Duration kPatience = absl::Seconds(30);

// Repeats `step`, which does its own waiting, until it returns true.
template <typename Step>
bool Eventually(Step step) {
  const absl::Time deadline = absl::Now() + kPatience;
  while (!step()) {
    if (absl::Now() > deadline) return false;
  }
  return true;
}

// With ten partitions, SPY is on the first of these and AAPL on the second.
inline const TopicPartition kSpy{"ticks", 5};
inline const TopicPartition kAapl{"ticks", 7};

class BrokerTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(broker_->CreateTopic("ticks", 10).ok()); }

  // The values count from zero, and are padded to `size` bytes.
  void Produce(const std::string& key, int count, size_t size = 0) {
    for (int i = 0; i < count; ++i) {
      std::string value = std::to_string(i);
      value.resize(std::max(size, value.size()), ' ');
      ASSERT_EQ(producer_->Send("ticks", key, value, 0), absl::OkStatus());
    }
    ASSERT_EQ(producer_->Flush(kPatience), absl::OkStatus());
  }

  std::unique_ptr<EmbeddedBroker> broker_ = EmbeddedBroker::Start().value();
  std::unique_ptr<Producer> producer_ = Producer::Create(broker_->config(), {}).value();
};

}  // namespace tickgate::kafka
