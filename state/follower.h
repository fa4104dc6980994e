#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "kafka/admin.h"
#include "kafka/reader.h"
#include "kafka/record.h"
#include "state/store.h"

namespace tickgate::state {

// Reads every partition of a topic into a store, on a thread of its own. Data and positions are
// written together, so after a restart each record has been applied exactly once.
//
// If reading on could leave the store wrong, it is emptied and filled again from the topic's
// beginning: when the topic was recreated, was truncated or lost unread records, and when the store
// has been behind for so long that compaction may have dropped tombstones. A topic that is absent
// is waited for, and added partitions are picked up. Each fault is logged once, and retried.
class Follower {
 public:
  using ReaderFactory = std::function<absl::StatusOr<std::unique_ptr<kafka::Reader>>()>;

  struct Options {
    std::string topic;
    // Turns a record into writes. A record that makes no sense should be skipped: an error means
    // that the store failed, and the batch is dropped and read again.
    std::function<absl::Status(const kafka::Record& record, Store::Batch& batch)> apply;
    // Keep it below the topic's delete.retention.ms.
    absl::Duration max_absence = absl::Hours(12);
    // How often the brokers are asked about the topic while nobody calls CatchUp.
    absl::Duration survey_interval = absl::Seconds(5);
    // It is a fault if the brokers answer, have more, and send nothing for this long.
    absl::Duration stall_timeout = absl::Seconds(60);
  };

  // Nobody else may write to `store`. It and `admin` outlive the result.
  static std::unique_ptr<Follower> Start(Store& store, kafka::Admin& admin,
                                         ReaderFactory make_reader, Options options);
  // Takes 2 s at most with the brokers gone.
  virtual ~Follower() = default;

  // Waits until the store holds all that was committed to the topic before this call, which means
  // waiting out the transactions that are open, and returns a view that does. Thread-safe.
  // DeadlineExceeded means that it is still reading or that the brokers are away, and NotFound that
  // there is no such topic. Any other error is a fault of the store or the reader.
  absl::StatusOr<Store::View> CatchUp(absl::Duration timeout) {
    return CatchUp([deadline = absl::Now() + timeout] { return deadline - absl::Now(); });
  }
  // Likewise, until `time_left`, which it asks several times a second, is used up. Each call sets
  // itself a new goal, so on a busy topic one long wait ends where many short ones may not.
  virtual absl::StatusOr<Store::View> CatchUp(absl::FunctionRef<absl::Duration()> time_left) = 0;
};

}  // namespace tickgate::state
