#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "gateway/ops/process_usage.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// The last minutes of a gateway's status, so that the page has its charts when it is first opened.
// Not thread-safe.
class History {
 public:
  static constexpr absl::Duration kInterval = absl::Seconds(2);
  static constexpr size_t kSamples = 150;

  // Call it every kInterval. `elapsed` is the true time since the last call, which rates are over.
  // The first call only gives the counts that they start from.
  void Add(const v1::GetStatusResponse& status, const ProcessUsage& process,
           absl::Duration elapsed);

  // A JSON object whose "topics" go with those of `status` by position, so that it holds no text
  // and nothing of a topic that was redacted. Series run from the oldest sample to the latest.
  std::string Json(const v1::GetStatusResponse& status) const;

 private:
  using Series = std::deque<float>;

  // Turns a count into its latest rate per second.
  struct Rate {
    void Update(double new_count, double seconds);
    double count = -1;  // Not yet seen.
    double per_second = 0;
  };
  struct Topic {
    std::map<int32_t, Rate> partitions;
    Series rate, lag_records;
  };
  struct Shard {
    Rate records, busy;
  };

  Topic Advance(Topic topic, const v1::TopicStatus& status, double seconds) const;
  void Append(Series& series, double value) const;

  bool started_ = false;
  std::map<std::string, Topic> topics_;
  std::vector<Shard> shards_;
  Rate updates_, cpu_;
  Series updates_rate_, streams_, cpu_cores_, resident_bytes_;
};

}  // namespace tickgate::gateway
