#include "gateway/history/history_client.h"

#include <algorithm>
#include <utility>

namespace tickgate::gateway {
namespace {

constexpr int64_t kFirstPollNs = 20 * kMillisecond;  // The caller may have records to pass on.
constexpr int64_t kPollNs = 100 * kMillisecond;
constexpr int64_t kLongestLoginNs = 3 * kSecond;

}  // namespace

absl::Status HistoryClient::Assign(std::span<const kafka::Reader::Assignment> assignments) {
  if (assignments.empty()) return absl::OkStatus();
  if (reader_ == nullptr) {
    // A short long poll, or new assignments would begin by waiting out the last ones'.
    auto reader = make_reader_({.client_id = "tickgate-replay",
                                .prefetch_bytes = prefetch_bytes_,
                                .fetch_wait = absl::Milliseconds(10),
                                .partition_fetch_bytes = partition_fetch_bytes_});
    if (!reader.ok()) return reader.status();
    reader_ = *std::move(reader);
  }
  silent_ns_ = 0;
  return reader_->Assign(assignments);
}

void HistoryClient::Unassign(std::span<const kafka::TopicPartition> partitions) {
  if (reader_ != nullptr && !partitions.empty()) reader_->Unassign(partitions);
}

void HistoryClient::Poll(kafka::Reader::Sink& sink) {
  const int64_t start_ns = MonotonicNs();
  reader_->Poll(absl::Nanoseconds(silent_ns_ == 0 ? kFirstPollNs : kPollNs), sink);
  if (std::exchange(heard_, false)) {
    silent_ns_ = 0;
    return;
  }
  // Any more is a pause of this process.
  const int64_t waited_ns = std::min(MonotonicNs() - start_ns, kPollNs);
  const bool logging_in = login_ns_ < kLongestLoginNs && !reader_->has_sent_fetch();
  (logging_in ? login_ns_ : silent_ns_) += waited_ns;
  longest_silence_ns_ = std::max(longest_silence_ns_, silent_ns_);
  // Kafka 3.6 and 3.7 give up a read from tiered storage when the long poll ends.
  if (has_been_slow()) reader_->ExtendFetchWait(absl::Nanoseconds(2 * longest_silence_ns_));
}

void HistoryClient::Close() {
  reader_ = nullptr;
  login_ns_ = silent_ns_ = longest_silence_ns_ = 0;
}

}  // namespace tickgate::gateway
