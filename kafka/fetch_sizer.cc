#include "kafka/fetch_sizer.h"

#include <algorithm>
#include <bit>

namespace tickgate::kafka {
namespace {

// What records are assumed to expand by until some have been seen.
constexpr int64_t kCarefulExpansion = 1024;
constexpr int64_t kGrowth = 4;
// A broker sends one batch however low the limit is.
constexpr int64_t kLeast = 256;

}  // namespace

void Fetched::Add(const Fetched& more) {
  bytes += more.bytes;
  largest = std::max(largest, more.largest);
  brokers |= more.brokers;
}

FetchSizer::FetchSizer(int64_t memory_bytes, int64_t most)
    : memory_bytes_(memory_bytes), most_(most), limit_(std::min(Careful(), most)) {}

void FetchSizer::Count(int64_t memory_bytes) {
  taken_ += memory_bytes;
  SetLimit(limit_);  // Shrinking cannot wait for the end of the round.
}

void FetchSizer::EndRound() {
  if (fetched_.bytes < limit_ && taken_ < memory_bytes_) return;
  // The first may include a response from before the restart, whose records were dropped.
  if (!first_sample_ || fetched_.bytes <= taken_) {
    // A limit that responses do not fill says nothing of what a full one would take.
    SetLimit(std::min(kGrowth * limit_, std::max(kGrowth * fetched_.largest, Careful())));
    earlier_fetched_ = (earlier_fetched_ + fetched_.bytes) / 2;
    earlier_taken_ = (earlier_taken_ + taken_) / 2;
  }
  first_sample_ = false;
  earlier_brokers_ = fetched_.brokers;
  fetched_ = {};
  taken_ = 0;
}

int64_t FetchSizer::Careful() const { return std::max(memory_bytes_ / kCarefulExpansion, kLeast); }

void FetchSizer::SetLimit(int64_t wanted) {
  const auto fetched = static_cast<double>(earlier_fetched_ + fetched_.bytes + 1);
  const double expansion = std::max(static_cast<double>(earlier_taken_ + taken_) / fetched, 1.0);
  const int brokers = std::max(std::popcount(earlier_brokers_ | fetched_.brokers), 1);
  const auto fits = static_cast<int64_t>(static_cast<double>(memory_bytes_) / expansion / brokers);
  limit_ = std::min(std::max(std::min(wanted, fits), kLeast), most_);
}

}  // namespace tickgate::kafka
