// A made-up feed on all the standard topics, for demonstrations and load.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"

namespace tickgate::market {

struct SimulatorOptions {
  uint64_t seed = 1;
  // Over all topics. Option snapshots come once a second, and trades are spread in between.
  double records_per_second = 2000;
  // How far before the start Backfill begins the bars of each length.
  absl::Duration daily_history = absl::Hours(30 * 24);
  absl::Duration minute_history = absl::Hours(4);
  absl::Duration second_history = absl::Minutes(10);
};

// Its market never closes, and SPXW always has a contract that expires today in New York. The same
// options and start give the same records, however the calls divide the time. One thread uses it.
class Simulator {
 public:
  // `time_ns` is the record's Kafka time, and never decreases. The views last for the call.
  using Emit = absl::FunctionRef<void(std::string_view topic, std::string_view key,
                                      std::string_view payload, int64_t time_ns)>;

  Simulator(const SimulatorOptions& options, int64_t start_ns);
  ~Simulator();

  // Emits the bars from before the start, then a record for every other row, so that no topic is
  // empty: about 15,000 records by default. Optional; does nothing after the first Advance.
  void Backfill(Emit emit);
  // Emits all that is due up to `now_ns`. The work is proportional to the time that has passed.
  void Advance(int64_t now_ns, Emit emit);

 private:
  class Feed;
  std::unique_ptr<Feed> feed_;
};

}  // namespace tickgate::market
