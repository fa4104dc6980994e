#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>
#include <vector>

#include "bench/tools/control.h"
#include "bench/tools/feed.h"
#include "bench/tools/histogram.h"
#include "bench/tools/ledger.h"

namespace tickgate::bench {

// The feed that the arguments `chain=1 [contracts=N]` or `symbols=N` describe.
Feed FeedFrom(const Arguments& arguments);

// What a tool's clients have received. Gateway and baselines are all judged by this class, which
// ends the tool at the first record that is lost, repeated or out of order.
class Audience {
 public:
  explicit Audience(const Arguments& arguments);

  const Feed& feed() const { return feed_; }
  // The receiving thread holds it for each batch. It guards the tool's own state too.
  std::mutex& mutex() { return mutex_; }

  // Adds a client that is owed `rows`, or all of them. Clients are numbered from zero.
  void Join(std::vector<int32_t> rows = {}, Terms terms = {});

  // These need the mutex.
  void Receive(size_t client, int32_t partition, Stamp stamp, int64_t now_ns);
  void ReceivePayload(size_t client, int32_t partition, std::string_view payload, int64_t now_ns);
  void CountBehind() { ++behind_; }
  void StartOver(size_t client) { ledgers_[client].Clear(); }

  // Waits until `left`, called with the mutex held, is zero. Dies if it stays the same for long,
  // unless `while_receiving` is set and records still arrive.
  void Await(std::string_view what, const std::function<int64_t()>& left,
             bool while_receiving = false);

  // `report SENT`: waits until every client has its share of the first SENT records, and answers
  // with the deliveries, latencies and BEHIND notices since the last report.
  Command ReportCommand();

 private:
  Answer Report(int64_t sent);

  const Feed feed_;
  const int64_t first_;
  std::mutex mutex_;
  std::vector<Ledger> ledgers_;
  Histogram latency_ns_;
  int64_t behind_ = 0;
  int64_t last_ns_ = 0;
};

}  // namespace tickgate::bench
